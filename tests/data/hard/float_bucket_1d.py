"""A mask on a truncated float, in one dimension."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [40]


@triton.jit
def float_bucket_1d_kernel(t_ptr, x, out, inv_dt, n, B: tl.constexpr):
    b = tl.program_id(0)
    o = tl.arange(0, B)
    t = tl.load(t_ptr + o, mask=o < n, other=0.0)
    v = tl.load(x + o, mask=(t * inv_dt).to(tl.int32) == b, other=0.0)
    tl.store(out + b, tl.sum(v))


def run(kernel, d, size):
    out = F(d, 4)
    kernel[(4,)](R(d, 64, lo=0, hi=100) / 100, R(d, 64, lo=1), out, 4.0, size, B=64)
    return [out]
