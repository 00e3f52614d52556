"""A matrix and a column whose rows are a count of heads apart, which is seldom a multiple of 16 bytes."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [(37, 3, torch.float32), (21, 5, torch.float16), (37, 8, torch.float16), (40, 1, torch.float32)]


@triton.jit
def odd_head_count_kernel(x, gate, y, first, T, num_heads, BT: tl.constexpr, BH: tl.constexpr):
    t, h = tl.program_id(0) * BT + tl.arange(0, BT), tl.arange(0, BH)
    live = (t[:, None] < T) & (h[None, :] < num_heads)
    g = tl.load(gate + t * num_heads + num_heads - 1, mask=t < T, other=0.0)
    tile = tl.load(x + t[:, None] * num_heads + h[None, :], mask=live, other=0.0)
    tl.store(y + t[:, None] * num_heads + h[None, :], tile + g[:, None], mask=live)
    tl.store(first + t * num_heads, g, mask=t < T)


def run(kernel, d, size):
    rows, heads, dtype = size
    x, gate = (R(d, rows, heads, lo=0, hi=hi).to(dtype) for hi in (50, 9))
    y, first = (F(d, rows + 1, heads, dtype=dtype) for _ in range(2))
    kernel[(3,)](x, gate, y, first, rows, heads, BT=16, BH=8)
    return [y, first]
