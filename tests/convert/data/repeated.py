"""Kernels whose ports `repeated_launches.py` launches again and again."""

import triton
import triton.language as tl


@triton.jit
def scale_kernel(x_ptr, scale_ptr, y_ptr, sum_ptr, x_stride, y_stride, n, BLOCK: tl.constexpr):
    row, cols = tl.program_id(0), tl.arange(0, BLOCK)
    x = tl.load(x_ptr + row * x_stride + cols, mask=cols < n, other=0.0) * tl.load(scale_ptr + row)
    tl.store(y_ptr + row * y_stride + cols, x, mask=cols < n)
    tl.store(sum_ptr + row, tl.sum(x))


@triton.heuristics({"HAS_BIAS": lambda arguments: arguments["bias_ptr"] is not None})
@triton.autotune([triton.Config({"BLOCK": 2}), triton.Config({"BLOCK": 16}), triton.Config({"BLOCK": 64})], key=["n"])
@triton.jit
def add_kernel(x_ptr, bias_ptr, y_ptr, n, BLOCK: tl.constexpr, HAS_BIAS: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + at, mask=at < n)
    if HAS_BIAS:
        x += tl.load(bias_ptr + at, mask=at < n)
    tl.store(y_ptr + at, x, mask=at < n)


@triton.autotune([triton.Config({"BLOCK": 16}), triton.Config({"BLOCK": 64})], key=["n"], reset_to_zero=["total_ptr"])
@triton.jit
def total_kernel(x_ptr, total_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total_ptr, tl.sum(tl.load(x_ptr + at, mask=at < n, other=0.0)))


@triton.jit
def fill_kernel(y_ptr, seed, gain, n=4, BLOCK: tl.constexpr = 4):
    at = tl.arange(0, BLOCK)
    tl.store(y_ptr + at, seed % 7 + gain, mask=at < n)
