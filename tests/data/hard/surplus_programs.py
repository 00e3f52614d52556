"""Programs past the last row are masked off along another axis, and their base is far outside the tensor."""

import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [0, 20]


@triton.jit
def surplus_programs_kernel(x, out, n, far, B: tl.constexpr):
    p = tl.program_id(0)
    o = p * B + tl.arange(0, B)
    tl.store(out + o, tl.load(x + p * far + o, mask=o < n, other=0.0))


def run(kernel, d, size):
    out = F(d, 128)
    kernel[(4,)](R(d, 32, lo=1), out, size, 2**28, B=32)
    return [out]
