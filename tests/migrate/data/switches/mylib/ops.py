"""Kernels as libraries have them: raw and block pointers, with and without an autotuner, in a class, under a guard."""

import triton
import triton.language as tl

HAS_SCORES = True


@triton.jit
def matmul_kernel(a, b, c, M, N, K, stride_am, stride_ak, stride_bk, stride_bn, B: tl.constexpr = 16):
    rows, cols = tl.program_id(0) * B + tl.arange(0, B), tl.program_id(1) * B + tl.arange(0, B)
    acc = tl.zeros([B, B], tl.float32)
    for k in range(0, K, B):
        inner = k + tl.arange(0, B)
        x = tl.load(  # the left operand
            a + rows[:, None] * stride_am + inner[None, :] * stride_ak,
            mask=(rows[:, None] < M) & (inner[None, :] < K),
            other=0.0,
        )
        # The right one.
        y = tl.load(b + inner[:, None] * stride_bk + cols * stride_bn, mask=(inner[:, None] < K) & (cols < N), other=0.0)
        acc += tl.dot(x, y)
    tl.store(c + rows[:, None] * N + cols, acc, mask=(rows[:, None] < M) & (cols < N))


if HAS_SCORES:

    class Scores:
        @staticmethod
        @triton.autotune([triton.Config({"B": 16})], key=["M"])
        @triton.jit(do_not_specialize=["M"])
        def kernel(q, k, bias, out, M, N, K, B: tl.constexpr):
            first, second = tl.program_id(0) * B, tl.program_id(1) * B
            acc = tl.zeros([B, B], tl.float32)
            p_q = tl.make_block_ptr(q, (M, K), (K, 1), (first, 0), (B, B), (1, 0))
            p_k = tl.make_block_ptr(k, (K, N), (1, K), (0, second), (B, B), (0, 1))
            for _ in range(tl.cdiv(K, B)):
                acc += tl.dot(tl.load(p_q, boundary_check=(0, 1)), tl.load(p_k, boundary_check=(0, 1)))
                p_q = tl.advance(p_q, (0, B))
                p_k = tl.advance(p_k, (B, 0))
            if bias is not None:
                acc += tl.load(bias + second + tl.arange(0, B), mask=second + tl.arange(0, B) < N, other=0.0)[None, :]
            tl.store(tl.make_block_ptr(out, (M, N), (N, 1), (first, second), (B, B), (1, 0)), acc, boundary_check=(0, 1))


@triton.jit
def scale_kernel(x, y, n, B: tl.constexpr):
    at = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y + at, 2 * tl.load(x + at, mask=at < n), mask=at < n)
