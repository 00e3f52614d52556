"""The unsigned trick by an annotation."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [20]


@triton.jit
def unsigned_annotated_kernel(x, out, n: tl.uint32, ld, B: tl.constexpr):
    r = tl.program_id(0)
    o = tl.arange(0, B)
    i = o - 4
    tl.store(out + r * ld + o, tl.load(x + (r + 1) * ld + i, mask=i < n, other=0.0))


def run(kernel, d, size):
    x, out = R(d, 3, 32, lo=1), F(d, 2, 32)
    kernel[(2,)](x, out, size, 32, B=32)
    return [out]
