"""Triton negates an offset in its own type, so a pointer less a uint8 moves forward."""

import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [0, 16]


@triton.jit
def pointer_minus_byte_kernel(x, back_ptr, out, B: tl.constexpr):
    o = tl.arange(0, B)
    tl.store(out + o, tl.load(x + 256 - tl.load(back_ptr).to(tl.uint8) + o))


def run(kernel, d, size):
    out = F(d, 16)
    kernel[(1,)](R(d, 1024, hi=999), torch.tensor([size], device=d), out, B=16)
    return [out]
