"""`boundary_check` and `padding_option` that are not known until a kernel is compiled."""

import triton
import triton.language as tl

BOTH = tl.constexpr((0, 1))


@triton.jit
def fetch(tile, axes: tl.constexpr, fill: tl.constexpr):
    v = tl.load(tile, boundary_check=axes, padding_option=fill)
    return tl.where(v != v, -3.0, v)


@triton.jit
def fetch_below(tile, axes, fill):
    return fetch(tile.advance((2, 0)), axes, fill)


@triton.jit
def put(tile, v, axes):
    tl.store(tile, v, boundary_check=axes)


@triton.jit
def options_from_callers(x, y, N, B: tl.constexpr):
    p = tl.make_block_ptr(x + 64, (N, N - 1), (8, 1), (-1, 0), (B, B), (1, 0))
    v = fetch(p, (0, 1), "nan") + 2 * fetch(p, (0,), "zero") + 4 * fetch(p, [1], "nan") + 8 * fetch(p, (), "")
    v += 16 * fetch_below(p, (1, 0), "nan") + 32 * fetch(p, None, None) + 64 * fetch(p, BOTH, "zero")
    put(tl.make_block_ptr(y, (N, N), (B, 1), (0, 0), (B, B), (1, 0)), v, (1,))


@triton.jit
def options_from_the_launch(x, y, N, B: tl.constexpr, EVEN: tl.constexpr, FILL: tl.constexpr):
    p = tl.make_block_ptr(x, (N, N), (B, 1), (0, 0), (B, B), (1, 0))
    v = tl.load(p, boundary_check=(1,) if EVEN else (0, 1), padding_option=FILL)
    tl.store(tl.make_block_ptr(y, (B, B), (B, 1), (0, 0), (B, B), (1, 0)), tl.where(v != v, -3.0, v))
