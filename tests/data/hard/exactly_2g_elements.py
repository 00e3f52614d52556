"""An unmasked int32-indexed kernel on exactly 2**31 elements; only the last program works, to keep the test short."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [2**31]


@triton.jit
def exactly_2g_elements_kernel(x, out, first, B: tl.constexpr):
    p = tl.program_id(0)
    if p >= first:
        o = p * B + tl.arange(0, B)
        tl.store(out + tl.arange(0, B), tl.load(x + o))


def run(kernel, d, size):
    B = 2**16
    x, out = torch.empty(size, dtype=torch.int8, device=d), F(d, B, dtype=torch.int8)
    x[-B:] = 5
    kernel[(size // B,)](x, out, size // B - 1, B=B)
    return [out]
