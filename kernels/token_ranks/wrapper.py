# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

"""The rank of each sampled token among its logits. Run as a script, it checks the kernel against PyTorch."""

import os

import torch
from original import token_ranks_kernel


def token_ranks(logits, token_ids, kernel=token_ranks_kernel):
    ranks = torch.empty_like(token_ids)
    kernel[(len(ranks),)](logits, token_ids, ranks, logits.stride(0), logits.shape[1], BLOCK=256)
    return ranks


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_device("cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda")
    for rows, vocab_size in [(8, 512), (5, 333)]:
        logits, token_ids = torch.randn(rows, 512)[:, :vocab_size], torch.randint(vocab_size, (rows,))
        expected = (logits > logits.gather(1, token_ids[:, None])).sum(1)
        torch.testing.assert_close(token_ranks(logits, token_ids), expected)
