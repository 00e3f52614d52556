# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

"""One decoding step over a paged cache. Run as a script, it checks the kernel against PyTorch."""

import os

import torch
from original import paged_attention_kernel


def paged_attention(q, k_cache, v_cache, page_table, lengths, kernel=paged_attention_kernel):
    """q is (sequences, heads, head_dim) and each cache (pages, page_size, heads, head_dim), all contiguous."""
    out, (sequences, heads, dim) = torch.empty_like(q), q.shape
    strides = page_table.stride(0), k_cache.stride(0), k_cache.stride(1)
    tensors = q, k_cache, v_cache, out, page_table, lengths
    kernel[(sequences, heads)](*tensors, dim**-0.5, *strides, HEAD_DIM=dim, PAGE_SIZE=k_cache.shape[1])
    return out


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_device("cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda")
    for lengths in [[16, 48], [37, 1]]:
        q, k_cache, v_cache = torch.randn(2, 2, 32), torch.randn(6, 16, 2, 32), torch.randn(6, 16, 2, 32)
        page_table = torch.randperm(6).view(2, 3).int()
        out = paged_attention(q, k_cache, v_cache, page_table, torch.tensor(lengths).int())
        for seq, length in enumerate(lengths):
            k, v = (cache[page_table[seq]].flatten(0, 1)[:length] for cache in (k_cache, v_cache))
            weights = (torch.einsum("hd,thd->ht", q[seq], k) * 32**-0.5).softmax(-1)
            torch.testing.assert_close(out[seq], torch.einsum("ht,thd->hd", weights, v), atol=1e-4, rtol=1e-4)
