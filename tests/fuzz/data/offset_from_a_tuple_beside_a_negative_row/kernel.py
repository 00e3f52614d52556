import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(slots_ptr, y0_ptr, strides, BM: tl.constexpr, BN: tl.constexpr):
    total = tl.zeros([BM, BN], tl.int32)
    tl.store(y0_ptr + strides[0] + tl.load(slots_ptr + tl.arange(0, BM))[:, None] * strides[1] + (BN + tl.arange(0, BN))[None, :], total)