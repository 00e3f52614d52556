# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

"""The gated activation of a SwiGLU layer. Run as a script, it checks the kernel against PyTorch."""

import os

import torch
import triton
from original import silu_and_mul_kernel


def silu_and_mul(x, kernel=silu_and_mul_kernel):
    rows, d = x.shape[0], x.shape[1] // 2
    out = x.new_empty(rows, d)
    kernel[(rows, triton.cdiv(d, 256))](x, out, x.stride(0), out.stride(0), d, BLOCK=256)
    return out


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_device("cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda")
    for rows, d in [(4, 512), (3, 328)]:
        x = torch.randn(rows, 2 * d, dtype=torch.float16)
        expected = torch.nn.functional.silu(x[:, :d].float()) * x[:, d:]
        torch.testing.assert_close(silu_and_mul(x), expected.half())
