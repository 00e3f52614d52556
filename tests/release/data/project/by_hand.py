"""Descriptor kernels for explain: sm_90 compiles the first, and not the second."""

import triton
import triton.language as tl


@triton.jit
def copy(x_ptr, y_ptr, n, B: tl.constexpr):
    block = tl.make_tensor_descriptor(x_ptr, [n], [1], [B]).load([0])
    tl.make_tensor_descriptor(y_ptr, [n], [1], [B]).store([0], block)


@triton.jit
def pick(x_ptr, n, B: tl.constexpr):
    desc = tl.make_tensor_descriptor(x_ptr, [n, B], [B, 1], [1, B])
    desc.scatter(desc.gather(tl.arange(0, B), 0), tl.arange(0, B) + B, 0)
