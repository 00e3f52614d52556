"""A mask tests bits inside a `tl.where`. Two numbers can both be set, and yet share no bit."""

import triton
import triton.language as tl
from values import F, R

SIZES = [1, 2, 3]


@triton.jit
def flag_bits_in_where_kernel(x, out, n, flags, B: tl.constexpr):
    o = tl.arange(0, B)
    first = tl.load(x + o, mask=tl.where(o < n, flags & 2, 0) != 0, other=0.0)
    second = tl.load(x + o, mask=tl.where((o < n) & flags, 1, 0) != 0, other=0.0)
    tl.store(out + o, first + 100 * second)


def run(kernel, d, size):
    out = F(d, 32)
    kernel[(1,)](R(d, 32), out, 20, size + 4, B=32)
    return [out]
