"""Indices that are divided, wrapped or clamped."""

import torch
import triton
import triton.language as tl
from launching import launches, values


@triton.jit
def flat_copy(x_ptr, y_ptr, n, D, ld, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    x = tl.load(x_ptr + i // D * ld + i % D, mask=i < n, other=3)
    tl.store(y_ptr + i // D * ld + i % D, x + 1, mask=(i < n) & (i % 7 != 2))


@launches((11, 13, torch.float16), (32, 48, torch.float32), (32, 33, torch.float32), (3, 700, torch.int8))
def _(D, ld, dtype):
    x, y = (values(2 * ld + D, dtype=dtype) for _ in range(2))
    flat_copy[(triton.cdiv(3 * D, 32),)](x, y, 3 * D, D, ld, B=32)


@triton.jit
def long_rows(x_ptr, y_ptr, n, D, ld, B: tl.constexpr):
    i = tl.arange(0, B)
    tl.store(y_ptr + i // D * ld + i % D, tl.load(x_ptr + i, mask=i < n), mask=i < n)


@launches((1500, 1503))
def _(D, ld):
    long_rows[(1,)](values(2 * D), values(ld + D), 2 * D, D, ld, B=4096)


@triton.jit
def group_scales(x_ptr, scales_ptr, y_ptr, N, group, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y_ptr + i, tl.load(x_ptr + i % N) * tl.load(scales_ptr + i % N // group), mask=i < N)


@launches((40, 32), (40, 12))
def _(N, group):
    group_scales[(4,)](values(N), values(triton.cdiv(N, group)), values(64), N, group, B=16)


@triton.jit
def fold(x_ptr, y_ptr, n, shift, B: tl.constexpr):
    i = tl.arange(0, B)
    x = tl.load(x_ptr + tl.minimum(tl.maximum(i - shift, 0), n - 1)) + tl.load(x_ptr + (n - 1 - i), mask=i < n)
    tl.atomic_add(y_ptr + (i + shift) % n, x)


@launches((13, 5))
def _(n, shift):
    fold[(1,)](values(n + 1)[1:], values(n + 3)[3:], n, shift, B=16)


@triton.jit
def paged_dot(q_ptr, k_ptr, table_ptr, y_ptr, n, PAGE: tl.constexpr, B: tl.constexpr):
    cols = tl.arange(0, B)
    q = tl.load(q_ptr + cols[:, None] * B + cols)
    total = tl.zeros([B, B], tl.float32)
    for start in range(0, n, B):
        page = tl.load(table_ptr + (start + cols) // PAGE)
        total += tl.dot(q, tl.load(k_ptr + (page * PAGE + (start + cols) % PAGE)[:, None] * B + cols))
    tl.store(y_ptr + cols[:, None] * B + cols, total)


@launches((32,))
def _(PAGE):
    q, k = values(16, 16, dtype=torch.float16), values(2 * PAGE, 16, dtype=torch.float16)
    table = torch.tensor([1, 0], dtype=torch.int32, device=q.device)
    paged_dot[(1,)](q, k, table, values(16, 16), 2 * PAGE, PAGE, B=16, num_stages=2)
