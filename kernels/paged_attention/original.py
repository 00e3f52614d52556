# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

import triton
import triton.language as tl


@triton.jit
def paged_attention_kernel(
    q_ptr,
    k_cache_ptr,
    v_cache_ptr,
    out_ptr,
    page_table_ptr,
    lengths_ptr,
    scale,
    table_stride,
    page_stride,
    slot_stride,
    HEAD_DIM: tl.constexpr,
    PAGE_SIZE: tl.constexpr,
):
    """One new token attends to its sequence's cached pages."""
    seq, head = tl.program_id(0), tl.program_id(1)
    length = tl.load(lengths_ptr + seq)
    dims = tl.arange(0, HEAD_DIM)
    slots = tl.arange(0, PAGE_SIZE)
    own = (seq * tl.num_programs(1) + head) * HEAD_DIM + dims
    q = tl.load(q_ptr + own).to(tl.float32) * scale

    top, total = -float("inf"), 0.0
    acc = tl.zeros([HEAD_DIM], tl.float32)
    for index in range(tl.cdiv(length, PAGE_SIZE)):
        page = tl.load(page_table_ptr + seq * table_stride + index)
        offsets = page * page_stride + slots[:, None] * slot_stride + head * HEAD_DIM + dims[None, :]
        k = tl.load(k_cache_ptr + offsets)
        v = tl.load(v_cache_ptr + offsets)

        # The last page may be part full.
        filled = index * PAGE_SIZE + slots < length
        scores = tl.where(filled, tl.sum(k * q[None, :], axis=1), -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=0))
        weights = tl.exp(scores - new_top)
        decay = tl.exp(top - new_top)
        total = total * decay + tl.sum(weights, axis=0)
        acc = acc * decay + tl.sum(tl.where(filled[:, None], weights[:, None] * v, 0.0), axis=0)
        top = new_top

    tl.store(out_ptr + own, acc / total)
