# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

import triton
import triton.language as tl


@triton.jit
def rotary_embedding_kernel(
    x_ptr,
    positions_ptr,
    cos_ptr,
    sin_ptr,
    token_stride,
    head_stride,
    n_heads,
    HALF: tl.constexpr,
    BLOCK_H: tl.constexpr,
    BLOCK_D: tl.constexpr,
):
    """Rotate the two halves of each head of one token, in place."""
    token = tl.program_id(0)
    position = tl.load(positions_ptr + token)
    heads = tl.arange(0, BLOCK_H)
    dims = tl.arange(0, BLOCK_D)

    cos = tl.load(cos_ptr + position * HALF + dims, mask=dims < HALF)[None, :]
    sin = tl.load(sin_ptr + position * HALF + dims, mask=dims < HALF)[None, :]

    first_ptrs = x_ptr + token * token_stride + heads[:, None] * head_stride + dims[None, :]
    mask = (heads[:, None] < n_heads) & (dims[None, :] < HALF)
    first = tl.load(first_ptrs, mask=mask)
    second = tl.load(first_ptrs + HALF, mask=mask)
    tl.store(first_ptrs, first * cos - second * sin, mask=mask)
    tl.store(first_ptrs + HALF, second * cos + first * sin, mask=mask)
