import triton
import triton.language as tl

@triton.jit
def helper5(p, step):
    return tl.load(p, boundary_check=(0,), padding_option='zero')

@triton.jit
def fuzz_kernel(y0_ptr, M: tl.uint64, N, stride_r: tl.uint32, stride_c, BM: tl.constexpr, BN: tl.constexpr):
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    x4 = helper5(tl.make_block_ptr(y0_ptr, (M, N), (stride_r, stride_c), (pid_m * BM + -1, pid_n), (BM, BN), (1, 0)), 8)
    total += x4 + x4
    tl.debug_barrier()
    out3 = tl.make_block_ptr(y0_ptr, (M, N), (stride_r, stride_c), (pid_m * BM + -1, pid_n), (BM, BN), (1, 0))
    tl.store(out3, total.to(out3.dtype.element_ty), boundary_check=(0,))