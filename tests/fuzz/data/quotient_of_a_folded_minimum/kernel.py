import triton
import triton.language as tl

@triton.jit
def helper4(p, step):
    return tl.load(p, boundary_check=(0, 1), padding_option='zero')

@triton.jit
def helper5(p, step):
    return helper4(p, step)

@triton.jit
def fuzz_kernel(b_ptr, y0_ptr, M, N, K: tl.constexpr, stride_r: tl.constexpr, stride_c: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    x3 = helper5(tl.make_block_ptr(b_ptr, (M, N), (stride_r, stride_c), ((tl.minimum(2, 1) - 2) // 2, 0), (BM, BN), (1, 0)), K)
    total += x3
    tl.store(tl.make_block_ptr(base=y0_ptr, shape=(M,), strides=(stride_r,), offsets=(pid_m * BM,), block_shape=(BM,), order=(0,)), tl.sum(total, 1).to(y0_ptr.dtype.element_ty))