import triton
import triton.language as tl

@triton.jit
def helper9(p, live, step):
    return tl.load(p)

@triton.jit
def helper10(p, live, step):
    return helper9(p, live, step)

@triton.jit
def fuzz_kernel(a_ptr, N, K, stride_r, FLAG: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    total = tl.zeros([BM, BN], tl.int32)
    if FLAG:
        pass
    else:
        for i6 in tl.range(1, K, 2):
            a_ptr += BN
    x8 = helper10(a_ptr - stride_r + stride_r + tl.arange(0, BN)[None, :], (0 < N)[None, :], stride_r)
    total += x8
    tl.store(a_ptr + 500 + tl.program_id(0), tl.sum(total))
