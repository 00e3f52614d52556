import triton
import triton.language as lang

@triton.jit
def helper6(p, step):
    return lang.load(pointer=p)

@triton.jit
def fuzz_kernel(a_ptr, b_ptr, ids_ptr, mask_ptr, y0_ptr, y2_ptr, M, N, K, shift, stride_p, stride_r, BM: lang.constexpr, BN: lang.constexpr):
    pid_m, pid_n = (lang.program_id(axis=0), lang.program_id(1))
    total = lang.zeros([BM, BN], lang.int32)
    plane = 0
    for i3 in range(K - 1, -1, -1):
        lang.store(value=total, pointer=y2_ptr + plane * stride_p + (lang.expand_dims(axis=0, input=pid_n * BN + lang.arange(0, end=BN)) + (pid_m * BM + lang.arange(end=BM, start=0))[:, None] * stride_r), mask=(pid_m * BM + lang.arange(start=0, end=BM) < M)[:, None] & (pid_n * BN + lang.arange(start=0, end=BN) < N)[None, :])
        x5 = helper6(step=K, p=lang.make_block_ptr(offsets=(0, 0, pid_m * BM, 0), strides=(stride_p * 2, stride_p, stride_r, 1), order=(3, 2, 1, 0), shape=(K, K, M, N), block_shape=(2, 2, BM, BN), base=a_ptr + lang.cast((pid_m >> 1) * 0.75, lang.int32) * stride_r + (-pid_m + 4) * stride_p + lang.cast(dtype=lang.int32, input=pid_n * 0.75) * stride_r + max(K - 2, 0) * stride_p + (i3 >> 1) * stride_r + (i3 + i3 % 3) * stride_r))
        total += lang.sum(lang.sum((x5 - 1).to(lang.int32), 0), 0)