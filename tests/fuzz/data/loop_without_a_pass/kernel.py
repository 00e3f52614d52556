import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(c_ptr, ids_ptr, codes_ptr, y0_ptr, tensors, sizes, K, start, limit, stride_p: tl.int64, stride_r, stride_c, FLAG: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    a_ptr, b_ptr = tensors
    M, N = sizes
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    for i2 in range(tl.cast(pid_n, tl.int32)):
        x3 = tl.load(b_ptr + stride_p + tl.arange(0, 2)[None, :, None] * stride_p + (pid_n * BN + tl.arange(0, BN))[None, None, :] * stride_c + (pid_m * BM + tl.arange(0, BM))[:, None, None] * stride_r, (pid_m * BM + tl.arange(0, BM) < M)[:, None, None] & (tl.arange(0, 2) <= tl.minimum(K, limit))[None, :, None] & (pid_n * BN + tl.arange(0, BN) < N)[None, None, :], 0)
        total += tl.sum(x3.to(tl.int32), 1)