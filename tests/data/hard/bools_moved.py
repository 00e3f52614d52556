"""A kernel that only moves and selects its values may be given bools."""
import torch
import triton
import triton.language as tl
from values import R

SIZES = [(37, torch.bool), (37, torch.int16), (64, torch.bool)]


@triton.jit
def bools_moved_kernel(a, b, pick, out, n, B: tl.constexpr):
    o = tl.program_id(0) * B + tl.arange(0, B)
    m = o < n
    tl.store(out + o, tl.where(tl.load(pick + o, mask=m) != 0, tl.load(a + o, mask=m), tl.load(b + o, mask=m)), mask=m)


def run(kernel, d, size):
    n, dtype = size
    a, b, pick = (R(d, 64, lo=0, hi=hi, dtype=dtype) for hi in (2, 3, 4))
    out = R(d, 64, lo=0, hi=5, dtype=dtype)
    kernel[(2,)](a, b, pick, out, n, B=32)
    return [out]
