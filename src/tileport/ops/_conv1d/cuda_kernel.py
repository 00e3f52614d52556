"""The CUDA kernel for a short state and a few tokens, all of which it holds in registers."""

import triton
import triton.language as tl

from tileport.ops._conv1d.columns import load_columns, store_columns
from tileport.ops._conv1d.rows import next_row, ring_position, rows_to_run, state_index


@triton.jit
def _multiple(stride, ALIGN: tl.constexpr):
    """A stride that ALIGN divides, in 64 bits and in a form that shows it. Triton itself only notes multiples of 16."""
    return tl.cast(stride // ALIGN, tl.int64) * ALIGN


@triton.jit
def _rotate(columns, count):
    """The columns with the first `count` moved to the end. Registers cannot be indexed, so it goes bit by bit."""
    for bit in tl.static_range(len(columns)):
        if 2**bit < len(columns):
            moved = ()
            for i in tl.static_range(len(columns)):
                moved += (tl.where((count & 2**bit) != 0, columns[(i + 2**bit) % len(columns)], columns[i]),)
            columns = moved
    return columns


@triton.jit
def _convolve(history, tokens, taps, offset, valid, SILU: tl.constexpr):
    """The output columns, and the new history."""
    joined = history + tokens
    outputs = ()
    for token in tl.static_range(len(tokens)):
        total = offset
        for tap in tl.static_range(len(taps)):
            total += taps[tap].to(tl.float32) * joined[len(history) + token + tap + 1 - len(taps)].to(tl.float32)
        if SILU:
            total = total / (1 + tl.exp(-total))
        outputs += (tl.where(valid, total, 0.0).to(tokens[0].dtype),)
    newest = ()
    for column in tl.static_range(len(history)):
        newest += (joined[len(tokens) + column],)
    return outputs, newest


@triton.jit(do_not_specialize=["state_rows"])
def update_in_registers(
    x, state, weight, bias, positions, indices, out, counts,
    batch, state_rows,
    x_row, x_channel, x_token,
    state_row, state_channel, state_column,
    weight_channel, weight_tap, bias_channel, positions_row, indices_row,
    out_row, out_channel, out_token,
    DIM: tl.constexpr, TOKENS: tl.constexpr, LENGTH: tl.constexpr, WIDTH: tl.constexpr,
    SILU: tl.constexpr, REPEATS: tl.constexpr, SCAN: tl.constexpr, PDL: tl.constexpr,
    BLOCK: tl.constexpr, RUN: tl.constexpr, ALIGN: tl.constexpr,
    X_PACKED: tl.constexpr, STATE_PACKED: tl.constexpr, WEIGHT_PACKED: tl.constexpr, OUT_PACKED: tl.constexpr,
):  # fmt: skip
    if PDL:
        # The launch overlaps the end of the previous kernel, whose writes are not visible before this wait.
        tl.extra.cuda.gdc_wait()
        tl.extra.cuda.gdc_launch_dependents()
    BLOCKS: tl.constexpr = (DIM + BLOCK - 1) // BLOCK
    row = tl.program_id(0) // BLOCKS
    starts = (tl.program_id(0) % BLOCKS).to(tl.int64) * BLOCK + RUN * tl.arange(0, BLOCK // RUN)[:, None]
    inside = starts < DIM
    x_strides = (x_channel, _multiple(x_token, ALIGN))
    state_strides = (state_channel, _multiple(state_column, ALIGN))
    weight_strides = (weight_channel, _multiple(weight_tap, ALIGN))
    out_strides = (out_channel, _multiple(out_token, ALIGN))

    index, valid = state_index(indices, indices_row, row, state_rows)
    state += index * _multiple(state_row, ALIGN)
    count = 1
    if REPEATS != "unique":
        count = rows_to_run(indices, indices_row, batch, index, valid, row, counts, SCAN)
    # Each turn loads everything afresh. To carry it over would cost registers, and a second turn is rare.
    for turn in tl.range(count, disable_licm=True):
        if REPEATS != "unique" and turn > 0:
            row = next_row(indices, indices_row, batch, index, row)
            tl.debug_barrier()
        tokens = load_columns(x + row * _multiple(x_row, ALIGN), x_strides, starts, inside, RUN, TOKENS, X_PACKED)
        taps = load_columns(weight, weight_strides, starts, inside, RUN, WIDTH, WEIGHT_PACKED)
        if bias is None:
            offset = tl.zeros((BLOCK // RUN, RUN), tl.float32)
        else:
            offset = load_columns(bias, (bias_channel, 0), starts, inside, RUN, 1, False)[0].to(tl.float32)
        history = load_columns(state, state_strides, starts, inside & valid, RUN, LENGTH, STATE_PACKED)
        if positions is not None:
            oldest = ring_position(positions, positions_row, row, LENGTH)
            history = _rotate(history, oldest)
        outputs, history = _convolve(history, tokens, taps, offset, valid, SILU)
        if positions is not None:
            history = _rotate(history, (LENGTH - (oldest + TOKENS) % LENGTH) % LENGTH)
        store_columns(out + row * _multiple(out_row, ALIGN), out_strides, starts, inside, outputs, OUT_PACKED)
        # The thread that overwrites an element need not be the one that read it.
        tl.debug_barrier()
        writes = valid & (turn == count - 1) if REPEATS == "last" else valid
        store_columns(state, state_strides, starts, inside & writes, history, STATE_PACKED)
