"""tl.cdiv and tl.minimum by keyword, in the other order."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [21]


@triton.jit
def keyword_min_swapped_kernel(x, out, n, B: tl.constexpr):
    o = tl.arange(0, B)
    k = tl.cdiv(div=2, x=n)
    tl.store(out + o, tl.load(x + o, mask=o < k + 1, other=0.0))


def run(kernel, d, size):
    out = F(d, 32)
    kernel[(1,)](R(d, 32, lo=1), out, size, B=32)
    return [out]
