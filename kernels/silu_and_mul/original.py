# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers

import triton
import triton.language as tl


@triton.jit
def silu_and_mul_kernel(x_ptr, out_ptr, x_stride, out_stride, d, BLOCK: tl.constexpr):
    """Each row of x holds a gate and a value of width d, side by side."""
    row = tl.program_id(0).to(tl.int64)
    cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    mask = cols < d

    gate_ptrs = x_ptr + row * x_stride + cols
    gate = tl.load(gate_ptrs, mask=mask).to(tl.float32)
    value = tl.load(gate_ptrs + d, mask=mask)
    tl.store(out_ptr + row * out_stride + cols, gate * tl.sigmoid(gate) * value, mask=mask)
