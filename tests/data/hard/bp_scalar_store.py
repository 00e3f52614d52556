"""Stores a scalar and an int through a block pointer."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [21]


@triton.jit
def bp_scalar_store_kernel(out, n, B: tl.constexpr):
    p = tl.make_block_ptr(out, (n,), (1,), (tl.program_id(0) * B,), (B,), (0,))
    tl.store(p, 0.0, boundary_check=0)


def run(kernel, d, size):
    out = F(d, 64)
    kernel[(3,)](out, size, B=16)
    return [out]
