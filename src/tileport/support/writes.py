"""Device code for stores that must not touch the rest of their last 16 bytes, or the lanes that a mask leaves out."""

import triton
import triton.language as tl

from tileport.support.basics import _as_bytes


@triton.jit
def _store_exact(desc, offsets, value, width, MAY_HAVE_TAIL: tl.constexpr = True):
    """A store runs on to the next 16-byte boundary. Where the row ends before that, write back what is there."""
    block, left = value.to(desc.dtype), width - offsets[-1]
    if MAY_HAVE_TAIL and width % (16 // desc.dtype.itemsize) != 0 and left < block.shape[-1]:
        block = tl.where(tl.arange(0, block.shape[-1]) < left, block, desc.load(offsets))
    desc.store(offsets, block)  # with a store in each branch, Triton would hold two blocks in shared memory


@triton.jit
def _make_word_descriptor(base, shape, strides, block_shape):
    """The same memory as integers of at least 32 bits, which bitwise atomics need."""
    PACK: tl.constexpr = max(32 // max(base.dtype.element_ty.primitive_bitwidth, 8), 1)
    words = base.to(tl.pointer_type(tl.uint64 if base.dtype.element_ty.primitive_bitwidth == 64 else tl.uint32))
    sizes = [tl.minimum(tl.maximum(tl.cast(size, tl.int64), 0), 2**31 - 1) for size in shape]
    extents, steps = sizes[:-1] + [(sizes[-1] + PACK - 1) // PACK], [stride // PACK for stride in strides[:-1]]
    return tl.make_tensor_descriptor(words, extents, steps + [1], block_shape[:-1] + [block_shape[-1] // PACK])


@triton.jit
def _packed(desc, bits, WIDTH: tl.constexpr):
    """Elements of WIDTH bits as the words of a descriptor."""
    PACK: tl.constexpr = max(32 // WIDTH, 1)
    if PACK > 1:
        bits <<= (tl.arange(0, bits.shape[-1]) % PACK * WIDTH).to(desc.dtype)
        bits = tl.reduce_or(bits.reshape(bits.numel // PACK, PACK), axis=1).reshape(desc.block_shape)
    return bits


@triton.jit
def _store_bits(desc, offsets, value, mask):
    """Store some lanes only, by two atomics that commute. Other programs may be writing the other lanes."""
    WIDTH: tl.constexpr = value.dtype.primitive_bitwidth
    bits = value.to(tl.core.get_int_dtype(WIDTH, False), bitcast=True).to(desc.dtype)
    position = offsets[:-1] + [offsets[-1] // max(32 // WIDTH, 1)]
    kept = _packed(desc, tl.where(mask, bits, 2**WIDTH - 1), WIDTH)
    if triton.knobs.runtime.interpret:  # which has no descriptor atomics
        desc.store(position, desc.load(position) & kept | _packed(desc, tl.where(mask, bits, 0), WIDTH))
    elif WIDTH < 32:
        desc.atomic_and(position, kept)
        desc.atomic_or(position, _packed(desc, tl.where(mask, bits, 0), WIDTH))
    else:  # of several values stored to one element, this leaves one whole
        desc.atomic_min(position, kept)
        desc.atomic_max(position, tl.where(mask, bits, 0))


@triton.jit
def _store_lanes(desc, base, offsets, value, width, mask=True):
    """Some lanes of a block of the tensor at `base`, through a descriptor of its words."""
    mine = mask & (tl.arange(0, value.shape[-1]) < tl.maximum(width, 0) - offsets[-1])
    _store_bits(desc, offsets, value.to(_as_bytes(base).dtype.element_ty), mine)


@triton.jit
def _store_masked(base, shape, strides, offsets, value, mask=True):
    words = _make_word_descriptor(base, shape, strides, value.shape)
    mine = mask & (tl.arange(0, value.shape[-1]) < tl.maximum(shape[-1], 0) - offsets[-1])
    _store_bits(words, offsets, value.to(base.dtype.element_ty), mine)


@triton.jit
def _store_clipped(desc, base, offsets, value, MAY_HAVE_TAIL: tl.constexpr = True):
    """A store runs on to the next 16-byte boundary. Where the row ends before that, change only its own bits."""
    block, left = value.to(desc.dtype), desc.shape[-1] - offsets[-1]
    if not MAY_HAVE_TAIL or desc.shape[-1] % (16 // desc.dtype.itemsize) == 0 or left >= block.shape[-1]:
        desc.store(offsets, block)  # in the other branch, it would double the shared memory
    else:
        words = _make_word_descriptor(base, desc.shape, desc.strides, block.shape)
        _store_bits(words, offsets, block, tl.arange(0, block.shape[-1]) < left)
