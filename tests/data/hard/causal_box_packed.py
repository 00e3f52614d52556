"""A row of a packed triangle, whose box runs past the tensor."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [21]


@triton.jit
def causal_box_packed_kernel(x, out, n, ld, B: tl.constexpr):
    r = tl.arange(0, B)[:, None]
    c = tl.arange(0, B)[None, :]
    v = tl.load(x + r * ld + c, mask=(c >= r) & (c < n), other=0.0)
    tl.store(out + r * B + c, v)


def run(kernel, d, size):
    out = F(d, 32, 32)
    kernel[(1,)](R(d, size, 32, lo=1), out, size, 32, B=32)
    return [out]
