# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

import triton
import triton.language as tl


@triton.jit
def embedding_kernel(table_ptr, ids_ptr, out_ptr, n_tokens, dim, BLOCK_T: tl.constexpr, BLOCK_D: tl.constexpr):
    """Look up one row of the table for each token."""
    tokens = tl.program_id(0) * BLOCK_T + tl.arange(0, BLOCK_T)
    dims = tl.program_id(1) * BLOCK_D + tl.arange(0, BLOCK_D)
    ids = tl.load(ids_ptr + tokens, mask=tokens < n_tokens)

    mask = (tokens[:, None] < n_tokens) & (dims[None, :] < dim)
    rows = tl.load(table_ptr + ids[:, None] * dim + dims[None, :], mask=mask)
    tl.store(out_ptr + tokens[:, None] * dim + dims[None, :], rows, mask=mask)
