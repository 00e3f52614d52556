"""Single elements, picked in a loop by indices that may be negative."""

import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [0, 3, 8]


@triton.jit
def scalars_before_view_kernel(x, ids, out, n):
    total = 0.0
    for i in range(n):
        total += tl.load(x + tl.load(ids + i))
    tl.store(out, total)


def run(kernel, d, size):
    out, ids = F(d, 4), torch.tensor([5, -size, 0], dtype=torch.int16, device=d)
    kernel[(1,)](R(d, 32, lo=1)[size:], ids, out, 3)
    return [out]
