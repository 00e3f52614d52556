# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

"""Writing new keys and values into a cache. Run as a script, it checks the kernel against PyTorch."""

import os

import torch
import triton
from original import kv_cache_scatter_kernel


def kv_cache_scatter(k, v, k_cache, v_cache, slots, kernel=kv_cache_scatter_kernel):
    tokens, width = k.shape
    blocks = {"BLOCK_T": 16, "BLOCK_W": triton.next_power_of_2(width)}
    kernel[(triton.cdiv(tokens, 16),)](k, v, k_cache, v_cache, slots, tokens, width, **blocks)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_device("cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda")
    for tokens, width in [(32, 64), (19, 40)]:
        new, caches, slots = torch.randn(2, tokens, width), torch.randn(2, 50, width), torch.randperm(50)[:tokens]
        slots[3] = -1
        expected = caches.clone()
        expected[:, slots[slots >= 0]] = new[:, slots >= 0]
        kv_cache_scatter(*new, *caches, slots)
        torch.testing.assert_close(caches, expected)
