"""uint8 codes wrap around when a constant is added, before they pick a row."""

import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [16]


@triton.jit
def short_sum_wraps_kernel(code_ptr, lut, out, stride, B: tl.constexpr, D: tl.constexpr):
    r, c = tl.arange(0, B), tl.arange(0, D)
    code = tl.load(code_ptr + r) + 200
    tl.store(out + r[:, None] * D + c[None, :], tl.load(lut + code[:, None] * stride + c[None, :]))


def run(kernel, d, size):
    code, out = torch.tensor([0, 55, 56, 255] * 4, dtype=torch.uint8, device=d), F(d, 16, 16)
    kernel[(1,)](code, R(d, 256, 16, hi=999), out, 16, B=16, D=16)
    return [out]
