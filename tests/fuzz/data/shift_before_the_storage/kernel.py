import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(ids_ptr, mask_ptr, sizes, start, stride_r, BM: tl.constexpr, BN: tl.constexpr):
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    n0 = pid_n * BN + tl.arange(0, BN)
    for i2 in range(0, sizes[0], 8):
        x4 = tl.load(mask_ptr + tl.load(ids_ptr) * stride_r + start + n0[None, :], mask=(n0 < sizes[1])[None, :])
        total += x4