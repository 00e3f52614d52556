"""Kernels that rest on the exact types and defaults of block pointers."""

import triton
import triton.language as tl


@triton.jit
def sum_of_bools(a, b, out, n, B: tl.constexpr):
    first = tl.load(tl.make_block_ptr(a, (n,), (1,), (0,), (B,), (0,)), boundary_check=(0,), padding_option="zero")
    second = tl.load(boundary_check=(0,), pointer=tl.make_block_ptr(b, (n,), (1,), (0,), (B,), (0,)))
    tl.store(out + tl.arange(0, B), first + second)


@triton.jit
def inverted(tile):
    return ~tile


@triton.jit
def bools_in_a_helper_and_a_loop(a, out, n, B: tl.constexpr):
    p = tl.make_block_ptr(a, (n,), (1,), (0,), (B,), (0,))
    count = tl.zeros((B,), p.dtype.element_ty.scalar)
    for _ in range(2):
        count += inverted(tl.load(p, boundary_check=(0,)))
        p = p.advance((B,))
    tl.store(out + tl.arange(0, B), count)


@triton.jit
def first_tile(a, B: tl.constexpr):
    return tl.make_block_ptr(a, (B,), (1,), (0,), (B,), (0,))


@triton.jit
def pointer_from_a_helper(x, out, B: tl.constexpr):
    tl.store(out + tl.arange(0, B), tl.load(first_tile(x, B)))


@triton.jit
def bools_that_need_no_cast(a, x, out, n, B: tl.constexpr):
    flags = tl.load(tl.make_block_ptr(a, (n,), (1,), (0,), (B,), (0,)), boundary_check=(0,))
    values = tl.load(x + tl.arange(0, B))
    chosen = tl.where(flags != 0, flags * values, 2.0)
    tl.store(out + tl.arange(0, B), chosen + flags.to(tl.float32) - flags * 0.5 + tl.where(values > 0, flags, 0) * 3.0)


@triton.jit
def cast_to_bools(x, out, n, B: tl.constexpr):
    source = tl.make_block_ptr(x, (n,), (1,), (0,), (B,), (0,))
    target = tl.make_block_ptr(out, (n,), (1,), (0,), (B,), (0,))
    tl.store(target, tl.load(source, boundary_check=(0,)).to(target.dtype.element_ty), boundary_check=(0,))


@triton.jit
def floats_cast_to_bools(x, like, out, B: tl.constexpr):
    halves = tl.load(x + tl.arange(0, B)).to(tl.float32) / 2
    target = tl.make_block_ptr(out, (3 * B,), (1,), (0,), (B,), (0,))
    tl.store(target, halves.to(target.dtype.element_ty))
    flags = tl.load(tl.make_block_ptr(like, (B,), (1,), (0,), (B,), (0,)))
    tl.store(target.advance((B,)), halves.to(flags.dtype))
    STORED: tl.constexpr = target.dtype.element_ty.scalar
    tl.store(target.advance((2 * B,)), tl.cast(halves * STORED.primitive_bitwidth / 8, STORED))


@triton.jit
def scalars_and_bare_axes(out, n, B: tl.constexpr):
    tl.store(tl.make_block_ptr(out, (1,), (1,), (0,), (B,), (0,)), 0.0, boundary_check=0)
    p = tl.make_block_ptr(order=(1, 0), block_shape=(2, B), offsets=(1, 0), strides=(B, 1), shape=(1, n), base=out)
    tl.store(boundary_check=1, value=n.to(tl.float32), pointer=p)


@triton.jit
def huge_shape(x, out, n, LIMIT: tl.constexpr, B: tl.constexpr):
    start = tl.program_id(0) * B
    lanes = tl.program_id(0) * B + tl.arange(0, B)
    before = tl.load(tl.make_block_ptr(x, (n,), (1,), (start - B,), (B,), (0,)), boundary_check=(0,))
    here = tl.load(tl.make_block_ptr(x, (LIMIT,), (1,), (tl.program_id(0) * B,), (B,), (0,)), boundary_check=(0,))
    tl.store(out + lanes, before.to(tl.float32) + here)


@triton.jit
def short_and_unsigned(x, table, out, n: tl.uint32, m: tl.uint64, B: tl.constexpr):
    stride, size = tl.load(table), tl.load(table + 1)
    p = tl.make_block_ptr(x, (size,), (stride,), (tl.program_id(0) * B - 3,), (B,), (0,))
    q = tl.make_block_ptr(x, (n,), (1,), (-2,), (B,), (0,))
    total = tl.load(p, boundary_check=(0,)).to(tl.float32) + tl.load(q, boundary_check=(0,))
    total += tl.load(tl.make_block_ptr(x, (m - 5,), (1,), (0,), (B,), (0,)), boundary_check=(0,))  # it wraps
    tl.store(out + tl.program_id(0) * B + tl.arange(0, B), total)
