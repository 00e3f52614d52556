"""Device code for single elements and columns, through one descriptor that spans their tensor in steps of 16 bytes."""

import triton
import triton.language as tl

from tileport.support.basics import _align, _broadcast, _load_small, _pick
from tileport.support.integers import _coordinate
from tileport.support.writes import _store_bits


@triton.jit
def _make_scalar_descriptor(ptr, USE: tl.constexpr):
    """For single elements anywhere in a tensor: one row for each aligned 16 bytes."""
    base = _align(ptr)[0]
    WORD: tl.constexpr = tl.core.get_int_dtype(max(base.dtype.element_ty.primitive_bitwidth, 32), False)
    start = base.to(tl.pointer_type(WORD)) if USE == "store" else base
    LANES: tl.constexpr = 128 // start.dtype.element_ty.primitive_bitwidth
    # Triton misaligns a block of under 128 bytes if it pipelines the load, so that one is padded.
    return tl.make_tensor_descriptor(start, [2**31 - 1, LANES], [LANES, 1], [1, 8 * LANES if USE == "load" else LANES])


@triton.jit
def _locate_in(base, ptr):
    """Which 16 bytes of the tensor at `base` hold an element, and its lane in them. The launch check bounds it."""
    window = (ptr.to(tl.int64) >> 4) - (base.to(tl.int64) >> 4)
    return window.to(tl.int32), _align(ptr)[1]


@triton.jit
def _load_scalar_in(desc, base, ptr, mask=True, other=0.0):
    """One element, out of the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    value = tl.cast(other, desc.dtype)
    if mask:
        value = _pick(desc.load([window, 0]), lane).reshape([])
    return value.to(ptr.dtype.element_ty)


@triton.jit
def _load_index_in(desc, base, ptr):
    """In a branch that is always taken: with few stages, Triton cannot pipeline a load that an address waits for."""
    return _load_scalar_in(desc, base, ptr, _align(ptr)[1] >= 0)


@triton.jit
def _store_scalar_in(desc, base, ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    LANES: tl.constexpr = 128 // DTYPE.primitive_bitwidth
    zero = 0  # as a tensor: a constant in a list cannot be passed on
    if mask:
        _store_bits(desc, [window, zero], _broadcast(value, [1, LANES]).to(DTYPE), tl.arange(0, LANES) == lane)


@triton.jit
def _load_column_in(desc, base, ptr, offsets):
    """Elements that are not next to each other, each out of the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    block = _pick(_load_small(desc, [window] + [_coordinate(offset) for offset in offsets + [0]]), lane)
    return block.reshape(block.shape[1:])


@triton.jit
def _store_column_in(desc, base, ptr, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    DTYPE: tl.constexpr = tl.int8 if ptr.dtype.element_ty == tl.int1 else ptr.dtype.element_ty
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, 128 // DTYPE.primitive_bitwidth) == lane)
    block = _broadcast(tl.expand_dims(value, -1), mine.shape).to(DTYPE)
    position = [window] + [_coordinate(offset) for offset in offsets + [0]]
    _store_bits(desc, position, tl.expand_dims(block, 0), tl.expand_dims(mine, 0))
