import triton
import triton.language as tl


@triton.jit
def negate(x, y, M, N, ld, B: tl.constexpr):
    rows = tl.program_id(0) * B
    source = tl.make_block_ptr(x, (M, N), (ld, 1), (rows, 0), (B, B), (1, 0))
    target = tl.make_block_ptr(y, (M, N), (ld, 1), (rows, 0), (B, B), (1, 0))
    tile = tl.load(source, boundary_check=(0, 1), padding_option="zero")
    tl.store(target, -tile, boundary_check=(0, 1))
