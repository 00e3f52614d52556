"""The CUDA kernel of all three interfaces. It holds a short history and TOKENS tokens in registers.

A longer run has its length in `tokens`, which is otherwise None, and passes through TOKENS at a time. The HISTORY
columns are part of the LENGTH that are loaded: where a state is packed it is faster to move all of it.
"""

import triton
import triton.language as tl

from tileport.ops._conv1d.columns import cast, load_columns, overwrite, rotate, store_columns
from tileport.ops._conv1d.rows import next_row, ring_position, rows_to_run, state_index
from tileport.ops._conv1d.sequences import find_parents, history_start, packed_tokens, parent_of, store_parents


@triton.jit
def _multiple(stride, ALIGN: tl.constexpr):
    """A stride that ALIGN divides, in 64 bits and in a form that shows it. Triton itself only notes multiples of 16."""
    return tl.cast(stride // ALIGN, tl.int64) * ALIGN


@triton.jit
def _load_filter(filters, channels, inside, RUN: tl.constexpr, WIDTH: tl.constexpr, PACKED: tl.constexpr):
    weight, strides, bias, bias_channel = filters
    taps = load_columns(weight, strides, channels, inside, RUN, WIDTH, PACKED)
    if bias is None:
        offset = tl.zeros(taps[0].shape, tl.float32)
    else:
        offset = load_columns(bias, (bias_channel, 0), channels, inside, RUN, 1, False)[0]
    return taps, offset


@triton.jit
def _ancestors(parents, token, history, source, strides, channels, mask):
    """The columns that lead to a token of a tree, oldest first. They were loaded before, so the cache has them."""
    columns = ()
    for back in tl.static_range(len(history)):
        token = parent_of(parents, token)
        pointer = source + token * strides[1]
        column = load_columns(pointer, strides, channels, mask & (token >= 0), history[0].shape[1], 1, False)[0]
        column = column.to(history[0].dtype)
        for age in tl.static_range(back + 1):
            column = tl.where(token == -1 - age, history[len(history) - 1 - age], column)
        columns = (column,) + columns  # noqa: RUF005 (Triton cannot unpack)
    return columns


@triton.jit
def _convolve(window, taps, offset, SILU: tl.constexpr, ROUNDED: tl.constexpr, NEWEST_FIRST: tl.constexpr):
    """To give an engine's very bits, each product is ROUNDED to its factors' dtype, and they are added in its order."""
    total = offset.to(tl.float32)
    for i in tl.static_range(len(taps)):
        tap = taps[len(taps) - 1 - i if NEWEST_FIRST else i]
        total += window[len(taps) - 1 - i if NEWEST_FIRST else i] * (tap if ROUNDED else tap.to(tl.float32))
    if SILU:
        total = total / (1 + tl.exp(-total))
    return total


@triton.jit(do_not_specialize=["state_rows", "tokens", "x_rows", "spare_columns", "slot_count"])
def update_in_registers(
    x, state, weight, bias, positions, indices, out, counts,
    accepted, starts, windows, slots, children, siblings, parents,
    batch, state_rows, tokens, x_rows, spare_columns, slot_count,
    x_row, x_channel, x_token,
    state_row, state_channel, state_column: tl.constexpr,
    weight_channel, weight_tap, bias_channel, positions_row, indices_row,
    out_row, out_channel, out_token,
    accepted_row, starts_row, slots_row, windows_row, windows_token, windows_channel, windows_column: tl.constexpr,
    children_row, children_token, siblings_row, siblings_token, parents_row, parents_token,
    DIM: tl.constexpr, TOKENS: tl.constexpr, LENGTH: tl.constexpr, HISTORY: tl.constexpr, WIDTH: tl.constexpr,
    SILU: tl.constexpr, REPEATS: tl.constexpr, SCAN: tl.constexpr, PDL: tl.constexpr, PRELOAD: tl.constexpr,
    NULL: tl.constexpr, ZEROES: tl.constexpr, ROUNDED: tl.constexpr, NODES: tl.constexpr, ONE_WINDOW: tl.constexpr,
    BLOCK: tl.constexpr, RUN: tl.constexpr, ALIGN: tl.constexpr,
    X_PACKED: tl.constexpr, STATE_PACKED: tl.constexpr, WEIGHT_PACKED: tl.constexpr, OUT_PACKED: tl.constexpr,
    WINDOWS_PACKED: tl.constexpr,
):  # fmt: skip
    BLOCKS: tl.constexpr = (DIM + BLOCK - 1) // BLOCK
    DTYPE: tl.constexpr = x.dtype.element_ty if x.dtype.element_ty == state.dtype.element_ty else tl.float32
    row = tl.program_id(0) // BLOCKS
    channels = (tl.program_id(0) % BLOCKS).to(tl.int64) * BLOCK + RUN * tl.arange(0, BLOCK // RUN)[:, None]
    inside = channels < DIM
    x_strides = (x_channel, _multiple(x_token, ALIGN))
    state_strides = (state_channel, tl.cast(state_column, tl.int64))
    weight_strides = (weight_channel, _multiple(weight_tap, ALIGN))
    out_strides = (out_channel, _multiple(out_token, ALIGN))
    filters = (weight, weight_strides, bias, bias_channel)
    if PRELOAD:
        taps, offset = _load_filter(filters, channels, inside, RUN, WIDTH, WEIGHT_PACKED)
    if PDL:
        # The launch overlaps the end of the previous kernel, whose writes are not visible before this wait.
        tl.extra.cuda.gdc_wait()
        tl.extra.cuda.gdc_launch_dependents()

    # These loads do not depend on one another, so they share one trip to memory.
    index, valid = state_index(indices, indices_row, row, state_rows)
    longest = TOKENS if tokens is None else tokens
    length = longest
    if starts is not None:
        first, length = packed_tokens(starts, starts_row, row, longest, x_rows)
        valid &= length > 0
    skipped = 0
    if accepted is not None:
        skipped, fits = history_start(accepted, accepted_row, row, spare_columns)
        valid &= fits
    if NULL is not None:
        valid &= index != NULL
    if windows is not None:
        slot, saves = state_index(slots, slots_row, row, slot_count)
        windows += slot * _multiple(windows_row, ALIGN)
        windows_strides = (windows_channel, tl.cast(windows_column, tl.int64))
    state += index * _multiple(state_row, ALIGN)
    count = 1
    if REPEATS != "unique":
        count = rows_to_run(indices, indices_row, batch, index, valid, row, counts, SCAN)

    # Each turn loads everything afresh. To carry it over would cost registers, and a second turn is rare.
    for turn in tl.range(count, disable_licm=True):
        if REPEATS != "unique" and turn > 0:
            row = next_row(indices, indices_row, batch, index, row)
            tl.debug_barrier()
        source = x + (row if starts is None else first) * _multiple(x_row, ALIGN)
        target = out + (row if starts is None else first) * _multiple(out_row, ALIGN)
        chunk = load_columns(source, x_strides, channels, inside, RUN, TOKENS, X_PACKED, length)
        if not PRELOAD:
            taps, offset = _load_filter(filters, channels, inside, RUN, WIDTH, WEIGHT_PACKED)
        cached = state if STATE_PACKED else state + skipped * state_strides[1]
        old = cast(load_columns(cached, state_strides, channels, inside & valid, RUN, LENGTH, STATE_PACKED), DTYPE)
        if positions is not None:
            oldest = ring_position(positions, positions_row, row, LENGTH)
            history = rotate(old, oldest)
        elif STATE_PACKED and accepted is not None:
            history = rotate(old, skipped)[:HISTORY]
        else:
            history = old[:HISTORY]
        if children is not None:
            prefix = history
            tree = find_parents(children, children_row, children_token, siblings, siblings_row, siblings_token,
                                row, longest, NODES)  # fmt: skip
            if valid & (tl.program_id(0) % BLOCKS == 0):
                store_parents(parents, parents_row, parents_token, row, longest, tree)
        writes = valid & (turn == count - 1) if REPEATS == "last" else valid

        for start in range(0, TOKENS if tokens is None else length, TOKENS):
            left = length - start
            joined = history + cast(chunk, DTYPE)
            if tokens is not None:  # the next chunk is on its way while this one is computed
                following = source + (start + TOKENS) * x_strides[1]
                chunk = load_columns(following, x_strides, channels, inside, RUN, TOKENS, False, left - TOKENS)
            # The thread that overwrites an element, of the state or of x, need not be the one that read it.
            tl.debug_barrier()

            if ONE_WINDOW:
                saved, mask = windows + start * windows_strides[1], inside & (valid & saves)
                store_columns(saved, windows_strides, channels, mask, joined[1:], WINDOWS_PACKED, HISTORY - 1 + left)

            outputs = ()
            for token in tl.static_range(TOKENS):
                window = joined[HISTORY + token + 1 - WIDTH : HISTORY + token + 1]
                if children is not None:
                    lineage = _ancestors(tree, start + token, prefix, source, x_strides, channels, inside)
                    window = lineage + window[WIDTH - 1 :]
                total = _convolve(window, taps, offset, SILU, ROUNDED, children is not None)
                outputs += ((tl.where(valid, total, 0.0) if ZEROES else total).to(out.dtype.element_ty),)
                if windows is not None and not ONE_WINDOW:
                    saved = windows + (start + token) * _multiple(windows_token, ALIGN)
                    mask = inside & (valid & saves & (token < left))
                    store_columns(saved, windows_strides, channels, mask, window[1:], WINDOWS_PACKED)
            mask = inside if ZEROES else inside & valid
            store_columns(target + start * out_strides[1], out_strides, channels, mask, outputs, OUT_PACKED, left)

            # The state goes last, when its loads have surely arrived. A store that overtook one cost up to 50%.
            # The first `fresh` columns of `new` go to the state at `column`.
            if accepted is not None:
                new, column, fresh = joined[1:], start, HISTORY - 1 + left
            elif tokens is not None:
                new, column, fresh = joined[HISTORY:], HISTORY - tokens + start, left
            else:
                # A packed sequence that is short by n leaves the last n columns as they are. So does vLLM's kernel.
                new, column, fresh = joined[TOKENS:], 0, HISTORY - TOKENS + left
                if starts is not None and TOKENS < HISTORY:
                    new = rotate(history, left)[: HISTORY - TOKENS] + joined[HISTORY:]
                if positions is not None:
                    new = rotate(new, (LENGTH - (oldest + TOKENS) % LENGTH) % LENGTH)
            if STATE_PACKED:
                store_columns(state, state_strides, channels, inside & writes, overwrite(old, new, fresh), True)
            elif column > -TOKENS:
                base = state + column * state_strides[1]
                store_columns(base, state_strides, channels, inside & writes, new, False, fresh, -column)
            history = joined[TOKENS:]
