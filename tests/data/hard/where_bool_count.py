"""tl.where(mask, flags, 0) turns bools into int32 before they are added."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [40]


@triton.jit
def where_bool_count_kernel(a_mask, b_mask, out, n, B: tl.constexpr):
    o = tl.arange(0, B)
    m = o < n
    a = tl.where(m, tl.load(a_mask + o, mask=m), 0)
    b = tl.where(m, tl.load(b_mask + o, mask=m), 0)
    tl.store(out + o, a + b, mask=m)


def run(kernel, d, size):
    a, b = R(d, 64, lo=0, hi=2, dtype=torch.bool), R(d, 64, lo=0, hi=3, dtype=torch.bool)
    out = F(d, 64, dtype=torch.int32)
    kernel[(1,)](a, b, out, size, B=64)
    return [out]
