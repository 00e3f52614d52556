"""Device code for extents and coordinates. Descriptors hold them in int32, and none may wrap on its way there."""

import triton
import triton.language as tl


@triton.jit
def _widen(value):
    """Any integer as int64, with room to add a few of them."""
    number = value  # the assignment turns a constant into a tensor
    if number.dtype == tl.uint64:
        number = tl.minimum(number, 2**61)
    return tl.minimum(tl.maximum(number.to(tl.int64), -(2**61)), 2**61)


@triton.jit
def _coordinate(index):
    """As int32, with room for a block. One that starts beyond that stays out of range."""
    return tl.minimum(tl.maximum(_widen(index), 2**20 - 2**31), 2**31 - 2**20).to(tl.int32)


@triton.jit
def _extent(count):
    return tl.minimum(tl.maximum(_widen(count), 0), 2**31 - 1).to(tl.int32)


@triton.jit
def _round_up(count, ptr):
    """An extent of a whole number of 16 bytes."""
    LANES: tl.constexpr = 128 // max(ptr.dtype.element_ty.primitive_bitwidth, 8)
    return (tl.minimum(tl.cast(count, tl.int64), 2**31 - 16) + (LANES - 1)) // LANES * LANES
