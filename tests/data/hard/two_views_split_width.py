"""Two outputs of different widths; the second is a longer view of the first's rows, with equal values."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [21]


@triton.jit
def two_views_split_width_kernel(x, a, b, n, m, ld, B: tl.constexpr):
    o = tl.arange(0, B)
    v = tl.load(x + o)
    if tl.program_id(0) == 0:
        tl.store(b + o, v, mask=o < m)
    else:
        tl.store(a + o, v, mask=o < n)


def run(kernel, d, size):
    out = F(d, 32)
    kernel[(2,)](R(d, 32), out, out, size, 23, 32, B=32)
    return [out]
