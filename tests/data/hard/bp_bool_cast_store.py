"""Floats cast to a bool block pointer's element type."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [20]


@triton.jit
def bp_bool_cast_store_kernel(x, om, n, B: tl.constexpr):
    px = tl.make_block_ptr(x, (n,), (1,), (0,), (B,), (0,))
    pom = tl.make_block_ptr(om, (n,), (1,), (0,), (B,), (0,))
    tl.store(pom, tl.load(px, boundary_check=(0,)).to(pom.dtype.element_ty), boundary_check=(0,))


def run(kernel, d, size):
    om = F(d, 32, dtype=torch.bool)
    kernel[(1,)](R(d, 32, lo=0, hi=3) / 2, om, size, B=32)
    return [om]
