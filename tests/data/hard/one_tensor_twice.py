"""A store is read back, and then replaced, through other arguments that are the same tensor."""

import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [64]


@triton.jit
def one_tensor_twice_kernel(a, b, c, out, B: tl.constexpr):
    o = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(a + o, o * 2.0)
    x = tl.load(b + o)
    tl.store(c + o, x + 1)
    tl.store(out + o, x)


def run(kernel, d, size):
    shared, out = F(d, size, 128), F(d, size, 128)
    kernel[(size,)](shared, shared, shared, out, B=128)
    return [shared, out]
