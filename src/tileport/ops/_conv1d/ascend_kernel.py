"""The Ascend kernel. It joins state and tokens in UB, the on-chip buffer, and slices the rest from there.

In UB every tile is flat and in time order: all BLOCK channels of the oldest column, then those of the next. Joining two
tiles is then two contiguous copies, and a convolution window is one contiguous slice.

A tile's LAYOUT says how it gets there. "columns": memory is in that order already. "strided": the load gathers it.
"plain": a channel's columns are contiguous, and one transpose turns them. "borrowed": the whole tile is contiguous, and
two transposes turn it with no padding.
"""

import triton
import triton.language as tl
from triton.language.extra.cann import extension

from tileport.ops._conv1d.rows import next_row, ring_position, rows_to_run, state_index


@triton.jit
def _join(older, newer):
    joined = tl.zeros((older.shape[0] + newer.shape[0],), older.dtype)
    joined = extension.insert_slice(joined, older, (0,), (older.shape[0],), (1,))
    return extension.insert_slice(joined, newer, (older.shape[0],), (newer.shape[0],), (1,))


@triton.jit
def _copy(tile, CUT: tl.constexpr = 16):
    """The tile, flat, in a buffer of its own. It is copied in two parts, because the compiler removes a whole copy."""
    flat = tl.reshape(tile, (tile.numel,))
    head = extension.extract_slice(flat, (0,), (CUT,), (1,))
    return _join(head, extension.extract_slice(flat, (CUT,), (tile.numel - CUT,), (1,)))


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
def _load(base, channel_stride, column_stride, first, dim,
          BLOCK: tl.constexpr, COUNT: tl.constexpr, LAYOUT: tl.constexpr):  # fmt: skip
    """A tile, flat and in time order."""
    pointers, mask = _addresses(base, channel_stride, column_stride, first, dim, BLOCK, COUNT, LAYOUT)
    tile = tl.load(pointers, mask)
    if LAYOUT == "borrowed":
        # Borrow 32 bytes' worth of channels for the last axis, so that neither transpose pads it. Without the copy,
        # the compiler merges the reshapes, pads the short axis after all, and transposes a buffer that it never loaded.
        LANES: tl.constexpr = 256 // tile.dtype.primitive_bitwidth
        tile = tl.trans(tl.reshape(tile, (BLOCK // LANES, LANES * COUNT)))
        tile = tl.trans(tl.reshape(_copy(tile), (LANES, COUNT * BLOCK // LANES)))
    elif LAYOUT == "plain":
        tile = tl.trans(tile)
    return tl.reshape(tile, (COUNT * BLOCK,))


@triton.jit
def _store(base, channel_stride, column_stride, first, dim, tile,
           BLOCK: tl.constexpr, COUNT: tl.constexpr, LAYOUT: tl.constexpr):  # fmt: skip
    """The inverse of `_load`."""
    pointers, mask = _addresses(base, channel_stride, column_stride, first, dim, BLOCK, COUNT, LAYOUT)
    if LAYOUT == "borrowed":
        LANES: tl.constexpr = 256 // tile.dtype.primitive_bitwidth
        tile = tl.trans(tl.reshape(tile, (COUNT * BLOCK // LANES, LANES)))
        # Not the cut of `_load`: where tokens replace the whole state the two copies meet, and equal ones lose a part.
        tile = tl.trans(tl.reshape(_copy(tile, 32), (LANES * COUNT, BLOCK // LANES)))
    elif LAYOUT == "plain":
        tile = tl.trans(tl.reshape(tile, (COUNT, BLOCK)))
    tl.store(pointers, tl.reshape(tile, pointers.shape), mask)


@triton.jit
def _rotate(tile, columns, BLOCK: tl.constexpr):
    """The tile with its first `columns` moved to the end. Offsets with `%` would be loaded one element at a time."""
    return extension.extract_slice(_join(tile, tile), (columns * BLOCK,), (tile.shape[0],), (1,))


@triton.jit
def _convolve(joined, taps, offset, BLOCK: tl.constexpr, TOKENS: tl.constexpr, WIDTH: tl.constexpr, SILU: tl.constexpr):
    """The output for the last TOKENS columns of `joined`."""
    SPAN: tl.constexpr = (WIDTH - 1 + TOKENS) * BLOCK
    recent = extension.extract_slice(joined, (joined.shape[0] - SPAN,), (SPAN,), (1,)).to(tl.float32)
    total = tl.broadcast_to(offset[None, :], (TOKENS, BLOCK))
    for tap in tl.static_range(WIDTH):
        window = extension.extract_slice(recent, (tap * BLOCK,), (TOKENS * BLOCK,), (1,))
        factor = extension.extract_slice(taps, (tap * BLOCK,), (BLOCK,), (1,))
        total += tl.reshape(window, (TOKENS, BLOCK)) * factor[None, :]
    if SILU:
        total = total / (1 + tl.exp(-total))
    return tl.reshape(total.to(joined.dtype), (TOKENS * BLOCK,))


# tileport: repeats=serial (the default; REPEATS chooses)
@triton.jit(do_not_specialize=["batch", "dim", "state_rows", "groups"])
def update_in_ub(
    x, state, weight, bias, positions, indices, out, counts,
    batch, dim, state_rows, groups,
    x_row, x_channel, x_token,
    state_row, state_channel, state_column,
    weight_channel, weight_tap, bias_channel, positions_row, indices_row,
    out_row, out_channel, out_token,
    TOKENS: tl.constexpr, LENGTH: tl.constexpr, WIDTH: tl.constexpr,
    SILU: tl.constexpr, REPEATS: tl.constexpr, BLOCK: tl.constexpr, SCAN: tl.constexpr,
    X_LAYOUT: tl.constexpr, STATE_LAYOUT: tl.constexpr, WEIGHT_LAYOUT: tl.constexpr, OUT_LAYOUT: tl.constexpr,
):  # fmt: skip
    # One program for each vector core. A share is a block of channels in one of `groups` sets of batch rows.
    for share in range(tl.program_id(0), tl.cdiv(dim, BLOCK) * groups, tl.num_programs(0)):
        first = tl.cast(share // groups * BLOCK, tl.int32)
        taps = _load(weight, weight_channel, weight_tap, first, dim, BLOCK, WIDTH, WEIGHT_LAYOUT).to(tl.float32)
        if bias is None:
            offset = tl.zeros((BLOCK,), tl.float32)
        else:
            offset = _load(bias, bias_channel, 0, first, dim, BLOCK, 1, "columns").to(tl.float32)

        for leader in range(share % groups, batch, groups):
            row = tl.cast(leader, tl.int32)
            index, valid = state_index(indices, indices_row, row, state_rows)
            count = 1
            if REPEATS != "unique":
                count = rows_to_run(indices, indices_row, batch, index, valid, row, counts, SCAN)
            if not valid:
                zeros = tl.zeros((TOKENS * BLOCK,), out.dtype.element_ty)
                blank = out + row.to(tl.int64) * out_row
                _store(blank, out_channel, out_token, first, dim, zeros, BLOCK, TOKENS, OUT_LAYOUT)
            elif count > 0:
                # The state stays in UB for all the rows that name it, so nothing that was stored is loaded again.
                cached = state + index * state_row
                old = _load(cached, state_channel, state_column, first, dim, BLOCK, LENGTH, STATE_LAYOUT)
                # A loop that carried a slice would lose its alignment, and then every element would be padded.
                new = _copy(old)
                for turn in range(count):
                    if REPEATS != "unique":  # noqa: SIM102 (only this one is decided at compile time)
                        if turn > 0:
                            row = next_row(indices, indices_row, batch, index, row)
                    history = new if REPEATS == "serial" else old
                    if positions is not None:
                        oldest = ring_position(positions, positions_row, row, LENGTH)
                        history = _rotate(history, oldest, BLOCK)
                    source = x + row.to(tl.int64) * x_row
                    joined = _join(history, _load(source, x_channel, x_token, first, dim, BLOCK, TOKENS, X_LAYOUT))
                    result = _convolve(joined, taps, offset, BLOCK, TOKENS, WIDTH, SILU)
                    target = out + row.to(tl.int64) * out_row
                    _store(target, out_channel, out_token, first, dim, result, BLOCK, TOKENS, OUT_LAYOUT)
                    new = extension.extract_slice(joined, (TOKENS * BLOCK,), (LENGTH * BLOCK,), (1,))
                    if positions is not None:
                        new = _rotate(new, LENGTH - (oldest + TOKENS) % LENGTH, BLOCK)
                    if REPEATS != "unique":
                        new = _copy(new)
                _store(cached, state_channel, state_column, first, dim, new, BLOCK, LENGTH, STATE_LAYOUT)
