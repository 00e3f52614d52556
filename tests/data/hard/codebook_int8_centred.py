"""Signed int8 codes index a 256-row codebook from its middle."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [16]


@triton.jit
def codebook_int8_centred_kernel(code_ptr, book, out, stride, B: tl.constexpr, D: tl.constexpr):
    r = tl.arange(0, B)
    c = tl.arange(0, D)
    code = tl.load(code_ptr + r)
    centre = book + 128 * stride
    tl.store(out + r[:, None] * D + c[None, :], tl.load(centre + code[:, None] * stride + c[None, :]))


def run(kernel, d, size):
    code = torch.tensor([0, -3, 127, -128] * 4, dtype=torch.int8, device=d)
    book, out = R(d, 256, 16, hi=999), F(d, 16, 16)
    kernel[(1,)](code, book, out, 16, B=16, D=16)
    return [out]
