import triton
import triton.language as tl

@triton.jit
def helper6(p, live, step):
    return tl.load(p, mask=live, other=0)

@triton.jit
def fuzz_kernel(slots_ptr, y0_ptr, y2_ptr, tensors, sizes, strides, K, shift: tl.constexpr, least, BM: tl.constexpr, BN: tl.constexpr):
    a_ptr, b_ptr = tensors
    M, N = sizes
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    for i3 in range(0, N, BN * 2):
        x5 = helper6(a_ptr + tl.cast(pid_m, tl.int64) * strides[1] + strides[0] + ((i3 - 1) * BM + tl.arange(0, BM))[:, None] * strides[1] + (pid_n * BN + tl.arange(0, BN))[None, :], ((i3 - 1) * BM + tl.arange(0, BM) < M)[:, None] & ((i3 - 1) * BM + tl.arange(0, BM) >= 0)[:, None], strides[1])
        total += tl.dot(x5.to(tl.float16), ((tl.arange(0, BN)[:, None] + 2 * tl.arange(0, BN)[None, :]) % 5 == 0).to(tl.float16)).to(tl.int32)