"""Device code for rows and elements that indices pick. A row whose index is 2**31 - 1 is masked off."""

import triton
import triton.language as tl

from tileport.support.basics import _as_bytes, _broadcast, _pick
from tileport.support.windows import _store_scalar, _store_window
from tileport.support.writes import _store_exact, _store_masked


@triton.jit
def _item_of(vector, i):
    """Not by a reduction, which Triton gets wrong along axes that a reshape has merged."""
    return tl.gather(vector, tl.full([1], i, tl.int32), 0).reshape([])


@triton.jit
def _row_of(block, i):
    return tl.gather(block, tl.full([1, block.shape[1]], i, tl.int32), 0)


@triton.jit
def _gather_rows(desc, rows, column):
    """`desc.gather`, one row at a time, for where it does not compile."""
    block = tl.full([rows.shape[0], desc.block_shape[1]], 0, desc.dtype)
    for i in range(rows.shape[0]):
        row = _item_of(rows, i)
        if row != 2**31 - 1:  # a load out of range reads at the base, which may be no valid address
            block = tl.where(tl.arange(0, rows.shape[0])[:, None] == i, desc.load([row, column]), block)
    return block


@triton.jit
def _scatter_rows(desc, rows, column, value):
    """`desc.scatter`, one row at a time, for where it does not compile."""
    block = value.to(desc.dtype)
    for i in range(rows.shape[0]):
        desc.store([_item_of(rows, i), column], _row_of(block, i))


@triton.jit
def _scatter_rows_exact(desc, rows, column, value, width):
    block = value.to(desc.dtype)
    for i in range(rows.shape[0]):
        row = _item_of(rows, i)
        if row != 2**31 - 1:
            _store_exact(desc, [row, column], _row_of(block, i), width)


@triton.jit
def _scatter_exact(desc, rows, column, value, width):
    """A store runs on to the next 16-byte boundary. Where the rows end before that, write back what is there."""
    BLOCK: tl.constexpr = value.shape[-1]
    block, left = value.to(desc.dtype), width - column
    if width % (128 // desc.dtype.primitive_bitwidth) != 0 and left < BLOCK:
        block = tl.where(tl.arange(0, BLOCK) < left, block, desc.gather(rows, column))
    desc.scatter(block, rows, column)


@triton.jit
def _store_rows(base, stride, width, rows, column, value):
    """Rows picked by indices, one at a time."""
    block = value.to(_as_bytes(base).dtype.element_ty)
    for i in range(rows.shape[0]):
        row = _item_of(rows, i)
        if row != 2**31 - 1:
            line = _row_of(block, i).reshape(block.shape[1])
            _store_masked(_as_bytes(base) + row.to(tl.int64) * stride, [width], [1], [column], line)


@triton.jit
def _locate_elements(ptrs, mask):
    """An aligned base before every live element; for each its 16-byte window (-1 if dead), and its lane in that."""
    DTYPE: tl.constexpr = tl.int8 if ptrs.dtype.element_ty == tl.int1 else ptrs.dtype.element_ty
    addresses, live = tl.broadcast(ptrs.to(tl.int64), _broadcast(mask, [1]))
    first = tl.min(tl.where(live, addresses, tl.max(addresses))) & -16
    windows = tl.where(live, (addresses - first) >> 4, -1)
    lanes = (addresses & 15).to(tl.int32) // (DTYPE.primitive_bitwidth // 8)
    return first.to(tl.pointer_type(DTYPE)), windows, lanes


@triton.jit
def _load_elements(ptrs, mask=True, other=0.0):
    """Unrelated elements, each out of the aligned 16 bytes around it."""
    base, windows, lanes = _locate_elements(ptrs, mask)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    values = _broadcast(tl.cast(other, base.dtype.element_ty), windows.shape).reshape(windows.numel)
    if tl.max(windows) >= 0:
        # The first axis counts 16 GiB, since the elements may lie further apart than int32 reaches.
        desc = tl.make_tensor_descriptor(base, [2**23, 2**30, LANES], [2**30 * LANES, LANES, 1], [1, 1, LANES])
        for i in range(windows.numel):
            high = _item_of((windows >> 30).to(tl.int32).reshape(windows.numel), i)
            if high >= 0:
                row = desc.load([high, _item_of((windows % 2**30).to(tl.int32).reshape(windows.numel), i), 0])
                value = _pick(row.reshape(LANES), _item_of(lanes.reshape(windows.numel), i))
                values = tl.where(tl.arange(0, windows.numel) == i, value, values)
    return values.reshape(windows.shape).to(ptrs.dtype.element_ty)


@triton.jit
def _load_runs(ptrs, mask=True, other=0.0):
    """Elements of which many lie near each other: load a span from the lowest on, take those in it, and repeat."""
    DTYPE: tl.constexpr = tl.int8 if ptrs.dtype.element_ty == tl.int1 else ptrs.dtype.element_ty
    LANES: tl.constexpr = 128 // DTYPE.primitive_bitwidth
    addresses, mine = tl.broadcast(ptrs.to(tl.int64), _broadcast(mask, [1]))
    SPAN: tl.constexpr = min(2 * max(addresses.numel, LANES), 1024 * LANES)
    values = _broadcast(tl.cast(other, DTYPE), addresses.shape).reshape(addresses.numel)
    first = tl.min(tl.where(mine, addresses, 2**62)) & -16
    places = tl.where(mine, (addresses - first) // (16 // LANES), -1).reshape(addresses.numel)
    count = tl.max(places) + 1
    for part in range(0, count, 2**30):  # they may lie further apart than int32 reaches
        base = first.to(tl.pointer_type(DTYPE)) + part
        desc = tl.make_tensor_descriptor(base, [tl.minimum(count - part, 2**30).to(tl.int32)], [1], [SPAN])
        left = tl.where((places >= part) & (places - part < 2**30), places - part, 2**31 - 1).to(tl.int32)
        start = tl.min(left) & -LANES
        while start < 2**30:
            near = left - start < SPAN
            values = tl.where(near, tl.gather(desc.load([start]), tl.where(near, left - start, 0), 0), values)
            left = tl.where(near, 2**31 - 1, left)
            start = tl.min(left) & -LANES
    return values.reshape(addresses.shape).to(ptrs.dtype.element_ty)


@triton.jit
def _gather_elements(ptrs, mask=True, other=0.0):
    """The same as one gather, which takes at least 8 rows of 32 bytes, within 32 GiB."""
    base, windows, lanes = _locate_elements(ptrs, mask)
    if windows.numel < 8 or tl.max(windows) >= 2**31 - 1:
        result = _load_elements(ptrs, mask, other)
    else:
        LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
        values = tl.full([windows.numel], 0, base.dtype.element_ty)
        if tl.max(windows) >= 0:
            desc = tl.make_tensor_descriptor(base, [2**31 - 1, LANES], [LANES, 1], [1, 2 * LANES])
            rows = tl.where(windows >= 0, windows, 2**31 - 1).to(tl.int32).reshape(windows.numel)
            values = _pick(desc.gather(rows, 0), lanes.reshape(windows.numel, 1))
        result = tl.where(mask, values.reshape(windows.shape), tl.cast(other, values.dtype)).to(ptrs.dtype.element_ty)
    return result


@triton.jit
def _store_elements(ptrs, value, mask=True):
    """Unrelated elements, one at a time."""
    addresses = ptrs.to(tl.int64).reshape(ptrs.numel)
    values = _broadcast(value, ptrs.shape).to(_as_bytes(ptrs).dtype.element_ty).reshape(ptrs.numel)
    live = _broadcast(mask, ptrs.shape).to(tl.int8).reshape(ptrs.numel)
    for i in range(ptrs.numel):
        _store_scalar(_item_of(addresses, i).to(ptrs.dtype), _item_of(values, i), _item_of(live, i) != 0)


@triton.jit
def _store_runs(ptrs, value, mask=True):
    """Elements of which many follow each other in memory: each run of those is one window."""
    addresses, lanes = ptrs.to(tl.int64).reshape(ptrs.numel), tl.arange(0, ptrs.numel)
    values = _broadcast(value, ptrs.shape).to(_as_bytes(ptrs).dtype.element_ty).reshape(ptrs.numel)
    live = _broadcast(mask, ptrs.shape).reshape(ptrs.numel)
    before = tl.gather(tl.where(live, addresses, 0), tl.maximum(lanes - 1, 0), 0)
    PART: tl.constexpr = min(ptrs.numel, 1024)  # a window takes several times its size in shared memory
    starts = live & ((addresses != before + values.dtype.itemsize) | (lanes % PART == 0))
    runs = tl.where(live, tl.cumsum(starts.to(tl.int32), 0), 0)
    for run in range(1, tl.max(runs) + 1):
        first = tl.min(tl.where(runs == run, lanes, ptrs.numel))
        start = _item_of(addresses, first).to(ptrs.dtype)
        part = values if ptrs.numel == PART else tl.gather(values, first // PART * PART + tl.arange(0, PART), 0)
        _store_window(start, [tl.sum((runs == run).to(tl.int32))], [1], [-(first % PART)], part)
