# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

import triton
import triton.language as tl


@triton.jit
def kv_cache_scatter_kernel(
    k_ptr, v_ptr, k_cache_ptr, v_cache_ptr, slots_ptr, n_tokens, width, BLOCK_T: tl.constexpr, BLOCK_W: tl.constexpr
):
    """Copy each token's key and value to its slot in the cache. A slot of -1 is padding."""
    tokens = tl.program_id(0) * BLOCK_T + tl.arange(0, BLOCK_T)
    cols = tl.arange(0, BLOCK_W)
    slots = tl.load(slots_ptr + tokens, mask=tokens < n_tokens, other=-1)

    source = tokens[:, None] * width + cols[None, :]
    present = (tokens[:, None] < n_tokens) & (cols[None, :] < width)
    target = slots[:, None] * width + cols[None, :]
    wanted = (slots[:, None] >= 0) & (cols[None, :] < width)
    tl.store(k_cache_ptr + target, tl.load(k_ptr + source, mask=present), mask=wanted)
    tl.store(v_cache_ptr + target, tl.load(v_ptr + source, mask=present), mask=wanted)
