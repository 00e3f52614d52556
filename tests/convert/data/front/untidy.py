"""What a rewrite could leave untidy: dead names, dead arms, nested tests, equal arms, and imports from two modules."""

import math

import torch
import triton
import triton.language as tl
from triton.language.math import exp2
from triton import cdiv

SIZES = [(37, False), (37, True), (0, True)]
LOG2_E = tl.constexpr(math.log2(math.e))


@triton.jit
def fetch(at, live, CACHED: tl.constexpr):
    if CACHED:
        value = tl.load(at, live, 0.0, cache_modifier=".cg")
        value += 0
    else:
        value = tl.load(at, live, 0.0)
    return value


@triton.jit
def untidy_kernel(x, y, blocks, n, WIDE: tl.constexpr, B: tl.constexpr):
    block, cols = tl.load(blocks + tl.program_id(0)).to(tl.int32), tl.arange(0, B)
    if WIDE:
        p = tl.make_block_ptr(x, (n + B,), (1,), (block * B,), (B,), (0,))
    else:
        p = tl.make_block_ptr(x, (n,), (1,), (block * B,), (B,), (0,))
    value = tl.load(p, boundary_check=(0,)) + fetch(x + cols, cols < n, False)
    tl.store(tl.make_block_ptr(y, (n,), (1,), (block * B,), (B,), (0,)), exp2(value * LOG2_E), boundary_check=(0,))


def run(kernel, device, size):
    n, is_wide = size
    x, y = torch.arange(128.0, device=device) / 64, torch.zeros(128, device=device)
    kernel[(cdiv(n + 1, 16),)](x, y, torch.tensor([2, -1, 0, 1], device=device), n, is_wide, B=16)
    return [y]
