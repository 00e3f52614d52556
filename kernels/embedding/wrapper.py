# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

"""An embedding lookup. Run as a script, it checks the kernel against PyTorch."""

import os

import torch
import triton
from original import embedding_kernel


def embedding(table, ids, kernel=embedding_kernel):
    tokens, dim = len(ids), table.shape[1]
    out = table.new_empty(tokens, dim)
    kernel[(triton.cdiv(tokens, 16), triton.cdiv(dim, 64))](table, ids, out, tokens, dim, BLOCK_T=16, BLOCK_D=64)
    return out


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_device("cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda")
    for tokens, dim in [(32, 128), (21, 72)]:
        table, ids = torch.randn(100, dim), torch.randint(100, (tokens,))
        torch.testing.assert_close(embedding(table, ids), table[ids])
