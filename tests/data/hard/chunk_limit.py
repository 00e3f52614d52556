"""Rows end with their chunk or with the sequence, whichever comes first. The tensor ends with the last live row."""
import triton
import triton.language as tl
from values import F, R

SIZES = [(40, 12, 4), (24, 8, 3), (5, 16, 3), (100, 12, 2), (0, 8, 2), (20, 0, 2), (40, 20, 2)]


@triton.jit
def chunk_limit_kernel(x, y, L, chunk, stride_t, B: tl.constexpr, D: tl.constexpr):
    c = tl.program_id(0)
    limit = min(chunk, L - c * chunk)
    rows = tl.arange(0, B)[:, None]
    at = (c * chunk + rows) * stride_t + tl.arange(0, D)[None, :]
    tile = tl.load(x + at, mask=rows < limit, other=0.0)
    tl.store(y + at, tile + tl.max(tile, 0), mask=rows < limit)


def run(kernel, d, size):
    length, chunk, programs = size
    rows = max(min(length, chunk * programs), 1)
    x, y = R(d, rows, 16, lo=-9, hi=9).float(), F(d, rows, 16)
    kernel[(programs,)](x, y, length, chunk, 16, B=16, D=16)
    return [y]
