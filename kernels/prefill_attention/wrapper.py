# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

"""Causal attention for a batch of prompts. Run as a script, it checks the kernel against PyTorch."""

import os

import torch
import triton
from original import prefill_attention_kernel


def prefill_attention(q, k, v, cu_seqlens, longest, kernel=prefill_attention_kernel):
    """q, k and v are contiguous, of shape (tokens, heads, head_dim)."""
    out, (_, heads, dim) = torch.empty_like(q), q.shape
    grid = triton.cdiv(longest, 64), heads, len(cu_seqlens) - 1
    kernel[grid](q, k, v, out, cu_seqlens, dim**-0.5, q.stride(0), q.stride(1), HEAD_DIM=dim, BLOCK_M=64, BLOCK_N=32)
    return out


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_device("cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda")
    for lengths in [[64, 128], [70, 0, 1, 23]]:
        q, k, v = (torch.randn(sum(lengths), 2, 32, dtype=torch.float16) for _ in range(3))
        out = prefill_attention(q, k, v, torch.tensor([0, *lengths]).cumsum(0).int(), max(lengths))
        for *inputs, result in zip(
            *(tensor.transpose(0, 1).split(lengths, 1) for tensor in (q, k, v, out)), strict=True
        ):
            expected = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
            torch.testing.assert_close(result, expected, atol=1e-2, rtol=1e-2)
