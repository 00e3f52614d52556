import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(a_ptr, b_ptr, log_ptr, y0_ptr, y1_ptr, y2_ptr, sizes, K: tl.constexpr, shift, limit: tl.constexpr, stride_p: tl.constexpr, stride_r, FLAG: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    M, N = sizes
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    s0 = 1
    i2 = 0
    s0 -= tl.where(pid_m > i2, s0, 2)
    for i5 in tl.range(K, num_stages=2):
        base6 = a_ptr
        x8 = tl.load(tl.make_block_ptr(base=base6, shape=(2147483647, N), strides=(stride_r, 1), offsets=(s0 * BM + (i5 - 1), pid_n * BN + tl.minimum(pid_n, limit) * 2), block_shape=(BM, BN), order=(1, 0)), boundary_check=(0,), padding_option='zero')
        total += x8.to(tl.int32)