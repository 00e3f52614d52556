"""Every form of access, with every kind of write, so that the ports carry every support function."""

import triton
import triton.language as tl


@triton.jit
def tile(x, a, b, c, d, e, f, g, n, B: tl.constexpr):
    at = tl.program_id(0) * B + tl.arange(0, B)
    v = tl.load(x + at, mask=at < n)
    tl.store(a + at, v, mask=at < n)
    tl.atomic_add(b + at, v, mask=at < n)
    tl.atomic_min(c + at, v, mask=at < n)
    tl.atomic_max(d + at, v, mask=at < n)
    tl.atomic_and(e + at, v, mask=at < n)
    tl.atomic_or(f + at, v, mask=at < n)
    tl.atomic_xor(g + at, v, mask=at < n)


@triton.jit
def scalar(x, a, b, c, d, e, f, g, n):
    at = tl.program_id(0)
    v = tl.load(x + at, mask=at < n)
    tl.store(a + at, v, mask=at < n)
    tl.atomic_add(b + at, v, mask=at < n)
    tl.atomic_min(c + at, v, mask=at < n)
    tl.atomic_max(d + at, v, mask=at < n)
    tl.atomic_and(e + at, v, mask=at < n)
    tl.atomic_or(f + at, v, mask=at < n)
    tl.atomic_xor(g + at, v, mask=at < n)


@triton.jit
def column(x, a, b, c, d, e, f, g, n, B: tl.constexpr):
    i = tl.arange(0, B)
    at = i * 64 + tl.program_id(0)
    v = tl.load(x + at, mask=i < n)
    tl.store(a + at, v, mask=i < n)
    tl.atomic_add(b + at, v, mask=i < n)
    tl.atomic_min(c + at, v, mask=i < n)
    tl.atomic_max(d + at, v, mask=i < n)
    tl.atomic_and(e + at, v, mask=i < n)
    tl.atomic_or(f + at, v, mask=i < n)
    tl.atomic_xor(g + at, v, mask=i < n)


@triton.jit
def window(x, a, b, c, d, e, f, g, n, B: tl.constexpr):
    i = tl.arange(0, B)
    at = 2 * i + 1
    v = tl.load(x + at, mask=i < n)
    tl.store(a + at, v, mask=i < n)
    tl.atomic_add(b + at, v, mask=i < n)
    tl.atomic_min(c + at, v, mask=i < n)
    tl.atomic_max(d + at, v, mask=i < n)
    tl.atomic_and(e + at, v, mask=i < n)
    tl.atomic_or(f + at, v, mask=i < n)
    tl.atomic_xor(g + at, v, mask=i < n)


@triton.jit
def rows(x, a, b, c, d, e, f, g, ids, n, ld, B: tl.constexpr):
    i = tl.arange(0, B)
    at = tl.load(ids + i)[:, None] * ld + i[None, :]
    v = tl.load(x + at, mask=i[None, :] < n)
    tl.store(a + at, v, mask=i[None, :] < n)
    tl.atomic_add(b + at, v, mask=i[None, :] < n)
    tl.atomic_min(c + at, v, mask=i[None, :] < n)
    tl.atomic_max(d + at, v, mask=i[None, :] < n)
    tl.atomic_and(e + at, v, mask=i[None, :] < n)
    tl.atomic_or(f + at, v, mask=i[None, :] < n)
    tl.atomic_xor(g + at, v, mask=i[None, :] < n)


@triton.jit
def elements(x, a, b, c, d, e, f, g, ids, B: tl.constexpr):
    at = tl.load(ids + tl.arange(0, B))
    v = tl.load(x + at)
    tl.store(a + at, v)
    tl.atomic_add(b + at, v)
    tl.atomic_min(c + at, v)
    tl.atomic_max(d + at, v)
    tl.atomic_and(e + at, v)
    tl.atomic_or(f + at, v)
    tl.atomic_xor(g + at, v)


@triton.jit
def read_back(x, y, n, limit, B: tl.constexpr):
    i = tl.arange(0, B)
    v = tl.load(x + i, mask=i < n)
    tl.store(x + i, v + 1, mask=(i < n) & (v > limit))
    tl.debug_barrier()
    tl.store(y + i, tl.load(x + i))


@triton.jit
def neighbours(x, y, z, w, steps, ids, n, count, ld, B: tl.constexpr):
    """Other programs write next to the end of each row."""
    i, part = tl.arange(0, B), tl.program_id(0)
    v = tl.zeros([B], tl.float32)
    for step in range(count):
        v += tl.load(steps + step)
    if count > 1:
        v += tl.load(w + i[:, None] * ld + i[None, :]).sum(0)
    tl.store(x + part * ld + i, v, mask=i < n)
    tl.store(x + part * ld + n, 0.0)
    at = tl.load(ids + i)[:, None] * ld + i[None, :]
    tl.store(y + at, v[None, :], mask=i[None, :] < n)
    tl.store(y + part * ld + n, 0.0)
    tl.store(z + at, v[None, :])


@triton.jit
def two_strides(x, y, ids, m, n, B: tl.constexpr):
    i, j = tl.arange(0, B)[:, None], tl.arange(0, B)[None, :]
    tl.store(y + i * B + j, tl.load(x + tl.load(ids + i) * m + tl.load(ids + B + i) * n + j))
