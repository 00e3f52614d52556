import triton
import triton.language as tl
import fuzz_helpers as lib

@triton.jit
def fuzz_kernel(a_ptr, ids_ptr, M, N: tl.uint8, K, shift, stride_p, stride_r, stride_c, BM: tl.constexpr, BN: tl.constexpr):
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    length2 = tl.load(ids_ptr)
    M = length2
    x6 = lib.helper7(tl.make_block_ptr(a_ptr + shift * stride_r, (K, M - shift, N), (stride_p, stride_r, stride_c), (0, pid_m * BM, pid_n), (2, BM, BN), (2, 1, 0)), 8)
    total += tl.sum(x6, 0)
    tl.store(ids_ptr + 100 + 2 * pid_m + pid_n, tl.sum(total))
