"""The only bound on rows is a loaded mask, and the tensor ends with the live rows."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [5]


@triton.jit
def loaded_mask_short_tensor_kernel(valid, x, out, n, ld, B: tl.constexpr, D: tl.constexpr):
    r = tl.arange(0, B)
    c = tl.arange(0, D)[None, :]
    ok = tl.load(valid + r) != 0
    v = tl.load(x + r[:, None] * ld + c, mask=(ok & (r < n))[:, None], other=0.0)
    tl.store(out + r[:, None] * ld + c, v)


def run(kernel, d, size):
    out = F(d, 16, 16)
    kernel[(1,)]((torch.arange(16, device=d) < size).int(), R(d, size, 16, lo=1), out, 16, 16, B=16, D=16)
    return [out]
