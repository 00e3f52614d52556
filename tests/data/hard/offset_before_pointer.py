"""The offset is written before the pointer."""

import triton
import triton.language as tl
from values import F, R

SIZES = [16]


@triton.jit
def offset_before_pointer_kernel(x, y, off, B: tl.constexpr):
    o = tl.arange(0, B)
    tl.store(off + y + o, tl.load(x + o))


def run(kernel, d, size):
    out = F(d, 48)
    kernel[(1,)](R(d, 16), out, size, B=16)
    return [out]
