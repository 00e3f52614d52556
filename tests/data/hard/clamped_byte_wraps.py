"""Beside a constant, `tl.minimum` keeps a uint8 short in Triton 3.9, and widens it before."""

import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [16]


@triton.jit
def clamped_byte_wraps_kernel(code_ptr, lut, out, n, B: tl.constexpr):
    o = tl.arange(0, B)
    start = tl.minimum(tl.load(code_ptr), 240) + 32
    first = tl.load(lut + start + o, mask=start + o < n, other=0.0)
    tl.store(out + o, first + tl.load(lut + o, mask=o < tl.load(code_ptr + 1), other=0.0))


def run(kernel, d, size):
    out = F(d, 16)
    kernel[(1,)](torch.tensor([250, 9], dtype=torch.uint8, device=d), R(d, 512, hi=999), out, 500, B=size)
    return [out]
