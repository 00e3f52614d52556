"""Device code for elements and blocks that are not aligned, through a descriptor of the aligned bytes around them."""

import triton
import triton.language as tl

from tileport.support.basics import _align, _as_bytes, _broadcast, _load_small, _pick
from tileport.support.integers import _extent, _widen
from tileport.support.writes import _store_masked


@triton.jit
def _load_scalar(ptr, mask=True, other=0.0):
    """One element, out of the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    value = tl.cast(other, base.dtype.element_ty)
    # `lane >= 0` always holds. The branch lets Triton pipeline a loop around this descriptor.
    if mask and lane >= 0:
        desc = tl.make_tensor_descriptor(base, [lane + 1], [1], [LANES])
        value = _pick(desc.load([0]), lane)
    return value.to(ptr.dtype.element_ty)


@triton.jit
def _store_scalar(ptr, value, mask=True):
    """One element, in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    if mask:
        _store_masked(base, [lane + 1], [1], [0], _broadcast(value, [LANES]), tl.arange(0, LANES) == lane)


@triton.jit
def _make_column_descriptor(ptr, shape, strides, block_shape):
    """For elements that are not next to each other: one more axis, of the aligned 16 bytes around each."""
    tl.static_assert(ptr.dtype.element_ty != tl.int1, "tensor descriptors cannot load bool; pass it as int8")
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    extents = [_extent(size) for size in shape]
    return tl.make_tensor_descriptor(base, extents + [lane + 1], strides + [1], block_shape + [LANES])


@triton.jit
def _load_column(desc, offsets):
    return _pick(_load_small(desc, offsets + [tl.cast(0, tl.int32)]), desc.shape[-1] - 1)


@triton.jit
def _store_column(ptr, shape, strides, offsets, value, mask=True):
    """Elements that are not next to each other, each in the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    mine = tl.expand_dims(_broadcast(mask, value.shape), -1) & (tl.arange(0, LANES) == lane)
    windows = _broadcast(tl.expand_dims(value, -1), mine.shape)
    one, zero = 1, 0  # as tensors: a constant added to a list cannot be passed on
    _store_masked(base, shape + [lane + 1], strides + [one], offsets + [zero], windows, mine)


@triton.jit
def _locate_window(ptr, width, offset, STEP: tl.constexpr, BLOCK: tl.constexpr):
    """For a block's live columns: an aligned base, where the first lies in it and in the block, and their count."""
    start = _widen(offset)
    first = tl.maximum(start, 0)
    count = tl.maximum(tl.minimum(_widen(width), start + BLOCK) - first, 0).to(tl.int32)
    base, lane = _align(ptr + first * STEP)
    return base, lane, tl.minimum(first - start, BLOCK).to(tl.int32), count


@triton.jit
def _load_window(ptr, shape, strides, offsets, block_shape, mask=True):
    """A block whose last axis is unaligned, short or interleaved: load an aligned span, and shift it into place."""
    STEP: tl.constexpr = strides[-1]
    base, lane, skipped, count = _locate_window(ptr, shape[-1], offsets[-1], STEP, block_shape[-1])
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    SPAN: tl.constexpr = 2 * max(block_shape[-1] * triton.next_power_of_2(STEP), LANES)
    span = tl.full(block_shape[:-1] + [SPAN], 0, base.dtype.element_ty)
    if mask and count > 0 and lane >= 0:  # `lane` keeps it a run-time branch, which Triton's pipeliner needs
        extents = [_extent(size) for size in shape[:-1] + [lane + (count - 1) * STEP + 1]]
        desc = tl.make_tensor_descriptor(base, extents, strides[:-1] + [1], block_shape[:-1] + [SPAN])
        span = desc.load(offsets[:-1] + [0])
    columns = tl.arange(0, block_shape[-1]) - skipped
    # The span's last lane is past the extent, so it holds zero.
    sources = tl.where((columns >= 0) & (columns < count), lane + columns * STEP, SPAN - 1)
    return tl.gather(span, _broadcast(sources, block_shape), len(block_shape) - 1).to(ptr.dtype.element_ty)


@triton.jit
def _store_window(ptr, shape, strides, offsets, value, mask=True):
    """A block whose last axis is unaligned, short or interleaved: shift it into an aligned span."""
    STEP: tl.constexpr = strides[-1]
    base, lane, skipped, count = _locate_window(ptr, shape[-1], offsets[-1], STEP, value.shape[-1])
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    SPAN: tl.constexpr = 2 * max(value.shape[-1] * triton.next_power_of_2(STEP), LANES)
    distance = tl.arange(0, SPAN) - lane
    mine = (distance >= 0) & (distance % STEP == 0) & (distance < count * STEP)
    sources = tl.where(mine, distance // STEP + skipped, tl.full(value.shape[:-1] + [SPAN], 0, tl.int32))
    # Flat, because Triton fails to compile a gather that widens the rows of a small block.
    sources = sources.reshape(sources.numel) + tl.arange(0, sources.numel) // SPAN * value.shape[-1]
    values = value.to(base.dtype.element_ty).reshape(value.numel)
    flags = _broadcast(mask, value.shape).to(tl.int8).reshape(value.numel)
    span = tl.gather(values, sources, 0).reshape(value.shape[:-1] + [SPAN])
    live = tl.gather(flags, sources, 0).reshape(span.shape) != 0
    if count > 0:
        width, zero = lane + (count - 1) * STEP + 1, 0
        _store_masked(base, shape[:-1] + [width], strides, offsets[:-1] + [zero], span, mine & live)


@triton.jit
def _every_nth_row(ptr, count, stride, row, N: tl.constexpr, ROWS: tl.constexpr):
    """Of the rows `row + N * i` of a block: where the first live one starts, its `i`, and how many are live."""
    skipped = tl.minimum(tl.cdiv(tl.maximum(-row, 0), N), ROWS)
    first = row + skipped * N
    return ptr + first * stride, skipped.to(tl.int32), tl.minimum(tl.cdiv(_widen(count) - first, N), ROWS - skipped)


@triton.jit
def _load_staggered(ptr, shape, strides, offsets, block_shape, mask=True):
    """Rows that start anywhere. Every Nth is a multiple of 16 bytes further on, so there are N windows to load."""
    N: tl.constexpr = 128 // max(ptr.dtype.element_ty.primitive_bitwidth, 8)
    if strides[0] % N == 0:
        block = _load_window(ptr, shape, strides, offsets, block_shape, mask)
    else:
        PARTS: tl.constexpr = min(N, block_shape[0])
        ROWS: tl.constexpr = block_shape[0] // PARTS
        parts = tl.zeros([ROWS, PARTS, block_shape[1]], ptr.dtype.element_ty)
        for i in range(PARTS):
            start, skipped, count = _every_nth_row(ptr, shape[0], strides[0], _widen(offsets[0]) + i, N, ROWS)
            part = _load_window(
                start,
                [count, shape[1]],
                [_widen(strides[0]) * N, strides[1]],
                [-skipped, offsets[1]],
                [ROWS, block_shape[1]],
                mask and count > 0,
            )
            parts = tl.where(tl.arange(0, PARTS)[:, None] == i, part[:, None, :], parts)
        block = parts.reshape(block_shape)
    return block


@triton.jit
def _store_staggered(ptr, shape, strides, offsets, value, mask=True):
    """Rows that start anywhere. Every Nth is a multiple of 16 bytes further on, so there are N windows to store."""
    N: tl.constexpr = 128 // max(ptr.dtype.element_ty.primitive_bitwidth, 8)
    if strides[0] % N == 0:
        _store_window(ptr, shape, strides, offsets, value, mask)
    else:
        PARTS: tl.constexpr = min(N, value.shape[0])
        ROWS: tl.constexpr = value.shape[0] // PARTS
        block, flags = value.to(_as_bytes(ptr).dtype.element_ty), _broadcast(mask, value.shape).to(tl.int8)
        for i in range(PARTS):
            start, zero, count = _every_nth_row(ptr, shape[0], strides[0], _widen(offsets[0]) + i, N, ROWS)
            rows = _broadcast(tl.arange(0, ROWS)[:, None] * PARTS + i, [ROWS, value.shape[1]])
            part, live = tl.gather(block, rows, 0), tl.gather(flags, rows, 0) != 0
            if count > 0:
                _store_window(
                    start, [count, shape[1]], [_widen(strides[0]) * N, strides[1]], [zero, offsets[1]], part, live
                )
