"""Device code for what serving engines add: packed batches, speculative tokens and their trees. For CUDA and Ascend."""

import triton
import triton.language as tl


@triton.jit
def _entry(vector, stride, position):
    return tl.load(vector + tl.cast(position, tl.int64) * stride).to(tl.int64)


@triton.jit
def packed_tokens(starts, stride, row, longest, x_rows):
    """Where a sequence starts in x, and how many tokens it has: none if it is too long, or not inside x."""
    first, end = _entry(starts, stride, row), _entry(starts, stride, row + 1)
    fits = (first >= 0) & (first <= end) & (end <= x_rows) & (end - first <= longest)
    return first, tl.where(fits, end - first, 0).to(tl.int32)


@triton.jit
def history_start(accepted, stride, row, spare_columns):
    """The column of the state at which the history starts, and whether it is all inside the state."""
    column = _entry(accepted, stride, row) - 1
    return column.to(tl.int32), (column >= 0) & (column <= spare_columns)


@triton.jit
def _pick(vector, lane):
    return tl.sum(tl.where(tl.arange(0, vector.shape[0]) == lane, vector, 0))


@triton.jit
def find_parents(children, children_row, children_token, siblings, siblings_row, siblings_token,
                 row, tokens, NODES: tl.constexpr):  # fmt: skip
    """Each token's parent, from its tree's first children and next siblings. Both come after their token."""
    children += row.to(tl.int64) * children_row
    siblings += row.to(tl.int64) * siblings_row
    nodes = tl.arange(0, NODES)
    parents = tl.zeros((NODES,), tl.int32)
    for node in range(tokens):
        token = tl.cast(node, tl.int32)
        parents = tl.where(nodes == _entry(children, children_token, token).to(tl.int32), token, parents)
        sibling = _entry(siblings, siblings_token, token).to(tl.int32)
        parents = tl.where(nodes == sibling, _pick(parents, token), parents)
    return parents


@triton.jit
def store_parents(target, row_stride, token_stride, row, tokens, parents):
    nodes = tl.arange(0, parents.shape[0])
    tl.store(target + row.to(tl.int64) * row_stride + nodes.to(tl.int64) * token_stride, parents, nodes < tokens)


@triton.jit
def parent_of(parents, token):
    """Before the root, which is token 0, come the columns of the history: -1 is the newest."""
    return tl.where(token > 0, _pick(parents, token), token - 1)
