import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(b_ptr, codes_ptr, mask_ptr, stride_r, BM: tl.constexpr, BN: tl.constexpr):
    total = tl.zeros([BM, BN], tl.int32)
    x6 = tl.load(b_ptr + tl.load(codes_ptr) + tl.expand_dims(tl.arange(0, BN), 0) + tl.arange(0, BM)[:, None] * stride_r, (tl.load(mask_ptr + tl.arange(0, BM)) != 0)[:, None], 0)
    total += x6