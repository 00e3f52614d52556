"""Device code that says where each batch row's state is, and orders rows that share one. For CUDA and for Ascend.

The first batch row that names a state row runs all the rows that name it, in order, and the others do nothing. A state
row thus belongs to one program, and the result does not depend on the order in which programs run.
"""

import triton
import triton.language as tl

_SEARCH = tl.constexpr(128)  # small, because the rare path that searches must not cost the common one registers


@triton.jit
def state_index(indices, stride, row, state_rows):
    """The state row that a batch row names, and whether there is such a row."""
    if indices is None:
        index = tl.cast(row, tl.int64)
    else:
        index = tl.load(indices + tl.cast(row, tl.int64) * stride).to(tl.int64)
    return index, (index >= 0) & (index < state_rows)


@triton.jit
def _names(indices, stride, batch, index, start, SCAN: tl.constexpr):
    """Which of SCAN batch rows from `start` name `index`, which is not negative."""
    rows = start + tl.arange(0, SCAN)
    found = tl.load(indices + rows.to(tl.int64) * stride, rows < batch, other=-1)
    return found == index.to(found.dtype)


@triton.jit
def next_row(indices, stride, batch, index, after):
    """The first batch row past `after` that names `index`. It is within the batch even if there is none."""
    start = after + 1
    step = _SEARCH
    while (step == _SEARCH) & (start < batch):
        found = _names(indices, stride, batch, index, start, _SEARCH)
        step = tl.min(tl.where(found, tl.arange(0, _SEARCH), _SEARCH))
        start += step
    return tl.minimum(start, batch - 1)


@triton.jit
def rows_to_run(indices, stride, batch, index, valid, row, counts, SCAN: tl.constexpr):
    """How many batch rows the program of `row` runs: all that name `index` if it is the first of them, or else none."""
    if counts is None:
        # The first block is outside the loop, so that it loads beside `index` and not after it.
        hits = _names(indices, stride, batch, index, 0, SCAN).to(tl.int32)
        for start in range(SCAN, batch, SCAN):
            hits += _names(indices, stride, batch, index, start, SCAN).to(tl.int32)
        count = tl.where(valid, tl.sum(hits), 1)
    else:
        count = tl.load(counts + index, valid, other=1)
    if count > 1:
        count = tl.where(next_row(indices, stride, batch, index, -1) == row, count, 0)
    return count


@triton.jit
def count_indices(indices, stride, batch, counts, state_rows, BLOCK: tl.constexpr):
    """Add to `counts` how often each state row is named. In a large batch this is cheaper than a scan per program."""
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    index = tl.load(indices + rows.to(tl.int64) * stride, rows < batch, other=-1)
    tl.atomic_add(counts + index, 1, (index >= 0) & (index < state_rows), sem="relaxed")


@triton.jit
def ring_position(positions, stride, row, length):
    """The column of a circular state that a batch row writes first."""
    # `%` keeps the sign of a negative count, which would point before the state.
    remainder = (tl.load(positions + tl.cast(row, tl.int64) * stride) % length).to(tl.int32)
    return tl.where(remainder < 0, remainder + length, remainder)
