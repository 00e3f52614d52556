import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(b_ptr, y0_ptr, limit: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    n0 = tl.arange(0, BN) + 120
    x4 = tl.load(b_ptr + n0, 1 - n0 <= limit, 7)
    tl.store(y0_ptr + tl.program_id(0) * BN + tl.arange(0, BN), x4)
