"""The stored value comes from a helper that also stores; the outer store is gated."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [3]


@triton.jit
def normalise(v, rstd_ptr):
    s = tl.sum(v * v)
    tl.store(rstd_ptr, s)
    return v * 2
@triton.jit
def store_value_has_effect_kernel(x, out, rstd, keep, B: tl.constexpr):
    r = tl.program_id(0)
    o = tl.arange(0, B)
    tl.store(out + r * B + o, normalise(tl.load(x + r * B + o), rstd + r), mask=r < keep)


def run(kernel, d, size):
    out, rstd = F(d, 6, 32), F(d, 8)
    kernel[(6,)](R(d, 6, 32), out, rstd, size, B=32)
    return [out, rstd]
