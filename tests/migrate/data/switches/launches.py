"""Launches the kernels of the `mylib` that is on the path, and compares them with torch."""

import torch
import triton
from mylib import ops

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def numbers(*shape):
    """Small integers, whose products every order sums exactly."""
    return torch.randint(-4, 5, shape, generator=torch.Generator().manual_seed(sum(shape))).float().to(DEVICE)


def matmul(a, b, kernel=ops.matmul_kernel):
    (M, K), N = a.shape, b.shape[1]
    c = torch.empty(M, N, device=a.device)
    kernel[triton.cdiv(M, 16), triton.cdiv(N, 16)](a, b, c, M, N, K, *a.stride(), *b.stride())
    return c


def scores(q, k, bias=None, kernel=ops.Scores.kernel):
    (M, K), N = q.shape, k.shape[0]
    out = torch.empty(M, N, device=q.device)
    kernel[lambda meta: (triton.cdiv(M, meta["B"]), triton.cdiv(N, meta["B"]))](q, k, bias, out, M, N, K)
    return out


def aligned():
    a, b = numbers(20, 24), numbers(24, 36)
    assert torch.equal(matmul(a, b), a @ b)
    assert torch.equal(scores(a, b.T.contiguous(), b[0]), a @ b + b[0])


def others():
    for a, b in ((numbers(20, 24), numbers(36, 24).T), (numbers(5, 7), numbers(7, 9)), (numbers(4, 0), numbers(0, 8))):
        assert torch.equal(matmul(a, b), a @ b)
        assert torch.equal(scores(a, b.T.contiguous()), a @ b)


if __name__ == "__main__":
    aligned()
    others()
