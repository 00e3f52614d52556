"""A tree reduction in memory whose block halves."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [3]


@triton.jit
def static_range_shrinking_kernel(x, B: tl.constexpr, LOG: tl.constexpr):
    for s in tl.static_range(LOG):
        o = tl.arange(0, B >> (s + 1))
        tl.store(x + o, tl.load(x + o) + tl.load(x + (B >> (s + 1)) + o))
        tl.debug_barrier()


def run(kernel, d, size):
    x = R(d, 64)
    kernel[(1,)](x, B=64, LOG=6)
    return [x]
