# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

import triton
import triton.language as tl


@triton.jit
def token_ranks_kernel(logits_ptr, token_ids_ptr, ranks_ptr, logits_stride, vocab_size, BLOCK: tl.constexpr):
    """Count the logits of each row that are above the chosen token's."""
    row = tl.program_id(0)
    row_ptr = logits_ptr + row * logits_stride
    chosen = tl.load(row_ptr + tl.load(token_ids_ptr + row))

    rank = 0
    for start in range(0, vocab_size, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        logits = tl.load(row_ptr + cols, mask=cols < vocab_size, other=-float("inf"))
        rank += tl.sum((logits > chosen).to(tl.int32))
    tl.store(ranks_ptr + row, rank)
