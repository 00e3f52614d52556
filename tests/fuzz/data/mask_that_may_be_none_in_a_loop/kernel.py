import triton
import triton.language as tl



@triton.jit
def fuzz_kernel(c_ptr, ids_ptr, slots_ptr, y0_ptr, tensors, strides, M, N, K, shift, first, FLAG: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    stride_p, stride_r, stride_c = strides
    a_ptr, b_ptr = tensors
    if tl.program_id(axis=0) < first:
        return
    pid_m, pid_n = (tl.program_id(axis=0) - first, tl.program_id(axis=1))
    total = tl.zeros([BM, BN], tl.int32)
    plane = 0
    p0 = a_ptr + stride_p + ((pid_m * 2 + pid_n) * BM * BN + tl.arange(0, BM * BN))
    live1 = (pid_m * 2 + pid_n) * BM * BN + tl.arange(0, end=BM * BN) < M * N
    base2 = a_ptr
    p0 += BM * stride_r
    if FLAG:
        if c_ptr is not None:
            x3 = tl.load(p0, live1, other=-1)
            total += tl.reshape(x3.to(tl.int32), [BM, BN])
        elif shift // 2 < shift or pid_m <= pid_n:
            s4 = 1
            live1 = live1 & (2 < shift)
        x5 = tl.load(p0, live1, other=0)
        total += tl.reshape(x5.to(tl.int32), [BM, BN])
    for i6 in range(0, N, BN * 2):
        flag7 = False
        live1 = live1 & ~flag7
        x8 = tl.load(p0, mask=live1, other=K)
        total += tl.reshape(x8.to(tl.int32), [BM, BN])
        M -= tl.num_programs(0) - first - 1 - pid_m
    x9 = tl.load(other=K, mask=live1, pointer=p0)
    total += tl.reshape(x9.to(tl.int32), [BM, BN])
    tl.store(y0_ptr + stride_p - 16 + (pid_n * BN + tl.arange(0, BN))[None, :].to(tl.int64) + tl.load(pointer=slots_ptr + pid_m * BM + tl.arange(end=BM, start=0))[:, None].to(tl.int64) * stride_r, total, mask=(tl.load(slots_ptr + pid_m * BM + tl.arange(end=BM, start=0)) < M)[:, None] & (tl.load(slots_ptr + pid_m * BM + tl.arange(0, BM)) < tl.cdiv(M, 2) + 1)[:, None] & (pid_n * BN + tl.arange(end=BN, start=0) < tl.load(other=1, mask=1 == pid_n, pointer=ids_ptr + pid_m).to(tl.int32))[None, :])