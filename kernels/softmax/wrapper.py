# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

"""Softmax over the last dimension. Run as a script, it checks the kernel against PyTorch."""

import os

import torch
import triton
from original import softmax_kernel


def softmax(x, programs=1024, kernel=softmax_kernel):
    rows, cols = x.shape
    out = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device)
    kernel[(min(rows, programs),)](x, out, x.stride(0), out.stride(0), rows, cols, BLOCK=triton.next_power_of_2(cols))
    return out


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_device("cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda")
    for rows, cols in [(8, 128), (11, 77)]:
        x = torch.randn(rows, 128)[:, :cols]
        torch.testing.assert_close(softmax(x, programs=4), x.softmax(-1))
