import triton
import triton.language as tl
from fuzz_helpers import helper3, helper5, helper7

@triton.jit
def fuzz_kernel(a_ptr, y0_ptr, M, N, K, shift, limit, least: tl.constexpr, stride_r, stride_c, BM: tl.constexpr, BN: tl.constexpr):
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    plane = 0
    flag0 = 1 <= K
    for i1 in range(K):
        x2 = helper3(a_ptr + tl.cast(tl.minimum(shift, i1), tl.int64) * stride_r + ((pid_m * BM + tl.arange(0, BM))[:, None] * stride_r + (pid_n * BN + tl.arange(0, BN))[None, :] * stride_c), (pid_m * BM + tl.arange(0, BM) < M)[:, None] & (pid_n * BN + tl.arange(0, BN) >= 0)[None, :] & (pid_n * BN + tl.arange(0, BN) >= tl.maximum(N - limit, 0))[None, :], stride_r)
        total += x2.to(tl.int32)
        x4 = helper5(a_ptr + (tl.maximum(pid_n * BN + tl.arange(0, BN), least)[None, :].to(tl.int64) * stride_c + (i1 * BM + tl.arange(0, BM))[:, None] * stride_r), (i1 * BM + tl.arange(0, BM) < M)[:, None] & (i1 * BM + tl.arange(0, BM) <= max(M, limit))[:, None] & (tl.maximum(pid_n * BN + tl.arange(0, BN), least) < N)[None, :] & (tl.where(shift != i1, 2, pid_m) <= pid_m), stride_r)
        total += x4.to(tl.int32)
        a_ptr += 2 * stride_r
    x6 = helper7(a_ptr + ((pid_n * BN + tl.arange(0, BN))[:, None] + (pid_m * BM + tl.arange(0, BM))[None, :] * stride_r), (pid_n * BN + tl.arange(0, BN) < N)[:, None] & (pid_n * BN + tl.arange(0, BN) >= 0)[:, None] & (pid_m * BM + tl.arange(0, BM) < M)[None, :] & ~flag0, stride_r)
    total += tl.trans(x6.to(tl.int32))
    tl.atomic_min(y0_ptr + (pid_m * BM + shift + tl.arange(0, BM))[:, None] * stride_r + (pid_n * BN + shift + tl.arange(0, BN))[None, :] * stride_c, ((total & 7) - 83).to(y0_ptr.dtype.element_ty), mask=(pid_m * BM + shift + tl.arange(0, BM) < M)[:, None] & (pid_m * BM + shift + tl.arange(0, BM) - tl.maximum(2, least) <= limit)[:, None] & (pid_n * BN + shift + tl.arange(0, BN) < max(N, limit))[None, :], sem='relaxed')