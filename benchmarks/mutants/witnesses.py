"""Launches of each kernel as its own tests would make them. They share nothing with the generated launches."""

import math
import random
from dataclasses import dataclass, field
from typing import Any

import torch
from triton import cdiv, next_power_of_2


@dataclass
class Call:
    grid: Any
    args: list[Any]
    kwargs: dict[str, Any] = field(default_factory=dict)


class Inputs(random.Random):
    """One seed gives one launch."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        torch.manual_seed(seed)
        self.dtype = self.choice([torch.float32, torch.float32, torch.float16, torch.bfloat16])
        self.spread = self.choice([1.0, 1.0, 1.0, 1e-3, 30.0, 300.0])
        self.shift = self.choice([0, 0, 0, -4, 4])
        self.has_ties = self.random() < 0.2

    def size(self, *more: int) -> int:
        return self.choice([1, 5, 16, 17, 31, 32, 33, 50, 64, 65, 100, 129, *more])

    def block(self) -> int:
        return self.choice([16, 32, 64])

    def data(self, *shape: int, dtype: torch.dtype | None = None) -> torch.Tensor:
        values = torch.randn(shape)
        return (((values.round() if self.has_ties else values) + self.shift) * self.spread).to(dtype or self.dtype)

    def stride(self, n: int) -> int:
        return cdiv(max(n, 1), 16) * 16 + self.choice([0, 16, 48])

    def rows(self, m: int, n: int, stride: int = 0, dtype: torch.dtype | None = None) -> torch.Tensor:
        return self.data(m, stride or self.stride(n), dtype=dtype)[:, :n]

    def vector(self, n: int, dtype: torch.dtype | None = None) -> torch.Tensor:
        return self.rows(1, n, dtype=dtype)[0]

    def lengths(self, count: int, least: int) -> torch.Tensor:
        return torch.tensor([self.choice([least, 1, 7, 16, 17, 32, 40, 70]) for _ in range(count)], dtype=torch.int32)

    def boundaries(self, count: int) -> torch.Tensor:
        return torch.nn.functional.pad(self.lengths(count, 0).cumsum(0), (1, 0)).int()

    def slots(self, count: int, among: int) -> torch.Tensor:
        slots = torch.tensor(self.sample(range(among), count))
        return slots.where(torch.rand(count) > 0.25, -1)

    def maybe(self, **keywords: object) -> dict[str, Any]:
        return keywords if self.random() < 0.5 else {}


def axpby(w: Inputs) -> Call:
    n, block = w.size(), w.block()
    args = [w.vector(n), w.vector(n), w.vector(n), n, w.uniform(-2, 2), w.uniform(-2, 2), block]
    return Call((cdiv(n, block),), args, w.maybe(CLIP=1.0))


def transpose(w: Inputs) -> Call:
    m, n, bm, bn, step = w.size(), w.size(), w.block(), w.block(), w.choice([1, 1, 1, 2])
    x, out = w.rows(m, n * step)[:, ::step], w.rows(n, m)
    return Call((cdiv(m, bm), cdiv(n, bn)), [x, out, m, n, *x.stride(), out.stride(0), bm, bn])


def layer_norm(w: Inputs) -> Call:
    m, n = w.randint(1, 4), w.size(0)
    stride, bias = w.stride(n), w.choice([None, w.vector(n)])
    return Call((m,), [w.rows(m, n, stride), w.vector(n), bias, w.rows(m, n, stride), n, stride], w.maybe(eps=1e-3))


def cross_entropy(w: Inputs) -> Call:
    m, n = w.randint(1, 4), w.size(300)
    logits, labels = w.rows(m, n), torch.randint(n, (m,)).where(torch.rand(m) > 0.25, -100)
    return Call((m,), [logits, labels, w.vector(m, torch.float32), n, logits.stride(0), -100, w.block() * 2])


def row_extremes(w: Inputs) -> Call:
    m, n, bm = w.size(), w.size(0), w.block()
    x, places = w.rows(m, n), torch.full((m + 16,), -7, dtype=torch.int32)
    return Call((cdiv(m, bm),), [x, w.vector(m), places, m, n, x.stride(0), bm, w.block()])


def quantize(w: Inputs) -> Call:
    m, n = w.randint(1, 4), w.size(0)
    x, out = w.rows(m, n), w.rows(m, n, dtype=torch.float8_e4m3fn)
    x[0] *= w.choice([0, 1])
    args = [x, out, w.vector(m, torch.float32), n, x.stride(0), out.stride(0), max(next_power_of_2(n), 16)]
    return Call((m,), args, w.maybe(TOP=240.0))


def column_sum(w: Inputs) -> Call:
    m, n = w.choice([1, 8, 21, 40]), w.size()
    x = w.rows(m, n)
    return Call(lambda c: (cdiv(m, c["BM"]), cdiv(n, c["BN"])), [x, torch.zeros(n + 16), m, n, x.stride(0)])


def segment_cumsum(w: Inputs) -> Call:
    count, d = w.randint(1, 4), w.block()
    ends = w.boundaries(count)
    total = int(ends[-1]) + 1
    return Call((count,), [w.data(total, d), w.data(total, d), ends, d, w.block(), w.random() < 0.5])


def window_scores(w: Inputs) -> Call:
    t, d, bm = w.size(), w.block(), w.block()
    window = w.choice([0, 3, 20, 2**31 - 1])
    return Call((cdiv(t, bm),), [w.data(t, d), w.data(t, d), w.vector(t), t, window, d**-0.5, d, bm, w.block()])


def causal_conv(w: Inputs) -> Call:
    b, t, c, taps, bt, bc = w.randint(1, 3), w.choice([1, 9, 32, 70]), w.choice([5, 32, 70]), w.randint(1, 4), 32, 64
    bt, bc = (bc, bt) if w.random() < 0.5 else (bt, bc)
    stride = w.stride(c)
    x, out = w.data(b, t + 1, stride), w.data(b, t + 1, stride)
    args = [x, w.rows(taps, c, stride), out, t, c, x.stride(0), stride, taps, bt, bc]
    return Call((cdiv(t, bt), cdiv(c, bc), b), args)


def unpack(w: Inputs) -> Call:
    m, n, block = w.randint(1, 3), w.size(), w.block()
    stride = w.stride(n)
    words = torch.randint(-(2**31), 2**31, (m, stride), dtype=torch.int32)
    return Call(
        (m, cdiv(n, block)), [words, w.vector(m), w.rows(m, n, stride), n, stride, block], w.maybe(ZERO_POINT=7)
    )


def momentum(w: Inputs) -> Call:
    n = w.size(0, 200)
    args = [w.vector(n), w.vector(n), w.vector(n), n, 0.1, 0.9, w.choice([0.0, 0.01]), w.block()]
    return Call((w.randint(1, 3),), args, w.maybe(NESTEROV=True))


def copy_slots(w: Inputs) -> Call:
    tokens, heads, d = w.randint(1, 5), w.choice([0, 1, 3, 8]), w.block()
    x, cache = w.rows(tokens, heads * d), w.rows(300, heads * d)
    args = [x, w.slots(tokens, w.choice([5, 300])), cache, heads, x.stride(0), cache.stride(0), 8, d]
    return Call((tokens,), args)


def relu_backward(w: Inputs) -> Call:
    m, d = w.randint(1, 5), w.block() * 2
    return Call((m,), [w.data(m, d), w.data(m, d), w.data(m, d), m, w.choice([0.0, 0.01]), d])


def embedding(w: Inputs) -> Call:
    n, dim, bt, bd = w.choice([1, 4, 11]), w.choice([16, 40, 72]), w.choice([4, 8]), w.choice([32, 64])
    ids = torch.randint(w.choice([3, 300]), (n,))
    return Call((cdiv(n, bt), cdiv(dim, bd)), [w.data(300, dim), ids, w.data(n, dim), n, dim, bt, bd])


def kv_cache_scatter(w: Inputs) -> Call:
    n, width, bt = w.choice([1, 4, 11]), w.choice([16, 40, 72]), w.choice([4, 8])
    tensors = [w.data(n, width), w.data(n, width), w.data(300, width), w.data(300, width)]
    return Call((cdiv(n, bt),), [*tensors, w.slots(n, w.choice([11, 300])), n, width, bt, next_power_of_2(width)])


def matmul(w: Inputs) -> Call:
    m, n, k = w.size(), w.size(), w.size(0)
    a, b, c = w.rows(m, k), w.rows(max(k, 1), n), w.rows(m, n)
    args = [a, b, c, m, n, k, *a.stride(), *b.stride(), *c.stride()]
    return Call(lambda config: (cdiv(m, config["BLOCK_M"]), cdiv(n, config["BLOCK_N"])), args)


def paged_attention(w: Inputs) -> Call:
    seqs, heads, d, page = w.randint(1, 3), w.randint(1, 3), w.block(), w.choice([16, 32])
    k, v, table = w.data(9, page, heads, d), w.data(9, page, heads, d), torch.randint(9, (seqs, 8), dtype=torch.int32)
    tensors = [w.data(seqs, heads, d), k, v, w.data(seqs, heads, d), table, w.lengths(seqs, 1)]
    return Call((seqs, heads), [*tensors, d**-0.5, 8, k.stride(0), k.stride(1), d, page])


def prefill_attention(w: Inputs) -> Call:
    seqs, heads, d, bm = w.randint(1, 3), w.randint(1, 2), w.block(), w.choice([32, 64])
    ends = w.boundaries(seqs)
    tensors = [w.data(int(ends[-1]) + 1, heads, d) for _ in range(4)]
    grid = (math.ceil(int(ends.diff().max()) / bm), heads, seqs)
    return Call(grid, [*tensors, ends, d**-0.5, heads * d, d, d, bm, w.choice([16, 32])])


def rms_norm(w: Inputs) -> Call:
    m, n = w.randint(1, 4), w.size(0)
    x, out = w.rows(m, n), w.rows(m, n)
    return Call((m,), [x, w.vector(n), out, x.stride(0), out.stride(0), n, 1e-6, max(next_power_of_2(n), 16)])


def rotary_embedding(w: Inputs) -> Call:
    tokens, heads, half = w.randint(1, 4), w.choice([1, 3, 8]), w.choice([16, 24, 80])
    x, positions = w.data(tokens, heads + 1, 2 * half), torch.randint(300, (tokens,))
    args = [x, positions, w.data(300, half), w.data(300, half), x.stride(0), x.stride(1), heads]
    return Call((tokens,), [*args, half, next_power_of_2(heads), next_power_of_2(half)])


def silu_and_mul(w: Inputs) -> Call:
    m, d, block = w.randint(1, 3), w.choice([8, 32, 40, 104]), w.block()
    x, out = w.rows(m, 2 * d), w.rows(m, d)
    return Call((m, cdiv(d, block)), [x, out, x.stride(0), out.stride(0), d, block])


def softmax(w: Inputs) -> Call:
    m, n = w.randint(0, 7), w.size(0)
    x, out = w.rows(m, n), w.rows(m, n)
    return Call((w.randint(1, 3),), [x, out, x.stride(0), out.stride(0), m, n, max(next_power_of_2(n), 16)])


def token_ranks(w: Inputs) -> Call:
    m, n = w.randint(1, 4), w.size(300)
    logits, ranks = w.rows(m, n), torch.full((m + 16,), -7)
    return Call((m,), [logits, torch.randint(n, (m,)), ranks, logits.stride(0), n, w.block() * 2])
