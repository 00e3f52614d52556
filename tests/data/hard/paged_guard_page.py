"""A loop over pages, where -1 picks the page before the view."""

import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [0, 1]


@triton.jit
def paged_guard_page_kernel(cache, table, out, page_stride, n, P: tl.constexpr, D: tl.constexpr):
    head = tl.program_id(0)
    at = tl.arange(0, P)[:, None] * (2 * D) + head * D + tl.arange(0, D)[None, :]
    total = tl.zeros([P, D], tl.float32)
    for i in range(n):
        total += tl.load(cache + tl.load(table + i) * page_stride + at)
    tl.store(out + at, total)


def run(kernel, d, size):
    pages, out = R(d, 5, 8, 32, lo=1), F(d, 8, 32)
    table = torch.tensor([2, -size, 0], dtype=torch.int32, device=d)
    kernel[(2,)](pages[1:], table, out, 256, 3, P=8, D=16)
    return [out]
