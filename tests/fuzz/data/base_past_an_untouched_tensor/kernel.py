import triton
import triton.language as tl

@triton.jit
def helper3(p, step):
    return tl.load(boundary_check=(0, 1, 2), pointer=p, padding_option='zero')

@triton.jit
def fuzz_kernel(b_ptr, M, N: tl.constexpr, K: tl.constexpr, stride_p: tl.constexpr, stride_r: tl.constexpr, stride_c: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    pid_m, pid_n = (tl.program_id(axis=0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    p0 = tl.make_block_ptr(b_ptr + stride_p, (K, M, N), (stride_p, stride_r, stride_c), (pid_n, pid_m - 1, pid_n), (2, BM, BN), (2, 1, 0))
    x2 = helper3(p0, 8)
    total += tl.sum(x2, 0)
