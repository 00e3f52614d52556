"""Numbers are stored to a bool tensor. Triton 3.9 tests them against zero, and earlier ones keep their low byte."""

import torch
import triton
import triton.language as tl
from values import F

SIZES = [-3, 16]


@triton.jit
def numbers_into_bools_kernel(x, flags, n, B: tl.constexpr):
    o = tl.arange(0, B)
    tl.store(flags + o, tl.load(x + o), mask=(o < n) & (o <= 2147483647))


def run(kernel, d, size):
    flags = F(d, 16, dtype=torch.bool)
    kernel[(1,)](torch.tensor([0, 1, 2, 256] * 4, dtype=torch.int32, device=d), flags, size, B=16)
    return [flags.view(torch.uint8)]
