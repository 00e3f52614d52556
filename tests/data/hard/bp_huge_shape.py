"""A block pointer whose shape is a large "no bound"."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [2**31 - 1, 2**31, 2**40]


@triton.jit
def bp_huge_shape_kernel(x, out, n, B: tl.constexpr):
    p = tl.make_block_ptr(x, (n,), (1,), (tl.program_id(0) * B - B,), (B,), (0,))
    q = tl.make_block_ptr(out, (n,), (1,), (tl.program_id(0) * B,), (B,), (0,))
    tl.store(q, tl.load(p, boundary_check=(0,), padding_option="zero"), boundary_check=(0,))


def run(kernel, d, size):
    out = F(d, 64)
    kernel[(2,)](R(d, 64, lo=1), out, size, B=32)
    return [out]
