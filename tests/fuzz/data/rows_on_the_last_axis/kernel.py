import triton
import triton.language as tl

@triton.jit
def helper4(p, live, step):
    return tl.load(p, mask=live, other=3)

@triton.jit
def helper5(p, live, step):
    return helper4(p, live, step)

@triton.jit
def fuzz_kernel(b_ptr, stride_r, BM: tl.constexpr, BN: tl.constexpr):
    total = tl.zeros([BM, BN], tl.int32)
    p0 = b_ptr + (tl.arange(0, BN)[:, None] + tl.arange(0, BM).to(tl.int8)[None, :] * stride_r)
    live1 = tl.arange(0, BM).to(tl.int1)[None, :]
    x3 = helper5(p0, live1, stride_r)
    total += tl.trans(x3)