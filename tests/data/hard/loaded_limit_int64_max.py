"""An inclusive limit from memory, where the largest int64 means none."""

import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [-2**63, 9, 2**31 - 1, 2**63 - 1]


@triton.jit
def loaded_limit_int64_max_kernel(x, last_ptr, out, B: tl.constexpr):
    o = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(out + o, tl.load(x + o, mask=o <= tl.load(last_ptr), other=0.0))


def run(kernel, d, size):
    out = F(d, 64)
    kernel[(2,)](R(d, 64, lo=1), torch.tensor([size], device=d), out, B=32)
    return [out]
