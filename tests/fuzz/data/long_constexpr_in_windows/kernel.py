import triton
import triton.language as tl

@triton.jit
def helper5(p, live, step):
    return tl.load(p, live, 3)

@triton.jit
def helper7(p, live, step):
    return tl.load(p)

@triton.jit
def fuzz_kernel(a_ptr, b_ptr, M, N, stride_p: tl.constexpr, stride_r: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    base0 = b_ptr + stride_r + stride_p
    x4 = helper5(base0 + tl.arange(0, BN), tl.arange(0, BN) < N, stride_r)
    total += x4[None, :]
    x6 = helper7(a_ptr + pid_n + (tl.arange(0, 2)[:, None, None].to(tl.int64) * stride_p + tl.arange(0, BM)[None, :, None] * stride_r), (tl.arange(0, BM) < M)[None, :, None], stride_r)