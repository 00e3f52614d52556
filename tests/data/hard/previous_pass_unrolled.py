"""An unrolled loop reads what its last pass loaded, so the fill and the wrap-around both matter."""

import triton
import triton.language as tl
from values import F, R

SIZES = [5, 16]


@triton.jit
def previous_pass_unrolled_kernel(x, out, n, B: tl.constexpr):
    o = tl.arange(0, B)
    for j in tl.static_range(2):
        v = tl.load(x + j * B + o, mask=o < n, other=float("inf"))
        w = tl.load(x + j * B + o % n)
        if j > 0:
            tl.store(out + 2 * B, tl.min(last_v) + tl.sum(last_w))
        last_v, last_w = v, w
        tl.store(out + j * B + o, v + w, mask=o < n)


def run(kernel, d, size):
    out = F(d, 48)
    kernel[(1,)](R(d, 32, lo=1), out, size, B=16)
    return [out]
