"""A block of uint8 codes picks two neighbouring rows of a table."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [16]


@triton.jit
def lut_uint8_rows_kernel(code_ptr, lut, out, stride, B: tl.constexpr, D: tl.constexpr):
    r = tl.arange(0, B)
    c = tl.arange(0, D)
    code = tl.load(code_ptr + r)
    p = lut + code[:, None] * stride + c[None, :]
    tl.store(out + r[:, None] * D + c[None, :], tl.load(p) + tl.load(p + stride))


def run(kernel, d, size):
    code = torch.tensor([0, 3, 255, 128] * 4, dtype=torch.uint8, device=d)
    lut, out = R(d, 257, 16, hi=999), F(d, 16, 16)
    kernel[(1,)](code, lut, out, 16, B=16, D=16)
    return [out]
