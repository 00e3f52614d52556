"""Device code that moves a (channels, columns) tile between memory and a tuple of columns, on CUDA.

Where channels are contiguous, a column is a vector load. Where a channel's few columns are contiguous, a load per
column would move two bytes at a time. Such a packed tile is read as the one run that it is: each thread takes its
channels in whole vectors and sorts their elements into columns, which only renames registers.

A thread has RUN channels, so a column is (threads, RUN). `starts`, each thread's first channel, and `mask` are
(threads, 1). `strides` are those of a channel and of a column. Only the columns from `begin` to `end` move, unless the
tile is packed.
"""

import triton
import triton.language as tl


@triton.constexpr_function
def _vector(elements, bits):
    """The longest vector, of at most 16 bytes, that divides a thread's elements."""
    return min(elements & -elements, 128 // bits)


@triton.jit
def _unzip(tile):
    """The columns of a tile whose width is a power of two. They keep both axes, or Triton would lose their layout."""
    if tile.shape[1] == 1:
        columns = (tile,)
    else:
        even, odd = tl.split(tl.reshape(tile, (tile.shape[0], tile.shape[1] // 2, 2)))
        evens, odds = _unzip(even), _unzip(odd)
        columns = ()
        for i in tl.static_range(len(evens)):
            columns += (evens[i], odds[i])
    return columns


@triton.jit
def _zip(columns):
    """A tile of the columns, whose number is a power of two."""
    if len(columns) == 1:
        tile = columns[0]
    else:
        tile = tl.reshape(tl.join(_zip(columns[::2]), _zip(columns[1::2])), (columns[0].shape[0], len(columns)))
    return tile


@triton.jit
def load_columns(base, strides, starts, mask, RUN: tl.constexpr, COUNT: tl.constexpr, PACKED: tl.constexpr, end=None):
    columns = ()
    if PACKED:
        VECTOR: tl.constexpr = _vector(RUN * COUNT, base.dtype.element_ty.primitive_bitwidth)
        elements = ()
        for first in tl.static_range(0, RUN * COUNT, VECTOR):
            elements += _unzip(tl.load(base + (starts * COUNT + first + tl.arange(0, VECTOR)[None, :]), mask))
        for column in tl.static_range(COUNT):
            columns += (_zip(elements[column::COUNT]),)
    else:
        pointers = base + (starts + tl.arange(0, RUN)[None, :]) * strides[0]
        for column in tl.static_range(COUNT):
            columns += (tl.load(pointers + column * strides[1], mask if end is None else mask & (column < end)),)
    return columns


@triton.jit
def store_columns(base, strides, starts, mask, columns, PACKED: tl.constexpr, end=None, begin=0):
    RUN: tl.constexpr = columns[0].shape[1]
    COUNT: tl.constexpr = len(columns)
    if PACKED:
        by_column = ()
        for column in tl.static_range(COUNT):
            by_column += (_unzip(columns[column]),)
        elements = ()
        for i in tl.static_range(RUN * COUNT):
            elements += (by_column[i % COUNT][i // COUNT],)
        # A store for each vector would fill half of each 32-byte sector at a time. Given one store, Triton deals the
        # vectors out through shared memory, and neighbouring threads write neighbouring ones.
        PADDED: tl.constexpr = triton.next_power_of_2(RUN * COUNT)
        offsets = tl.arange(0, PADDED)[None, :]
        tile = _zip((elements + elements)[:PADDED])
        tl.store(base + (starts * COUNT + offsets), tile, mask & (offsets < RUN * COUNT))
    else:
        pointers = base + (starts + tl.arange(0, RUN)[None, :]) * strides[0]
        for column in tl.static_range(COUNT):
            moves = mask if end is None else mask & ((begin <= column) & (column < end))
            tl.store(pointers + column * strides[1], columns[column], moves)


@triton.jit
def rotate(columns, count):
    """The columns with the first `count` moved to the end. Registers cannot be indexed, so it goes bit by bit."""
    for bit in tl.static_range(len(columns)):
        if 2**bit < len(columns):
            moved = ()
            for i in tl.static_range(len(columns)):
                moved += (tl.where((count & 2**bit) != 0, columns[(i + 2**bit) % len(columns)], columns[i]),)
            columns = moved
    return columns


@triton.jit
def cast(columns, dtype: tl.constexpr):
    converted = ()
    for i in tl.static_range(len(columns)):
        converted += (columns[i].to(dtype),)
    return converted


@triton.jit
def overwrite(old, new, count):
    """The old columns, with the first `count` taken from the new."""
    merged = ()
    for i in tl.static_range(len(old)):
        merged += (tl.where(i < count, new[i], old[i]) if i < len(new) else old[i],)
    return merged
