# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

"""A matrix product. Run as a script, it checks the kernel against PyTorch."""

import os

import torch
import triton
from original import matmul_kernel


def matmul(a, b, kernel=matmul_kernel):
    (M, K), N = a.shape, b.shape[1]
    c = a.new_empty(M, triton.cdiv(N, 8) * 8)[:, :N]  # each row starts on a 16-byte boundary

    def grid(config):
        return triton.cdiv(M, config["BLOCK_M"]), triton.cdiv(N, config["BLOCK_N"])

    kernel[grid](a, b, c, M, N, K, *a.stride(), *b.stride(), *c.stride())
    return c


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_device("cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda")
    for M, N, K in [(128, 128, 64), (70, 93, 45)]:
        a, b = torch.randn(M, 64).half()[:, :K], torch.randn(K, 128).half()[:, :N]
        torch.testing.assert_close(matmul(a, b), (a.float() @ b.float()).half(), atol=1e-2, rtol=1e-2)
