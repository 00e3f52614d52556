import triton
import triton.language as tl


@triton.jit
def negate(x, y, M, N, ld, B: tl.constexpr):
    rows = tl.program_id(0) * B
    offs_m = rows + tl.arange(0, B).to(tl.int64)
    offs_n = tl.arange(0, B).to(tl.int64)
    mask_m = offs_m < M
    mask_n = offs_n < N
    source = x + offs_m[:, None] * ld + offs_n[None, :]
    target = y + offs_m[:, None] * ld + offs_n[None, :]
    tile = tl.load(source, mask=mask_m[:, None] & mask_n[None, :], other=0.0)
    tl.store(target, -tile, mask=mask_m[:, None] & mask_n[None, :])
