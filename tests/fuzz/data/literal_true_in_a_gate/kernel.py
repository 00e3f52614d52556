import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(y0_ptr, M, K, BM: tl.constexpr, BN: tl.constexpr):
    total = tl.zeros([BM, BN], tl.int32)
    x4 = tl.load(mask=(tl.arange(end=BM, start=0) < M)[None, :] & (K > 2 or True), other=0, pointer=y0_ptr + (tl.arange(0, end=BN) * 2)[:, None])
    total += tl.trans(x4)
    tl.store(y0_ptr + 1 + 4 * tl.program_id(0) + 2 * tl.program_id(1), tl.sum(total))
