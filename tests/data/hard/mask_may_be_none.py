"""A mask or a fill that is None means none, whether it is an argument, a global or a helper's result."""

import triton
import triton.language as tl
from values import F, R

SIZES = [None, False, True]
NO_MASK = tl.constexpr(None)


@triton.jit
def live(flag, CHECK: tl.constexpr):
    if CHECK:
        return flag > 0


@triton.jit
def mask_may_be_none_kernel(x, out, flag, n, B: tl.constexpr, CHECK: tl.constexpr, FILL: tl.constexpr = None):
    o = tl.arange(0, B)
    value = tl.load(x + o, mask=o < n, other=FILL)
    tl.store(out + o, tl.where(o < n, value, 1.0), mask=flag)
    tl.store(out + B + o, tl.load(x + o, mask=NO_MASK))
    tl.store(out + 2 * B + o, tl.load(x + o), mask=live(n, CHECK))


def run(kernel, d, size):
    out = F(d, 48)
    kernel[(1,)](R(d, 16), out, size, 12, B=16, CHECK=bool(size))
    return [out]
