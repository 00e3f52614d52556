"""Two bool block loads are added."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [21]


@triton.jit
def bp_sum_of_bools_kernel(a_mask, b_mask, out, n, B: tl.constexpr):
    a = tl.load(tl.make_block_ptr(a_mask, (n,), (1,), (0,), (B,), (0,)), boundary_check=(0,), padding_option="zero")
    b = tl.load(tl.make_block_ptr(b_mask, (n,), (1,), (0,), (B,), (0,)), boundary_check=(0,), padding_option="zero")
    tl.store(out + tl.arange(0, B), a + b)


def run(kernel, d, size):
    out = F(d, 32, dtype=torch.int32)
    kernel[(1,)](R(d, 32, lo=0, hi=2, dtype=torch.bool), R(d, 32, lo=0, hi=3, dtype=torch.bool), out, size, B=32)
    return [out]
