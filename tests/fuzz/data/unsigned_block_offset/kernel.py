import triton
import triton.language as tl
from fuzz_helpers import helper5

@triton.jit
def fuzz_kernel(mask_ptr, M: tl.uint32, N: tl.uint8, K, stride_p, stride_r: tl.int16, BM: tl.constexpr, BN: tl.constexpr):
    total = tl.zeros([BM, BN], tl.int32)
    base1 = mask_ptr
    x4 = helper5(tl.make_block_ptr(base1 + tl.cast(K * 2, tl.int32) * stride_p, (M, N), (stride_r, 1), (M - 8, 0), (BM, BN), (1, 0)), 8)
    total += x4