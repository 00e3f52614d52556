"""Padding ids of -1 pick a guard row before the view."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [16]


@triton.jit
def guard_row_minus_one_kernel(ids, table, out, stride, B: tl.constexpr, D: tl.constexpr):
    r = tl.arange(0, B)
    c = tl.arange(0, D)
    i = tl.load(ids + r)
    tl.store(out + r[:, None] * D + c[None, :], tl.load(table + i[:, None] * stride + c[None, :]))


def run(kernel, d, size):
    ids = torch.tensor([0, -1, 2, 5] * 4, device=d)
    table, out = R(d, 8, 16, lo=1), F(d, 16, 16)
    kernel[(1,)](ids, table[1:], out, 16, B=16, D=16)
    return [out]
