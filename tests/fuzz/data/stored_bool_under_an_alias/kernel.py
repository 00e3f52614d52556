import triton
import triton.language as lang

@triton.jit
def helper5(p, value, live):
    lang.store(p, value, live)

@triton.jit
def fuzz_kernel(y0_ptr, K: lang.constexpr, BM: lang.constexpr, BN: lang.constexpr):
    helper5(y0_ptr + lang.arange(end=BN, start=0)[:, None], K, (-BM + lang.arange(0, BN) >= 0)[:, None])