"""The Ascend kernels. They join state and tokens in UB, the on-chip buffer, and slice the rest from there.

Each has one program for each vector core. A share is a block of channels in one of `groups` sets of batch rows.
"""

import triton
import triton.language as tl
from triton.language.extra.cann import extension

from tileport.ops._conv1d.ascend_tiles import convolve, copy, join, load_bias, load_tile, rotate, store_tile
from tileport.ops._conv1d.rows import next_row, ring_position, rows_to_run, state_index
from tileport.ops._conv1d.sequences import find_parents, history_start, packed_tokens, parent_of, store_parents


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
    for share in range(tl.program_id(0), tl.cdiv(dim, BLOCK) * groups, tl.num_programs(0)):
        first = tl.cast(share // groups * BLOCK, tl.int32)
        taps = load_tile(weight, weight_channel, weight_tap, first, dim, BLOCK, WIDTH, WEIGHT_LAYOUT).to(tl.float32)
        offset = load_bias(bias, bias_channel, first, dim, BLOCK)

        for leader in range(share % groups, batch, groups):
            row = tl.cast(leader, tl.int32)
            index, valid = state_index(indices, indices_row, row, state_rows)
            count = 1
            if REPEATS != "unique":
                count = rows_to_run(indices, indices_row, batch, index, valid, row, counts, SCAN)
            if not valid:
                zeros = tl.zeros((TOKENS * BLOCK,), out.dtype.element_ty)
                blank = out + row.to(tl.int64) * out_row
                store_tile(blank, out_channel, out_token, first, dim, zeros, BLOCK, TOKENS, OUT_LAYOUT)
            elif count > 0:
                # The state stays in UB for all the rows that name it, so nothing that was stored is loaded again.
                cached = state + index * state_row
                old = load_tile(cached, state_channel, state_column, first, dim, BLOCK, LENGTH, STATE_LAYOUT)
                # A loop that carried a slice would lose its alignment, and then every element would be padded.
                new = copy(old)
                for turn in range(count):
                    if REPEATS != "unique":  # noqa: SIM102 (only this one is decided at compile time)
                        if turn > 0:
                            row = next_row(indices, indices_row, batch, index, row)
                    history = new if REPEATS == "serial" else old
                    if positions is not None:
                        oldest = ring_position(positions, positions_row, row, LENGTH)
                        history = rotate(history, oldest, BLOCK)
                    source = x + row.to(tl.int64) * x_row
                    joined = join(history, load_tile(source, x_channel, x_token, first, dim, BLOCK, TOKENS, X_LAYOUT))
                    result = convolve(joined, taps, offset, joined.dtype, BLOCK, TOKENS, WIDTH, SILU)
                    target = out + row.to(tl.int64) * out_row
                    store_tile(target, out_channel, out_token, first, dim, result, BLOCK, TOKENS, OUT_LAYOUT)
                    new = extension.extract_slice(joined, (TOKENS * BLOCK,), (LENGTH * BLOCK,), (1,))
                    if positions is not None:
                        new = rotate(new, LENGTH - (oldest + TOKENS) % LENGTH, BLOCK)
                    if REPEATS != "unique":
                        new = copy(new)
                store_tile(cached, state_channel, state_column, first, dim, new, BLOCK, LENGTH, STATE_LAYOUT)


@triton.jit
def _shift(history, token):
    """The history with one more token in it, and without its oldest."""
    return copy(extension.extract_slice(join(history, token), (token.shape[0],), (history.shape[0],), (1,)))


@triton.jit
def _with_gap(new, old, kept, gap, BLOCK: tl.constexpr):
    """What vLLM leaves for a packed sequence that is `gap` tokens short: all but `kept` columns stand early."""
    COLUMNS: tl.constexpr = new.shape[0] // BLOCK
    both, merged = join(new, old), copy(old)
    # To insert at a run-time offset would lose the alignment, and then every element would be padded.
    for column in range(COLUMNS):
        to = tl.cast(column, tl.int32)
        source = tl.where(to < kept, to, tl.where(to + gap < COLUMNS, to + gap, to + COLUMNS))
        merged = _shift(merged, extension.extract_slice(both, (source * BLOCK,), (BLOCK,), (1,)))
    return merged


# tileport: repeats=unique
@triton.jit(
    do_not_specialize=["batch", "dim", "tokens", "state_rows", "x_rows", "spare_columns", "slot_count", "groups"]
)
def update_by_token(
    x, state, weight, bias, positions, indices, out, counts,
    accepted, starts, windows, slots, children, siblings, parents,
    batch, dim, tokens, state_rows, x_rows, spare_columns, slot_count, groups,
    x_row, x_channel, x_token, state_row, state_channel, state_column,
    weight_channel, weight_tap, bias_channel, indices_row, out_row, out_channel, out_token,
    accepted_row, starts_row, slots_row, windows_row, windows_token, windows_channel, windows_column,
    children_row, children_token, siblings_row, siblings_token, parents_row, parents_token,
    HISTORY: tl.constexpr, WIDTH: tl.constexpr, SILU: tl.constexpr, NULL: tl.constexpr, ZEROES: tl.constexpr,
    NODES: tl.constexpr, BLOCK: tl.constexpr, X_LAYOUT: tl.constexpr, STATE_LAYOUT: tl.constexpr,
    WEIGHT_LAYOUT: tl.constexpr, OUT_LAYOUT: tl.constexpr, WINDOWS_LAYOUT: tl.constexpr,
):  # fmt: skip
    """For the engines, whose sequences differ in length. Only the history and one token are in UB at a time."""
    DTYPE: tl.constexpr = x.dtype.element_ty if x.dtype.element_ty == state.dtype.element_ty else tl.float32
    for share in range(tl.program_id(0), tl.cdiv(dim, BLOCK) * groups, tl.num_programs(0)):
        first = tl.cast(share // groups * BLOCK, tl.int32)
        taps = load_tile(weight, weight_channel, weight_tap, first, dim, BLOCK, WIDTH, WEIGHT_LAYOUT)
        offset = load_bias(bias, bias_channel, first, dim, BLOCK)

        for sequence in range(share % groups, batch, groups):
            row = tl.cast(sequence, tl.int32)
            index, valid = state_index(indices, indices_row, row, state_rows)
            origin, length, skipped = row.to(tl.int64), tokens, 0
            if starts is not None:
                origin, length = packed_tokens(starts, starts_row, row, tokens, x_rows)
                valid &= length > 0
            if accepted is not None:
                skipped, fits = history_start(accepted, accepted_row, row, spare_columns)
                valid &= fits
            if NULL is not None:
                valid &= index != NULL
            if valid:
                cached = state + index * state_row
                recent = cached + tl.cast(skipped, tl.int64) * state_column
                old = load_tile(recent, state_channel, state_column, first, dim, BLOCK, HISTORY, STATE_LAYOUT).to(DTYPE)
                if windows is not None:
                    slot, saves = state_index(slots, slots_row, row, slot_count)
                if children is not None:
                    tree = find_parents(children, children_row, children_token, siblings, siblings_row, siblings_token,
                                        row, tokens, NODES)  # fmt: skip
                    if first == 0:
                        store_parents(parents, parents_row, parents_token, row, tokens, tree)
                history = copy(old)
                for step in range(length):
                    token = tl.cast(step, tl.int32)
                    source = x + (origin * x_row + token.to(tl.int64) * x_token)
                    newest = load_tile(source, x_channel, 0, first, dim, BLOCK, 1, X_LAYOUT).to(DTYPE)
                    lineage = history
                    if children is not None:
                        lineage = copy(old)
                        for age in range(HISTORY):  # the oldest ancestor comes first
                            ancestor = token
                            for _ in range(age, HISTORY):
                                ancestor = parent_of(tree, ancestor)
                            if ancestor >= 0:
                                earlier = x + (origin * x_row + ancestor.to(tl.int64) * x_token)
                                column = load_tile(earlier, x_channel, 0, first, dim, BLOCK, 1, X_LAYOUT)
                                lineage = _shift(lineage, column.to(DTYPE))
                    result = convolve(join(lineage, newest), taps, offset, out.dtype.element_ty, BLOCK, 1, WIDTH, SILU,
                                      True, children is not None)  # fmt: skip
                    target = out + (origin * out_row + token.to(tl.int64) * out_token)
                    store_tile(target, out_channel, 0, first, dim, result, BLOCK, 1, OUT_LAYOUT)
                    history = _shift(history, newest)
                    if windows is not None:  # noqa: SIM102 (only this one is decided at compile time)
                        if saves:
                            window = history if children is None else _shift(lineage, newest)
                            saved = windows + (slot * windows_row + token.to(tl.int64) * windows_token)
                            store_tile(saved, windows_channel, windows_column, first, dim, window, BLOCK, HISTORY,
                                       WINDOWS_LAYOUT)  # fmt: skip
                    if accepted is not None:  # noqa: SIM102
                        # The state keeps every token, so it is these histories side by side.
                        if (token % HISTORY == 0) | (token == length - 1):
                            kept = cached + token.to(tl.int64) * state_column
                            store_tile(
                                kept, state_channel, state_column, first, dim, history, BLOCK, HISTORY, STATE_LAYOUT
                            )
                if accepted is None:
                    if starts is not None:
                        history = _with_gap(history, old, HISTORY - tokens, tokens - length, BLOCK)
                    store_tile(cached, state_channel, state_column, first, dim, history, BLOCK, HISTORY, STATE_LAYOUT)
            elif ZEROES:
                for step in range(length):
                    blank = out + (origin * out_row + tl.cast(step, tl.int64) * out_token)
                    store_tile(blank, out_channel, 0, first, dim, tl.zeros((BLOCK,), out.dtype.element_ty), BLOCK, 1,
                               OUT_LAYOUT)  # fmt: skip
