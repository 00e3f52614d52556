"""One program for a row of 32768 fp32."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [30000]


@triton.jit
def big_block_32k_kernel(x, out, n, B: tl.constexpr):
    o = tl.arange(0, B)
    v = tl.load(x + o, mask=o < n, other=0.0)
    tl.store(out + o, v - tl.max(v), mask=o < n)


def run(kernel, d, size):
    out = F(d, 32768)
    kernel[(1,)](R(d, 32768), out, size, B=32768, num_warps=32)
    return [out]
