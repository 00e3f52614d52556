# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

import triton
import triton.language as tl


@triton.jit
def prefill_attention_kernel(
    q_ptr,
    k_ptr,
    v_ptr,
    out_ptr,
    cu_seqlens_ptr,
    scale,
    token_stride,
    head_stride,
    HEAD_DIM: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    """Causal attention over sequences of different lengths, packed end to end."""
    block, head, seq = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    start = tl.load(cu_seqlens_ptr + seq)
    length = tl.load(cu_seqlens_ptr + seq + 1) - start
    if block * BLOCK_M >= length:
        return

    base = start * token_stride + head * head_stride
    rows = block * BLOCK_M + tl.arange(0, BLOCK_M)
    dims = tl.arange(0, HEAD_DIM)
    row_offsets = base + rows[:, None] * token_stride + dims[None, :]
    q = tl.load(q_ptr + row_offsets, mask=rows[:, None] < length, other=0.0)

    # An online softmax: the running maximum, the running sum, and the weighted values.
    top = tl.full([BLOCK_M], -float("inf"), tl.float32)
    total = tl.zeros([BLOCK_M], tl.float32)
    acc = tl.zeros([BLOCK_M, HEAD_DIM], tl.float32)
    for first in range(0, (block + 1) * BLOCK_M, BLOCK_N):
        cols = first + tl.arange(0, BLOCK_N)
        k = tl.load(k_ptr + base + cols[None, :] * token_stride + dims[:, None], mask=cols[None, :] < length, other=0.0)
        v = tl.load(v_ptr + base + cols[:, None] * token_stride + dims[None, :], mask=cols[:, None] < length, other=0.0)

        scores = tl.where(cols[None, :] <= rows[:, None], tl.dot(q, k) * scale, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=1))
        weights = tl.exp(scores - new_top[:, None])
        decay = tl.exp(top - new_top)
        total = total * decay + tl.sum(weights, axis=1)
        acc = acc * decay[:, None] + tl.dot(weights.to(v.dtype), v)
        top = new_top

    tl.store(out_ptr + row_offsets, acc / total[:, None], mask=rows[:, None] < length)
