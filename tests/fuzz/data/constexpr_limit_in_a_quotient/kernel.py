import triton
import triton.language as tl



@triton.autotune(configs=[triton.Config({'BM': 8, 'BN': 16}), triton.Config({'BM': 8, 'BN': 16}, num_warps=8)], key=['M', 'N'])
@triton.heuristics({'stride_c': lambda args: min(args['stride_r'], 1)})
@triton.jit
def fuzz_kernel(a_ptr, b_ptr, ids_ptr, y0_ptr, y1_ptr, y2_ptr, M: tl.constexpr, N, K, shift: tl.constexpr, limit: tl.constexpr, stride_p: tl.constexpr, stride_r, stride_c, BM: tl.constexpr, BN: tl.constexpr):
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    plane = 0
    m0 = (pid_m * BM + tl.arange(0, BM)) * 2
    i1 = 0
    while i1 < K:
        tl.debug_barrier()
        tl.store(y2_ptr + plane * stride_p + pid_m * stride_r + pid_n, tl.sum(total))
        tl.debug_barrier()
        tl.debug_barrier()
        plane += 1
        x2 = tl.load(a_ptr + tl.minimum(tl.where(2 < i1, pid_m, K), limit) * stride_p + tl.load(ids_ptr + pid_m) * stride_p + (pid_n * BN + tl.arange(0, BN))[None, None, :] + m0[None, :, None] * stride_r + tl.arange(0, 2)[:, None, None] * stride_p, mask=((pid_n * BN + tl.arange(0, BN)) * 2 <= limit)[None, None, :], other=-1)
        total += tl.sum(x2.to(tl.int32), 0)
        i1 += 1
    x3 = tl.load(a_ptr + ((pid_n * BN + tl.arange(0, BN))[None, None, :] * stride_c + tl.arange(0, 2)[None, :, None] * stride_p + ((pid_m * BM + tl.arange(0, BM)) % M)[:, None, None] * stride_r), (tl.arange(0, 2) < K)[None, :, None] & (pid_n * BN + tl.arange(0, BN) < N)[None, None, :] & (pid_n < 2), 0)
    total += tl.sum(x3.to(tl.int32), 1)
    for i4 in tl.static_range(5):
        lanes5 = tl.arange(0, BN * 4 >> i4)
        x6 = tl.load(a_ptr + (pid_m * 2 + pid_n) * stride_r + (BN * 4 >> i4) + lanes5, mask=lanes5 < N, other=0)
        total += tl.sum(x6.to(tl.int32))
        tl.store(y1_ptr + (pid_m * 2 + pid_n) * stride_r + lanes5, x6)
        tl.debug_barrier()
    x7 = tl.load(b_ptr + K * stride_p + stride_p + (pid_n * BN + tl.arange(0, BN)), (pid_n * BN + tl.arange(0, BN) <= 2147483647) & (shift > K), K)
    total += x7.to(tl.int32)[None, :]
    x8 = tl.load(y0_ptr + ((pid_n * BN + tl.arange(0, BN))[None, :] + (pid_m * BM + tl.arange(0, BM))[:, None] * stride_r), mask=(pid_m * BM + tl.arange(0, BM) < M)[:, None] & (pid_m * BM + tl.arange(0, BM) < tl.minimum(M, limit))[:, None] & (pid_n * BN + tl.arange(0, BN) < N)[None, :] & ((pid_n * BN + tl.arange(0, BN)) // 2 < limit)[None, :], other=0)
    total += x8.to(tl.int32)
    tl.debug_barrier()
    tl.store(y0_ptr + ((pid_n * BN + tl.arange(0, BN))[None, :] + (pid_m * BM + tl.arange(0, BM))[:, None] * stride_r), total, mask=(pid_m * BM + tl.arange(0, BM) < M)[:, None] & (pid_m * BM + tl.arange(0, BM) < tl.minimum(M, limit))[:, None] & (pid_n * BN + tl.arange(0, BN) < N)[None, :] & ((pid_n * BN + tl.arange(0, BN)) // 2 < limit)[None, :])