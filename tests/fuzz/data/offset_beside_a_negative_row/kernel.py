import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(a_ptr, b_ptr, codes_ptr, y0_ptr, M, N: tl.constexpr, K, stride_p, stride_r, BM: tl.constexpr, BN: tl.constexpr):
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    x3 = tl.load(tl.make_block_ptr(a_ptr, (M, K, N), (stride_r, stride_p, 1), (0, pid_n, 0), (BM, 2, BN), (2, 1, 0)))
    x4 = tl.load(b_ptr + stride_p + (BN + tl.arange(0, BN))[:, None] + tl.load(codes_ptr + tl.arange(0, BM))[None, :] * stride_r)
    total += tl.trans(x4)
    tl.store(y0_ptr + pid_m, tl.sum(total))