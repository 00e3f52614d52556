"""Rows that move as one long row, between limits that may stand for none."""

import triton
import triton.language as tl
from values import F, R

SIZES = [(-(2**63), 2**63 - 1), (1, 2**60 + 1), (-(2**60) + 2, 3), (2, 5), (5, 6)]


@triton.jit
def flat_row_limits_kernel(x, out, n, low_limit, high_limit, B: tl.constexpr):
    rows = tl.program_id(0) * 4 + tl.arange(0, 4)[:, None]
    at = rows * B + tl.arange(0, B)[None, :]
    live = (rows >= low_limit) & (rows < high_limit) & (at < n)
    tl.store(out + at, tl.load(x + at, mask=live) + 1, mask=live)


def run(kernel, d, size):
    out = F(d, 128)
    kernel[(2,)](R(d, 100, hi=999), out, 100, *size, B=16)
    return [out]
