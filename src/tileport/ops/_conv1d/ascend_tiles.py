"""Device code that moves, joins and convolves tiles in UB, Ascend's on-chip buffer.

In UB every tile is flat and in time order: all BLOCK channels of the oldest column, then those of the next. Joining two
tiles is then two contiguous copies, and a convolution window is one contiguous slice.

A tile's LAYOUT says how it gets there. "columns": memory is in that order already. "strided": the load gathers it.
"plain": a channel's columns are contiguous, and one transpose turns them. "borrowed": the whole tile is contiguous, and
two transposes turn it with no padding.
"""

import triton
import triton.language as tl
from triton.language.extra.cann import extension


@triton.jit
def join(older, newer):
    joined = tl.zeros((older.shape[0] + newer.shape[0],), older.dtype)
    joined = extension.insert_slice(joined, older, (0,), (older.shape[0],), (1,))
    return extension.insert_slice(joined, newer, (older.shape[0],), (newer.shape[0],), (1,))


@triton.jit
def copy(tile, CUT: tl.constexpr = 16):
    """The tile, flat, in a buffer of its own. It is copied in two parts, because the compiler removes a whole copy."""
    flat = tl.reshape(tile, (tile.numel,))
    head = extension.extract_slice(flat, (0,), (CUT,), (1,))
    return join(head, extension.extract_slice(flat, (CUT,), (tile.numel - CUT,), (1,)))


@triton.jit
def _addresses(base, channel_stride, column_stride, first, dim,
               BLOCK: tl.constexpr, COUNT: tl.constexpr, LAYOUT: tl.constexpr):  # fmt: skip
    """A tile's pointers, in the order of memory, and its mask, which is an upper bound only."""
    base += first.to(tl.int64) * channel_stride
    channels = tl.arange(0, BLOCK)
    columns = tl.arange(0, COUNT)
    if LAYOUT == "borrowed":
        elements = tl.arange(0, BLOCK * COUNT)
        pointers = base + elements
        mask = elements < tl.minimum(dim - first, BLOCK) * COUNT
    elif LAYOUT == "plain":
        pointers = base + channels[:, None].to(tl.int64) * channel_stride + columns[None, :]
        mask = channels[:, None] < dim - first
    else:
        pointers = base + columns[:, None].to(tl.int64) * column_stride
        pointers += channels[None, :].to(tl.int64) * channel_stride
        mask = channels[None, :] < dim - first
    return pointers, mask


@triton.jit
def load_tile(base, channel_stride, column_stride, first, dim,
              BLOCK: tl.constexpr, COUNT: tl.constexpr, LAYOUT: tl.constexpr):  # fmt: skip
    """A tile, flat and in time order."""
    pointers, mask = _addresses(base, channel_stride, column_stride, first, dim, BLOCK, COUNT, LAYOUT)
    tile = tl.load(pointers, mask)
    if LAYOUT == "borrowed":
        # Borrow 32 bytes' worth of channels for the last axis, so that neither transpose pads it. Without the copy,
        # the compiler merges the reshapes, pads the short axis after all, and transposes a buffer that it never loaded.
        LANES: tl.constexpr = 256 // tile.dtype.primitive_bitwidth
        tile = tl.trans(tl.reshape(tile, (BLOCK // LANES, LANES * COUNT)))
        tile = tl.trans(tl.reshape(copy(tile), (LANES, COUNT * BLOCK // LANES)))
    elif LAYOUT == "plain":
        tile = tl.trans(tile)
    return tl.reshape(tile, (COUNT * BLOCK,))


@triton.jit
def store_tile(base, channel_stride, column_stride, first, dim, tile,
               BLOCK: tl.constexpr, COUNT: tl.constexpr, LAYOUT: tl.constexpr):  # fmt: skip
    """The inverse of `load_tile`."""
    pointers, mask = _addresses(base, channel_stride, column_stride, first, dim, BLOCK, COUNT, LAYOUT)
    tile = tile.to(base.dtype.element_ty)
    if LAYOUT == "borrowed":
        LANES: tl.constexpr = 256 // tile.dtype.primitive_bitwidth
        tile = tl.trans(tl.reshape(tile, (COUNT * BLOCK // LANES, LANES)))
        # Not the load's cut: where tokens replace the whole state the two copies meet, and equal ones lose a part.
        tile = tl.trans(tl.reshape(copy(tile, 32), (LANES * COUNT, BLOCK // LANES)))
    elif LAYOUT == "plain":
        tile = tl.trans(tl.reshape(tile, (COUNT, BLOCK)))
    tl.store(pointers, tl.reshape(tile, pointers.shape), mask)


@triton.jit
def rotate(tile, columns, BLOCK: tl.constexpr):
    """The tile with its first `columns` moved to the end. Offsets with `%` would be loaded one element at a time."""
    return extension.extract_slice(join(tile, tile), (columns * BLOCK,), (tile.shape[0],), (1,))


@triton.jit
def convolve(joined, taps, offset, dtype: tl.constexpr, BLOCK: tl.constexpr, TOKENS: tl.constexpr, WIDTH: tl.constexpr,
             SILU: tl.constexpr, ROUNDED: tl.constexpr = False, NEWEST_FIRST: tl.constexpr = False):  # fmt: skip
    """The output for the last TOKENS columns of `joined`. The flags give an engine's products and their order."""
    SPAN: tl.constexpr = (WIDTH - 1 + TOKENS) * BLOCK
    recent = extension.extract_slice(joined, (joined.shape[0] - SPAN,), (SPAN,), (1,))
    if not ROUNDED:
        recent = recent.to(tl.float32)
    total = tl.broadcast_to(offset[None, :], (TOKENS, BLOCK))
    for i in tl.static_range(WIDTH):
        window = extension.extract_slice(
            recent, ((WIDTH - 1 - i if NEWEST_FIRST else i) * BLOCK,), (TOKENS * BLOCK,), (1,)
        )
        factor = extension.extract_slice(taps, ((WIDTH - 1 - i if NEWEST_FIRST else i) * BLOCK,), (BLOCK,), (1,))
        total += tl.reshape(window, (TOKENS, BLOCK)) * factor[None, :]
    if SILU:
        total = total / (1 + tl.exp(-total))
    return tl.reshape(total.to(dtype), (TOKENS * BLOCK,))


@triton.jit
def load_bias(bias, stride, first, dim, BLOCK: tl.constexpr):
    if bias is None:
        offset = tl.zeros((BLOCK,), tl.float32)
    else:
        offset = load_tile(bias, stride, 0, first, dim, BLOCK, 1, "columns").to(tl.float32)
    return offset
