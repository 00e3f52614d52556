"""Device code for stores that must not touch the rest of their last 16 bytes, or the lanes that a mask leaves out."""

import triton
import triton.language as tl

from tileport.support.basics import _as_bytes, _has_descriptor_atomics
from tileport.support.integers import _columns_left, _extent, _widen


@triton.jit
def _store_exact(desc, offsets, value, width, MAY_HAVE_TAIL: tl.constexpr = True):
    """A store runs on to the next 16-byte boundary. Where the row ends before that, write back what is there."""
    BLOCK: tl.constexpr = value.shape[-1]
    block, left = value.to(desc.dtype), _columns_left(width, offsets[-1])
    if MAY_HAVE_TAIL and width % (128 // desc.dtype.primitive_bitwidth) != 0 and left < BLOCK:
        desc.store(offsets, tl.where(tl.arange(0, BLOCK) < left, block, desc.load(offsets)))
    else:
        desc.store(offsets, block)


@triton.jit
def _make_word_descriptor(base, shape, strides, block_shape):
    """The same memory as integers of at least 32 bits, which bitwise atomics need."""
    WIDTH: tl.constexpr = max(base.dtype.element_ty.primitive_bitwidth, 8)
    PACK: tl.constexpr = max(32 // WIDTH, 1)
    return tl.make_tensor_descriptor(
        base.to(tl.pointer_type(tl.core.get_int_dtype(max(WIDTH, 32), False))),
        [_extent(size) for size in shape[:-1] + [(_widen(shape[-1]) + PACK - 1) // PACK]],
        [stride // PACK for stride in strides[:-1]] + [1],
        block_shape[:-1] + [block_shape[-1] // PACK],
    )


@triton.jit
def _store_bits(desc, offsets, value, mask):
    """Store some lanes only, by two atomics that commute. Other programs may be writing the other lanes."""
    WIDTH: tl.constexpr = value.dtype.primitive_bitwidth
    PACK: tl.constexpr = max(32 // WIDTH, 1)
    shifts = (tl.arange(0, value.shape[-1]) % PACK * WIDTH).to(desc.dtype)
    bits = value.to(tl.core.get_int_dtype(WIDTH, False), bitcast=True).to(desc.dtype)
    ones = tl.where(mask, bits, 0) << shifts
    zeros = tl.where(mask, bits ^ (2**WIDTH - 1), 0) << shifts
    if PACK > 1:
        ones = tl.reduce_or(ones.reshape(value.numel // PACK, PACK), axis=1).reshape(desc.block_shape)
        zeros = tl.reduce_or(zeros.reshape(value.numel // PACK, PACK), axis=1).reshape(desc.block_shape)
    position = offsets[:-1] + [offsets[-1] // PACK]
    if not _has_descriptor_atomics():
        desc.store(position, desc.load(position) & ~zeros | ones)
    elif PACK > 1:
        desc.atomic_and(position, ~zeros)
        desc.atomic_or(position, ones)
    else:  # of several values stored to one element, this leaves one whole
        desc.atomic_min(position, ~zeros)
        desc.atomic_max(position, ones)


@triton.jit
def _store_lanes(desc, base, offsets, value, width, mask=True):
    """Some lanes of a block of the tensor at `base`, through a descriptor of its words."""
    mine = mask & (tl.arange(0, value.shape[-1]) < _columns_left(width, offsets[-1]))
    _store_bits(desc, offsets, value.to(_as_bytes(base).dtype.element_ty), mine)


@triton.jit
def _store_masked(base, shape, strides, offsets, value, mask=True):
    _store_lanes(_make_word_descriptor(base, shape, strides, value.shape), base, offsets, value, shape[-1], mask)


@triton.jit
def _store_clipped(desc, base, offsets, value, MAY_HAVE_TAIL: tl.constexpr = True):
    """A store runs on to the next 16-byte boundary. Where the row ends before that, change only its own bits."""
    width, left = desc.shape[-1], _columns_left(desc.shape[-1], offsets[-1])
    if MAY_HAVE_TAIL and width % (128 // desc.dtype.primitive_bitwidth) != 0 and left < value.shape[-1]:
        _store_masked(base, desc.shape, desc.strides, offsets, value)
    else:
        desc.store(offsets, value.to(desc.dtype))
