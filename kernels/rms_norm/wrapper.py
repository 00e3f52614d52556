# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

"""RMS norm over the last dimension. Run as a script, it checks the kernel against PyTorch."""

import os

import torch
import triton
from original import rms_norm_kernel


def rms_norm(x, weight, eps=1e-6, kernel=rms_norm_kernel):
    rows, cols = x.shape
    out = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device)
    kernel[(rows,)](x, weight, out, x.stride(0), out.stride(0), cols, eps, BLOCK=triton.next_power_of_2(cols))
    return out


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_device("cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda")
    for rows, cols in [(8, 256), (5, 203)]:
        x, weight = torch.randn(rows, 256)[:, :cols], torch.randn(cols)
        torch.testing.assert_close(rms_norm(x, weight), torch.nn.functional.rms_norm(x, [cols], weight, 1e-6))
