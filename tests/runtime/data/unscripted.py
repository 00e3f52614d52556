"""Kernels that nothing launches."""

import triton
import triton.language as tl


@triton.jit
def segments_kernel(x_ptr, bias_ptr, y_ptr, cu_seqlens, D: tl.constexpr, BT: tl.constexpr, NEGATE: tl.constexpr):
    first, end = tl.load(cu_seqlens + tl.program_id(0)), tl.load(cu_seqlens + tl.program_id(0) + 1)
    cols = tl.arange(0, D)[None, :]
    for start in range(first, end, BT):
        rows = start + tl.arange(0, BT)[:, None]
        x = tl.load(x_ptr + rows * D + cols, mask=rows < end)
        if bias_ptr is not None:
            x += tl.load(bias_ptr + cols)
        if NEGATE:
            x = -x
        tl.store(y_ptr + rows * D + cols, x, mask=rows < end)


@triton.jit
def slots_kernel(x_ptr, where_to, cache_ptr, n, stride_x, stride_cache, BLOCK: tl.constexpr):
    slot = tl.load(where_to + tl.program_id(0))
    cols = tl.arange(0, BLOCK)
    if slot >= 0:
        x = tl.load(x_ptr + tl.program_id(0) * stride_x + cols, mask=cols < n)
        tl.store(cache_ptr + slot * stride_cache + cols, x, mask=cols < n)


@triton.jit
def underrun_kernel(x_ptr, y_ptr, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    tl.store(y_ptr + cols, tl.load(x_ptr - 64 + cols))


@triton.jit
def colliding_kernel(x_ptr, y_ptr, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    tl.store(y_ptr + cols // 2, tl.load(x_ptr + cols) + cols)


@triton.jit
def idle_kernel(x_ptr, y_ptr, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + cols)
    tl.store(y_ptr + cols, x, mask=x > 1000)
