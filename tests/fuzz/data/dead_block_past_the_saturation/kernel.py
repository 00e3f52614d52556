import triton
import triton.language as tl



@triton.jit
def fuzz_kernel(a_ptr, slots_ptr, y0_ptr, y2_ptr, M, N, K, first, end, stride_p, stride_r, stride_c, BM: tl.constexpr, BN: tl.constexpr):
    if tl.program_id(0) < first:
        return
    pid_m, pid_n = (tl.program_id(0) - first, tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    plane = 0
    slot1 = tl.load(slots_ptr + pid_m)
    base0 = a_ptr + slot1 * stride_r
    if slot1 < 0:
        return
    tl.store(y2_ptr + (tl.program_id(0).to(tl.int64) * BN + tl.arange(0, BN)), tl.sum(total, 0), mask=tl.program_id(0).to(tl.int64) * BN + tl.arange(0, BN) < end)
    tl.debug_barrier()
    total += 1
    out2 = tl.make_block_ptr(y2_ptr, (K, M, N), (stride_p, stride_r, stride_c), (0, pid_m * BM, pid_n * BN), (2, BM, BN), (2, 1, 0))
    tl.store(out2, (total[None, :, :] + tl.arange(0, 2)[:, None, None] & 6).to(out2.dtype.element_ty), boundary_check=(0, 1, 2))
    x3 = tl.load(a_ptr + (tl.program_id(0).to(tl.int64) * BN + tl.arange(0, BN)))
    total += (x3 * 3).to(tl.int32)[None, :]
    tl.store(y0_ptr + (tl.program_id(0).to(tl.int64) * BN + tl.arange(0, BN)), tl.sum(total, 0), mask=tl.program_id(0).to(tl.int64) * BN + tl.arange(0, BN) < end)