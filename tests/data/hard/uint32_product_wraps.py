"""A hash is multiplied in uint32, and its low bits pick the row."""

import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [16]


@triton.jit
def uint32_product_wraps_kernel(key_ptr, table, out, stride, B: tl.constexpr):
    o = tl.arange(0, B)
    key = tl.load(key_ptr + tl.program_id(0)).to(tl.uint32)
    row = tl.load(table + key * stride + o) + tl.load(table + (key * B + o))
    tl.store(out + tl.program_id(0) * B + o, row)


def run(kernel, d, size):
    out = F(d, 32)
    keys = torch.tensor([2**28 + 3, -(2**31) + 1], dtype=torch.int32, device=d)
    kernel[(2,)](keys, R(d, 512, hi=999), out, 32, B=size)
    return [out]
