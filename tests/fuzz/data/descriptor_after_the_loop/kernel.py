import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(a_ptr, y0_ptr, K, stride_p, stride_r, BM: tl.constexpr, BN: tl.constexpr):
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    p1 = a_ptr + stride_p + tl.arange(0, BN)
    for i2 in range(K):
        p1 += i2 * stride_r
        p1 += stride_p
    x4 = tl.load(p1)
    total += x4[None, :]
    tl.store(y0_ptr + tl.arange(0, BM)[:, None] * stride_r + (pid_n * BN + tl.arange(0, BN))[None, :], total)