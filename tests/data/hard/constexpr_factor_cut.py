"""A cast to int32 cuts a product with a large constexpr, on purpose."""

import triton
import triton.language as tl
from values import F, R

SIZES = [2**32, 2**32 + 16]


@triton.jit
def constexpr_factor_cut_kernel(x, out, STEP: tl.constexpr, B: tl.constexpr):
    pid, o = tl.program_id(0), tl.arange(0, B)
    at = (pid.to(tl.int64) * STEP).to(tl.int32) + o
    tl.store(out + pid * B + o, tl.load(x + at, mask=at < 40, other=0.0))


def run(kernel, d, size):
    out = F(d, 3 * 16)
    kernel[(3,)](R(d, 64), out, STEP=size, B=16)
    return [out]
