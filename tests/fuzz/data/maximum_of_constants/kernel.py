import triton
import triton.language as tl

@triton.jit
def helper5(value, entry):
    return value

@triton.jit
def fuzz_kernel(mask_ptr, log_ptr, M, N: tl.constexpr, shift: tl.constexpr, least: tl.constexpr, stride_r, BM: tl.constexpr, BN: tl.constexpr):
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    p4 = mask_ptr + ((tl.maximum(1, 1) - 2)[:, None] * stride_r + tl.expand_dims(tl.arange(0, BN), 0))
    i7 = 0
    while i7 < 2:
        x8 = tl.load(p4, mask=((tl.maximum(1, 1) - 2) % 3 * 8 + tl.arange(0, BM) < M)[:, None] & ((tl.maximum(1, 1) - 2) % 3 * 8 + tl.arange(0, BM) >= 0)[:, None] & ((tl.maximum(1, 1) - 2) % 3 * 8 + tl.arange(0, BM) >= least)[:, None] & helper5((((tl.maximum(1, 1) - 2) % 3 * 8 + tl.arange(0, BM)) * 2 >= shift + pid_m)[:, None], log_ptr + (pid_m * 2 + pid_n) * 32 + 2) & (pid_n * BN + tl.arange(0, BN) < N)[None, :] & (tl.load(mask_ptr + tl.arange(0, BN)) != 0)[None, :] & ((2 <= 2) & (shift != shift)), other=0)
        total += (x8 + x8).to(tl.int32)
        i7 += 1