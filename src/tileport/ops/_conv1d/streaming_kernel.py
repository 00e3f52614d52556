"""The kernel for a state or a run of tokens that is too long to hold on the chip. It compiles for CUDA and for Ascend.

It computes all the output first, and then moves the state through memory, COLUMNS at a time. Its helpers take a tensor
as (1, BLOCK) pointers to its first column, and the stride to the next.
"""

import triton
import triton.language as tl

from tileport.ops._conv1d.rows import next_row, ring_position, rows_to_run, state_index


@triton.jit
def _channels(base, stride, first, BLOCK: tl.constexpr):
    return base + first.to(tl.int64) * stride + tl.arange(0, BLOCK)[None, :].to(tl.int64) * stride


@triton.jit
def _columns(pointers, stride, start, COLUMNS: tl.constexpr):
    return pointers + tl.cast(start, tl.int64) * stride + tl.arange(0, COLUMNS)[:, None].to(tl.int64) * stride


@triton.jit
def _load_column(pointers, stride, column, inside):
    return tl.load(_columns(pointers, stride, column, 1), inside).to(tl.float32)


@triton.jit
def _copy(target, target_stride, to, source, source_stride, start, count, inside, COLUMNS: tl.constexpr):
    """Copy `count` columns from `start` to `to`. Within one tensor, `to` must be the lower."""
    for done in range(0, count, COLUMNS):
        mask = (tl.arange(0, COLUMNS)[:, None] < count - done) & inside
        tile = tl.load(_columns(source, source_stride, start + done, COLUMNS), mask)
        # This orders the stores after all earlier reads of the state, those of the convolution too.
        tl.debug_barrier()
        tl.store(_columns(target, target_stride, to + done, COLUMNS), tile, mask)


@triton.jit
def _activate(total, SILU: tl.constexpr):
    if SILU:
        total = total / (1 + tl.exp(-total))
    return total


# tileport: repeats=serial (the default; REPEATS chooses)
@triton.jit(do_not_specialize=["batch", "tokens", "length", "state_rows"])
def update_by_streaming(
    x, state, weight, bias, positions, indices, out, counts,
    batch, dim, tokens, length, state_rows,
    x_row, x_channel, x_token,
    state_row, state_channel, state_column,
    weight_channel, weight_tap, bias_channel, positions_row, indices_row,
    out_row, out_channel, out_token,
    WIDTH: tl.constexpr, SILU: tl.constexpr, REPEATS: tl.constexpr, SCAN: tl.constexpr,
    BLOCK: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    blocks = (dim + BLOCK - 1) // BLOCK
    for share in range(tl.program_id(0), batch * blocks, tl.num_programs(0)):
        row = tl.cast(share // blocks, tl.int32)
        first = tl.cast(share % blocks, tl.int32) * BLOCK
        inside = tl.arange(0, BLOCK)[None, :] < dim - first
        index, valid = state_index(indices, indices_row, row, state_rows)
        cached = _channels(state + index * state_row, state_channel, first, BLOCK)
        taps = _channels(weight, weight_channel, first, BLOCK)
        if bias is None:
            offset = tl.zeros((1, BLOCK), tl.float32)
        else:
            offset = _load_column(_channels(bias, bias_channel, first, BLOCK), 0, 0, inside)
        count = 1
        if REPEATS != "unique":
            count = rows_to_run(indices, indices_row, batch, index, valid, row, counts, SCAN)

        for turn in range(count):
            if REPEATS != "unique":  # noqa: SIM102 (only this one is decided at compile time)
                if turn > 0:
                    row = next_row(indices, indices_row, batch, index, row)
                    tl.debug_barrier()
            source = _channels(x + row.to(tl.int64) * x_row, x_channel, first, BLOCK)
            target = _channels(out + row.to(tl.int64) * out_row, out_channel, first, BLOCK)
            oldest = 0
            if positions is not None:
                oldest = ring_position(positions, positions_row, row, length)

            # The first few windows reach back into the state.
            head = tl.where(valid, tl.minimum(tokens, WIDTH - 1), 0)
            for token in range(head):
                total = offset
                for tap in tl.static_range(WIDTH):
                    at = token + tap - (WIDTH - 1)
                    if at < 0:
                        value = _load_column(cached, state_column, (oldest + length + at) % length, inside)
                    else:
                        value = _load_column(source, x_token, at, inside)
                    total += value * _load_column(taps, weight_tap, tap, inside)
                tl.store(_columns(target, out_token, token, 1), _activate(total, SILU), inside)
            for start in range(head, tokens, COLUMNS):
                mask = (tl.arange(0, COLUMNS)[:, None] < tokens - start) & inside
                totals = tl.zeros((COLUMNS, BLOCK), tl.float32)
                if valid:
                    totals += offset
                    for tap in tl.static_range(WIDTH):
                        window = tl.load(_columns(source, x_token, start + tap - (WIDTH - 1), COLUMNS), mask)
                        totals += window.to(tl.float32) * _load_column(taps, weight_tap, tap, inside)
                tl.store(_columns(target, out_token, start, COLUMNS), _activate(totals, SILU), mask)

            writes = valid & (turn == count - 1) if REPEATS == "last" else valid
            if writes:
                kept = tl.minimum(tokens, length)
                if positions is None:
                    to = length - kept
                    _copy(cached, state_column, 0, cached, state_column, kept, to, inside, COLUMNS)
                else:
                    to = (oldest + tokens - kept) % length
                    wrapped = tl.maximum(to + kept - length, 0)
                    _copy(cached, state_column, 0, source, x_token, tokens - wrapped, wrapped, inside, COLUMNS)
                unwrapped = tl.minimum(kept, length - to)
                _copy(cached, state_column, to, source, x_token, tokens - kept, unwrapped, inside, COLUMNS)
