"""Less than nothing is a huge extent in uint32, so the whole block is in bounds."""

import triton
import triton.language as tl
from values import F, R

SIZES = [0, 2, 12]


@triton.jit
def uint32_extent_wraps_kernel(x, out, n: tl.uint32, B: tl.constexpr):
    block = tl.load(tl.make_block_ptr(x, (n - 2,), (1,), (0,), (B,), (0,)), boundary_check=(0,), padding_option="zero")
    tl.store(tl.make_block_ptr(out, (n - 4,), (1,), (0,), (B,), (0,)), block, boundary_check=(0,))


def run(kernel, d, size):
    out = F(d, 16)
    kernel[(1,)](R(d, 16, hi=999), out, size, B=16)
    return [out]
