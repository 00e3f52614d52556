"""Something else stands in for a block pointer where a constexpr says that it is not used."""

import triton
import triton.language as tl


@triton.jit
def add_bias(v, bias, BIAS: tl.constexpr):
    if BIAS:
        v += tl.load(bias, boundary_check=(0,))
    return v


@triton.jit
def zero_in_a_branch(x, y, N, B: tl.constexpr, BIAS: tl.constexpr):
    if BIAS:
        bias = tl.make_block_ptr(x, (N,), (1,), (3,), (B,), (0,))
    else:
        bias = 0
    v = add_bias(tl.load(x + tl.arange(0, B)), bias, BIAS)
    v = add_bias(v, bias if BIAS else -1, BIAS)
    tl.store(y + tl.arange(0, B), add_bias(v, 0, False))


@triton.jit
def add_and_advance(v, bias, B: tl.constexpr, BIAS: tl.constexpr):
    if BIAS:
        v += tl.load(bias, boundary_check=(0,))
        bias = tl.advance(bias, (B,))
    return v, bias


@triton.jit
def zero_around_a_loop(x, y, N, B: tl.constexpr, BIAS: tl.constexpr):
    bias = tl.make_block_ptr(x, (N,), (2,), (-1,), (B,), (0,)) if BIAS else 0
    v = tl.full((B,), 1.0, tl.float32)
    for _ in range(tl.cdiv(N, B)):
        v, bias = add_and_advance(v, bias, B, BIAS)
    if BIAS:
        v += tl.load(bias)
    tl.store(y + tl.arange(0, B), v)


@triton.jit
def any_of(v, first, second=None, third=0, THIRD: tl.constexpr = False):
    """Each is optional."""
    if first is not None:
        v += tl.load(first, boundary_check=(0,))
    if second is not None:
        v += 2 * tl.load(second.advance((1,)), boundary_check=(0,))
    if THIRD:
        v += 4 * tl.load(third, boundary_check=(0,))
    return v


@triton.jit
def none_and_defaults(x, y, N, B: tl.constexpr, BIAS: tl.constexpr):
    p = None
    if BIAS:
        p = tl.make_block_ptr(x, (N,), (1,), (9,), (B,), (0,))
    v = any_of(tl.load(x + tl.arange(0, B)), p)
    v = any_of(v, None, p)
    v = any_of(v, second=None, first=p, third=p, THIRD=BIAS)
    tl.store(y + tl.arange(0, B), v)


@triton.jit
def base_as_placeholder(x, y, N, B: tl.constexpr, BIAS: tl.constexpr):
    bias = x
    if BIAS:
        bias = tl.make_block_ptr(x, (N,), (1,), (7,), (B,), (0,))
    tl.store(y + tl.arange(0, B), add_bias(tl.load(x + tl.arange(0, B)), bias, BIAS))
