import triton
import triton.language as tl

@triton.jit
def helper2(p, step):
    return tl.load(p, boundary_check=(0, 2), padding_option='zero')

@triton.jit
def fuzz_kernel(a_ptr, M, K: tl.constexpr, limit, stride_p, stride_r, BM: tl.constexpr, BN: tl.constexpr):
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    p0 = tl.make_block_ptr(a_ptr, (M, K, limit), (stride_r, stride_p, 1), (0, pid_n, pid_n), (BM, 2, BN), (2, 1, 0))
    p0 = p0.advance([-BM, 2, 0])
    p0 = p0.advance([K, -2, K])
    x1 = helper2(p0, K)