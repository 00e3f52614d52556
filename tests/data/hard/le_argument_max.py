"""An inclusive limit that is an argument."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [10, 2**31 - 1]


@triton.jit
def le_argument_max_kernel(x, out, n, last, B: tl.constexpr):
    o = tl.arange(0, B)
    tl.store(out + o, tl.load(x + o, mask=(o < n) & (o <= last), other=0.0))


def run(kernel, d, size):
    out = F(d, 32)
    kernel[(1,)](R(d, 32, lo=1), out, 21, size, B=32)
    return [out]
