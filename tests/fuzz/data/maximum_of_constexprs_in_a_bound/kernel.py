import triton
import triton.language as tl



@triton.autotune(configs=[triton.Config({'BM': 8, 'BN': 16}), triton.Config({'BM': 8, 'BN': 16}, num_warps=8)], key=['M', 'N'])
@triton.heuristics({'FLAG': lambda args: args['c_ptr'] is not None})
@triton.jit
def fuzz_kernel(a_ptr, b_ptr, c_ptr, ids_ptr, codes_ptr, y0_ptr, y2_ptr, M: tl.constexpr, N, K: tl.constexpr, limit: tl.constexpr, least: tl.constexpr, stride_p, stride_r: tl.constexpr, stride_c: tl.constexpr, FLAG: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    plane = 0
    base0 = b_ptr
    p1 = base0 + tl.cast(min(limit, 1 >> 1), tl.int64) * stride_r + tl.load(ids_ptr + pid_m) * stride_p + (0 + tl.arange(0, BN))[:, None] * stride_c + tl.load(codes_ptr + pid_m * BM + tl.arange(0, BM))[None, :] * stride_r
    s2 = (tl.maximum(K, least) - 2) // 2
    p1 -= stride_p
    for i3 in tl.static_range(2):
        lanes4 = tl.arange(0, BN * 4 >> i3)
        x5 = tl.load(a_ptr + (pid_m * 2 + pid_n) * stride_r + lanes4, mask=lanes4 < N, other=0)
        total += tl.sum(x5.to(tl.int32))
        tl.store(y2_ptr + (pid_m * 2 + pid_n) * stride_r + lanes4, x5)
        tl.debug_barrier()
    x6 = tl.load((c_ptr if FLAG else base0) + stride_p + tl.expand_dims(pid_m * BM + tl.arange(0, BM), 1).to(tl.int64) * stride_r + ((s2 + tl.arange(0, BN)) * 3)[None, :] * stride_c, mask=(pid_m * BM + tl.arange(0, BM) < M)[:, None] & ((pid_m * BM + tl.arange(0, BM)) * 3 < M)[:, None] & ((s2 + tl.arange(0, BN)) * 3 < N)[None, :] & ((s2 + tl.arange(0, BN)) * 3 <= limit)[None, :], other=0)
    total += x6.to(tl.int32)
    tl.store(y0_ptr + ((pid_m * 2 + pid_n) * BM * BN + tl.arange(0, BM * BN)), tl.reshape(total, [BM * BN]), mask=(pid_m * 2 + pid_n) * BM * BN + tl.arange(0, BM * BN) < M * N)