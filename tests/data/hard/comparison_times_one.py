"""A comparison times 1 is an int32: its negative is -1, where that of a bit is the bit."""

import triton
import triton.language as tl
from values import F, R

SIZES = [16]


@triton.jit
def comparison_times_one_kernel(x, out, B: tl.constexpr):
    pid, o = tl.program_id(0), tl.arange(0, B)
    earlier = tl.load(x + o, mask=o + -((pid > 0) * 1) < 9, other=0.0)
    tl.store(out + pid * B + o, earlier + tl.load(x + (2 + (pid != 1) - 2) // 2 * B + o))


def run(kernel, d, size):
    out = F(d, 2 * size)
    kernel[(2,)](R(d, 4 * size, hi=999), out, B=size)
    return [out]
