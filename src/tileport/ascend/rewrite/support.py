"""The functions that a fused module carries with it, so that it does not depend on tileport.

tileport reads this file as text, and never imports it.
"""

from typing import Any

import triton
import triton.language as tl
from triton.language.extra.cann import extension


@triton.jit
def _zeroed(SIZE: tl.constexpr, OLDER: tl.constexpr, NEWER: tl.constexpr):
    """A flat buffer whose type holds the values of both types exactly."""
    if OLDER == NEWER:
        joined = tl.zeros((SIZE,), OLDER)
    else:
        older, newer = tl.zeros((1,), OLDER), tl.zeros((1,), NEWER)
        FLOATS: tl.constexpr = older.dtype.is_floating() + newer.dtype.is_floating()
        SIGNED: tl.constexpr = older.dtype.is_int_signed() + newer.dtype.is_int_signed()
        tl.static_assert(FLOATS == 2 or SIGNED == 2, "two types can be joined if both are floats or signed integers")
        joined = tl.zeros((SIZE,), (older + newer + tl.zeros((1,), tl.float32 if FLOATS else tl.int8)).dtype)
    return joined


@triton.jit
def _insert_columns(
    joined,
    at,
    pointers,
    stride,
    mask,
    COUNT: tl.constexpr,
    live=None,
    DTYPE: tl.constexpr = None,
    ACROSS: tl.constexpr = 0,
):
    """Load COUNT columns, of which `live` exist, into column `at` onwards. `pointers` is the first of them."""
    if COUNT > 0:
        BLOCK: tl.constexpr = pointers.shape[0]
        columns = tl.arange(0, COUNT)
        # Triton makes a stride of 1 a constant. Contiguous columns are loaded as they lie, and then transposed.
        # ACROSS is the stride of the channels. If that is 1 too, there is one token.
        TRANSPOSE: tl.constexpr = (
            False if isinstance(stride, tl.tensor) else (stride == 1 and COUNT > 1) and ACROSS != 1
        )
        if TRANSPOSE:
            mask = mask[:, None]
            if live is not None:
                mask &= columns[None, :] < tl.maximum(live, 0)
            tile = tl.trans(tl.load(pointers[:, None] + columns[None, :], mask, other=0))
        else:
            mask = mask[None, :]
            if live is not None:
                mask &= columns[:, None] < tl.maximum(live, 0)
            tile = tl.load(pointers[None, :] + columns[:, None].to(tl.int64) * stride, mask, other=0)
        if DTYPE is not None:
            tile = tile.to(DTYPE)
        tile = tile.to(joined.dtype)
        if True if live is not None else isinstance(at, tl.tensor):
            # By rows, so that the compiler can see that the offset is aligned. Otherwise it pads every element.
            # A piece that is cut at run time goes with such a one, and buffers of one shape share their zeros.
            rows = tl.reshape(joined, (joined.shape[0] // BLOCK, BLOCK))
            joined = tl.reshape(extension.insert_slice(rows, tile, (at, 0), (COUNT, BLOCK), (1, 1)), joined.shape)
        else:
            flat = tl.reshape(tile, (COUNT * BLOCK,))
            joined = extension.insert_slice(joined, flat, (at * BLOCK,), (COUNT * BLOCK,), (1,))
    return joined


@triton.jit
def _store_columns(pointers, stride, mask, tile, live=None):
    """Store the first `live` columns of a (column, channel) tile. `pointers` is the first of them."""
    columns = tl.arange(0, tile.shape[0])
    tile = tile.to(pointers.dtype.element_ty)
    TRANSPOSE: tl.constexpr = False if isinstance(stride, tl.tensor) else stride == 1 and tile.shape[0] > 1
    if TRANSPOSE:
        mask = mask[:, None]
        if live is not None:
            mask &= columns[None, :] < tl.maximum(live, 0)
        tl.store(pointers[:, None] + columns[None, :], tl.trans(tile), mask)
    else:
        mask = mask[None, :]
        if live is not None:
            mask &= columns[:, None] < tl.maximum(live, 0)
        tl.store(pointers[None, :] + columns[:, None].to(tl.int64) * stride, tile, mask)


@triton.jit
def _insert_run(
    joined, at, first, ACROSS: tl.constexpr, STRIDE: tl.constexpr, channels, COUNT: tl.constexpr, BLOCK: tl.constexpr
):
    """As `_insert_columns`. A tile that is one run in memory borrows channels for its last axis, and is not padded."""
    LANES: tl.constexpr = 256 // first.dtype.element_ty.primitive_bitwidth
    if (STRIDE == 1 and ACROSS == COUNT) and (COUNT > 1 and BLOCK % (LANES * (LANES if LANES > 16 else 16)) == 0):
        run = tl.arange(0, BLOCK * COUNT)
        tile = tl.load(first + run, run < tl.minimum(channels, BLOCK) * COUNT, other=0)
        tile = tl.trans(tl.reshape(tile, (BLOCK // LANES, LANES * COUNT)))
        tile = tl.trans(tl.reshape(_copied(tile, 16), (LANES, COUNT * BLOCK // LANES)))
        flat = tl.reshape(tile, (COUNT * BLOCK,)).to(joined.dtype)
        joined = extension.insert_slice(joined, flat, (at * BLOCK,), (COUNT * BLOCK,), (1,))
    else:
        lanes = tl.arange(0, BLOCK)
        joined = _insert_columns(joined, at, first + lanes.to(tl.int64) * ACROSS, STRIDE, lanes < channels, COUNT)
    return joined


@triton.jit
def _store_run(first, ACROSS: tl.constexpr, STRIDE: tl.constexpr, channels, tile, COUNT: tl.constexpr):
    """As `_store_columns`, for the first COUNT columns. A tile that is one run in memory borrows an axis."""
    BLOCK: tl.constexpr = tile.shape[1]
    LANES: tl.constexpr = 256 // first.dtype.element_ty.primitive_bitwidth
    if (STRIDE == 1 and ACROSS == COUNT) and (COUNT > 1 and BLOCK % (LANES * (LANES if LANES > 16 else 16)) == 0):
        flat = tl.reshape(tile.to(first.dtype.element_ty), (tile.numel,))
        flat = extension.extract_slice(flat, (0,), (COUNT * BLOCK,), (1,))
        turned = tl.trans(tl.reshape(flat, (COUNT * BLOCK // LANES, LANES)))
        # Not the cut of `_insert_run`: where two copies meet, equal cuts lose a part.
        turned = tl.trans(tl.reshape(_copied(turned, 32), (LANES * COUNT, BLOCK // LANES)))
        run = tl.arange(0, BLOCK * COUNT)
        tl.store(first + run, tl.reshape(turned, (BLOCK * COUNT,)), run < tl.minimum(channels, BLOCK) * COUNT)
    else:
        lanes = tl.arange(0, BLOCK)
        _store_columns(first + lanes.to(tl.int64) * ACROSS, STRIDE, lanes < channels, tile, COUNT)


@triton.jit
def _copied(tile, CUT: tl.constexpr):
    """A flat copy, made in two parts. Without it the compiler merges two reshapes, and transposes the wrong buffer."""
    REST: tl.constexpr = tile.numel - CUT
    flat, copy = tl.reshape(tile, (CUT + REST,)), tl.zeros((CUT + REST,), tile.dtype)
    copy = extension.insert_slice(copy, extension.extract_slice(flat, (0,), (CUT,), (1,)), (0,), (CUT,), (1,))
    return extension.insert_slice(copy, extension.extract_slice(flat, (CUT,), (REST,), (1,)), (CUT,), (REST,), (1,))


@triton.jit
def _store_column(pointers, stride, column, mask=None):
    """A strided store takes 32 bytes of UB for each element. Padding it here keeps that from its inputs."""
    if False if isinstance(stride, tl.tensor) else stride == 1:
        tl.store(pointers, column, mask)
    else:
        column = column.to(pointers.dtype.element_ty)
        padding = tl.arange(0, 256 // column.dtype.primitive_bitwidth)[None, :]
        written = padding < 1
        if mask is not None:
            written &= mask[:, None]
        tl.store(pointers[:, None] + padding, column[:, None], written)


@triton.jit
def _without_first(tile, count):
    """A (column, channel) tile moved up by `count` columns, with zeros behind it."""
    COUNT: tl.constexpr = tile.shape[0]
    BLOCK: tl.constexpr = tile.shape[1]
    padded = extension.insert_slice(tl.zeros((2 * COUNT, BLOCK), tile.dtype), tile, (0, 0), (COUNT, BLOCK), (1, 1))
    return extension.extract_slice(padded, (count, 0), (COUNT, BLOCK), (1, 1))


@triton.jit
def _gated(joined, SIZE: tl.constexpr, gate):
    """The buffer, with its first SIZE elements zeroed unless `gate` holds."""
    if SIZE > 0:
        head = extension.extract_slice(joined, (0,), (SIZE,), (1,))
        joined = extension.insert_slice(joined, tl.where(gate, head, tl.zeros_like(head)), (0,), (SIZE,), (1,))
    return joined


@triton.jit
def _column(joined, column, BLOCK: tl.constexpr):
    return extension.extract_slice(joined, (column * BLOCK,), (BLOCK,), (1,))


@triton.jit
def _column_copy(joined, column, BLOCK: tl.constexpr):
    """A slice loses its alignment in a run-time branch or loop. It is copied in halves, or the copy is elided."""
    HALF: tl.constexpr = (BLOCK + 1) // 2
    copy = tl.zeros((BLOCK,), joined.dtype)
    lower = extension.extract_slice(joined, (column * BLOCK,), (HALF,), (1,))
    upper = extension.extract_slice(joined, (column * BLOCK + BLOCK - HALF,), (HALF,), (1,))
    copy = extension.insert_slice(copy, lower, (0,), (HALF,), (1,))
    return extension.insert_slice(copy, upper, (BLOCK - HALF,), (HALF,), (1,))


@triton.jit
def _window(joined, first, COUNT: tl.constexpr, BLOCK: tl.constexpr):
    return tl.reshape(extension.extract_slice(joined, (first * BLOCK,), (COUNT * BLOCK,), (1,)), (COUNT, BLOCK))


@triton.jit
def _promoted(tile, OLDER: tl.constexpr, NEWER: tl.constexpr):
    """The tile in the type that Triton gives to a mix of the two."""
    return tile.to((tl.zeros((1,), OLDER) + tl.zeros((1,), NEWER)).dtype)


class _OnVectorCores(triton.runtime.KernelInterface):
    """Launches one program for each vector core. The grid goes to the kernel as the tiles to loop over."""

    def __init__(self, fn: Any) -> None:
        self.fn, self.arg_names = fn, fn.arg_names

    def run(self, *args: Any, grid: Any, **kwargs: Any) -> Any:
        if callable(grid):
            defaults = dict(zip(self.arg_names[::-1], (self.fn.fn.__defaults__ or ())[::-1], strict=False))
            grid = grid({**defaults, **dict(zip(self.arg_names, args, strict=False)), **kwargs})
        sizes = (*grid, 1, 1)[:3]
        device = next((value.device.index for value in (*args, *kwargs.values()) if hasattr(value, "device")), None)
        cores = triton.runtime.driver.active.utils.get_device_properties(device)["num_vectorcore"]
        programs = min(cores, sizes[0] * sizes[1] * sizes[2])
        return self.fn.run(*args, grid=(programs,), **kwargs, **dict(zip(self.arg_names[-3:], sizes, strict=True)))
