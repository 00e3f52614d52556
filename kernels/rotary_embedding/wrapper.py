# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

"""Rotary position embedding, in place. Run as a script, it checks the kernel against PyTorch."""

import os

import torch
import triton
from original import rotary_embedding_kernel


def rotary_embedding(x, positions, cos, sin, kernel=rotary_embedding_kernel):
    tokens, heads, half = x.shape[0], x.shape[1], x.shape[2] // 2
    blocks = {"BLOCK_H": triton.next_power_of_2(heads), "BLOCK_D": triton.next_power_of_2(half)}
    kernel[(tokens,)](x, positions, cos, sin, x.stride(0), x.stride(1), heads, HALF=half, **blocks)
    return x


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_device("cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda")
    for tokens, heads, half in [(4, 8, 32), (5, 3, 20)]:
        x, positions, angles = torch.randn(tokens, heads, 2 * half), torch.randperm(50)[:tokens], torch.randn(50, half)
        rotated = torch.complex(x[..., :half], x[..., half:]) * torch.exp(1j * angles[positions, None])
        out = rotary_embedding(x, positions, angles.cos(), angles.sin())
        torch.testing.assert_close(out, torch.cat([rotated.real, rotated.imag], -1))
