import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

triton.set_allocator(print)


@triton.autotune([triton.Config({"BN": 32}), triton.Config({"BN": 4})], key=[])
@triton.jit
def tuned(x, like_x, either, words, BN: tl.constexpr):
    tl.make_tensor_descriptor(x, [64], [1], [BN]).load([0])  # expect: TP426
    tl.make_tensor_descriptor(like_x, [64], [1], [BN]).load([0])  # expect: TP426
    tl.make_tensor_descriptor(either, [64], [1], [BN]).load([0])  # expect: TP426
    tl.make_tensor_descriptor(words, [64], [1], [BN]).load([0])


def launch_tuned(x, either, words, other):
    assert x.dtype == torch.bfloat16 and words.dtype == other.dtype == torch.float
    assert either.dtype in (torch.float32, torch.half)
    tuned[(1,)](x, torch.empty_like(x), either, words)


@triton.jit
def pipelined(x, y, n, B: tl.constexpr):
    small, large = tl.make_tensor_descriptor(x, [n], [1], [B]), tl.make_tensor_descriptor(x, [n], [1], [32])
    square = tl.make_tensor_descriptor(y, [n, 16], [16, 1], [16, 16])
    for i in tl.range(0, n, 32, num_stages=3):
        small.load([i])  # expect: TP438
        large.load([i])
    for i in range(0, n, 32):
        small.load([i])  # expect: TP438
        tl.dot(square.load([i, 0]), square.load([0, 0]))
    for i in range(0, n, 32):
        small.load([i])
    for i in tl.range(0, n, 32, num_stages=1):
        small.load([i])
    for i in tl.range(0, n, 32, num_stages=3):
        small.load([i])
        tl.debug_barrier()
    for i in tl.range(0, n, 32, num_stages=3):
        if i > 64:
            small.load([i])


def launch_pipelined(x, y, n):
    assert x.dtype == torch.float32
    pipelined[(1,)](x, y, n, B=8)


@triton.jit
def strided(x, asserted, made, batched, xm, xn, am, an, mm, mn, bb, bm):
    tl.make_tensor_descriptor(x, [8, 16], [xm, 1], [8, 16]).load([0, 0])  # expect: TP439
    tl.make_tensor_descriptor(asserted, [8, 16], [am, 1], [8, 16]).load([0, 0])
    tl.make_tensor_descriptor(made, [8, 16], [mm, 1], [8, 16]).load([0, 0])
    tl.make_tensor_descriptor(batched, [8, 16], [bm, 1], [8, 16]).load([0, 0])


def launch_strided(x, a, m, b):
    m = m.contiguous()
    assert a.stride(1) == 1 and all(s % 16 == 0 for s in (x.stride(0), a.stride(0), m.stride(-2), b.stride(1)))
    strided[(1,)](
        x, a, m, b, x.stride(0), x.stride(1), a.stride(0), a.stride(1), m.stride(-2), m.stride(-1), b.stride(0), b.stride(1)
    )


@triton.jit
def never_launched(x, y, stride_xm, stride_xn, stride_ym, stride_zb, stride_zm):
    tl.assume(stride_xm % 16 == 0)
    tl.assume(stride_ym % 16 == 0)
    tl.make_tensor_descriptor(x, [8, 16], [stride_xm, 1], [8, 16]).load([0, 0])  # expect: TP439
    tl.make_tensor_descriptor(y, [8, 16], [stride_ym, 1], [8, 16]).load([0, 0])


@triton.jit
def doubles(x, y):
    y.store([0, 0], 2 * x.load([0, 0]))


@triton.jit
def multiplies(x, y):
    y.store([0, 0], tl.dot(x.load([0, 0]), x.load([16, 0])))


def launch_doubles(x, y):
    doubles[(1,)](TensorDescriptor(x, [32, 16], [16, 1], [16, 16], round_f32_to_tf32=True), y)  # expect: TP440


def launch_multiplies(x, y):
    multiplies[(1,)](TensorDescriptor(x, [32, 16], [16, 1], [16, 16], round_f32_to_tf32=True), y)
