"""Helpers that take several block pointers, and variables that only block pointers read."""

import triton
import triton.language as tl
from triton.language import advance, make_block_ptr


@triton.jit
def walk(first_block, second_block, third_block, steps, B: tl.constexpr):
    for _ in range(steps):
        tl.store(third_block, tl.load(first_block) + tl.load(second_block))
        first_block = tl.advance(first_block, (B, 0))
        second_block, third_block = advance(second_block, (B, 0)), advance(third_block, (B, 0))


@triton.jit
def three_pointers(a, b, c, M, stride_a, stride_b, stride_c, B: tl.constexpr):
    order: tl.constexpr = (1, 0)
    first_block = make_block_ptr(a, (M, B), (stride_a, 1), (0, 0), (B, B), order)
    second_block = make_block_ptr(b, (M, B), (stride_b, 1), (0, 0), (B, B), order)
    third_block = make_block_ptr(c, (M, B), (stride_c, 1), (0, 0), (B, B), order)
    walk(first_block, second_block, steps=M // B, third_block=third_block, B=B)


@triton.jit
def counted(counter, value):
    tl.atomic_add(counter, 1.0)
    return value


@triton.jit
def unchecked(tile):
    return tl.load(tile)


@triton.jit
def leftovers(x, y, N, B: tl.constexpr):
    start, end = tl.program_id(0), N + tl.load(x).to(tl.int32)
    if N > 4:
        rows = end + 1
    else:
        rows = end
    size = counted(y + B, N)
    x = tl.make_block_ptr(x, (size + rows,), (1,), (start,), (B,), (0,))
    x = tl.advance(x, (N,))
    p = tl.make_block_ptr(y, (N,), (1,), (0,), (B,), (0,))
    p = p.advance((1,))
    tl.store(p, tl.load(x) + unchecked(p), boundary_check=(0,))
