import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(a_ptr, N, K, limit: tl.constexpr, stride_r: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    total = tl.zeros([BM, BN], tl.int32)
    base1 = a_ptr
    x6 = tl.load(tl.make_block_ptr(base1 + tl.minimum(2, limit) * stride_r + stride_r, (limit, N), (stride_r, 1), (K, BN), (BM, BN), (1, 0)), boundary_check=(0, 1), padding_option='zero')
    total += x6
    tl.store(a_ptr + 1, tl.sum(total))
