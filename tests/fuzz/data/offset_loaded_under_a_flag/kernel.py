import triton
import triton.language as tl



@triton.jit
def fuzz_kernel(ids_ptr, mask_ptr, words_ptr, y0_ptr, tensors, M, N: tl.constexpr, K, shift: tl.constexpr, start: tl.constexpr, stride_p, stride_r, stride_c: tl.constexpr, FLAG: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    a_ptr, b_ptr = tensors
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    plane = 0
    s0 = 1
    p1 = a_ptr + ((pid_m * 2 + pid_n) * BM * BN + tl.arange(0, BM * BN))
    if FLAG:
        p2 = tl.make_block_ptr(base=a_ptr + stride_p + K, shape=(M,), strides=(stride_r,), offsets=(pid_m * BM - tl.maximum(K - 1 - s0, tl.load(ids_ptr + pid_m, mask=s0 > s0, other=1).to(tl.int32)),), block_shape=(BM,), order=(0,))
    else:
        p2 = tl.make_block_ptr(a_ptr + stride_p, (M,), (stride_r,), (s0 * BM - (tl.num_programs(0) - 1 - pid_m),), (BM,), (0,))
    i3 = 0
    while i3 < K:
        for i4 in range(pid_m, K, tl.num_programs(0)):
            p2 = tl.advance(p2, (tl.cast(K, tl.int1).to(tl.int32),))
            s0 = shift * 2
            x5 = tl.load(p2, boundary_check=(0,), padding_option='zero')
            total += x5.to(tl.int32)[:, None]
            s0 += 1 * pid_m
        p2 = tl.advance(p2, (-BM,))
        x6 = tl.load(p1, (pid_m * 2 + pid_n) * BM * BN + tl.arange(0, BM * BN) < M * N, -1)
        total += tl.reshape(x6.to(tl.int32), [BM, BN])
        a_ptr += BM * stride_r
        i3 += 1
    x7 = tl.load(b_ptr + tl.cast(tl.load(words_ptr + pid_m).to(tl.int32), tl.int64) * stride_r + tl.cast(tl.cast(pid_n * BN + tl.minimum(pid_m * 2, s0) + tl.arange(0, BN) - 4, tl.uint16), tl.int32) * stride_c, mask=(tl.cast(tl.cast(pid_n * BN + tl.minimum(pid_m * 2, s0) + tl.arange(0, BN) - 4, tl.uint16), tl.int32) >= 0) & (pid_m < s0), other=0)
    total += x7.to(tl.int32)[None, :]
    tl.store(y0_ptr + stride_p + start + (pid_n * BN + tl.arange(0, BN))[None, :] * stride_c + (pid_m * BM + tl.arange(0, BM))[:, None] * stride_r, total, mask=(pid_m * BM + tl.arange(0, BM) < M)[:, None] & (pid_m * BM + tl.arange(0, BM) >= 0)[:, None] & (M - (pid_m * BM + tl.arange(0, BM)) > 0)[:, None] & (tl.cast(pid_n * BN + tl.arange(0, BN) - 4, tl.int32) < N)[None, :] & (tl.load(mask_ptr + tl.arange(0, BN)) != 0)[None, :] & (pid_n * BN + tl.arange(0, BN) == K & 3)[None, :] & ((tl.cast(pid_m, tl.uint8) < K) | False))