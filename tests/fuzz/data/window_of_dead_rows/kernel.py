import triton
import triton.language as tl

@triton.jit
def helper5(p, step):
    return tl.load(p, boundary_check=(0, 1, 2), padding_option='zero')

@triton.jit
def fuzz_kernel(a_ptr, b_ptr, y0_ptr, M: tl.constexpr, N, K, shift: tl.constexpr, start, limit: tl.constexpr, stride_p, stride_r: tl.constexpr, stride_c: tl.constexpr, FLAG: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    """A docstring."""
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    plane = 0
    s2 = pid_m // 2 - 1
    x4 = helper5(tl.make_block_ptr(b_ptr, (K, M, N), (stride_p, stride_r, 1), (pid_n, s2 * BM, pid_n * BN - 1), (2, BM, BN), (2, 1, 0)), K)
    total += tl.sum(x4.to(tl.int32), 0)