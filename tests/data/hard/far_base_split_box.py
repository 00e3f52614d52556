"""A large window puts the base far before the tensor; a 128-wide fp32 block with 32 live columns has TMA boxes wholly out of range."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [2**20, 2**30]


@triton.jit
def far_base_split_box_kernel(k, out, n, window, dim, ld, BN: tl.constexpr, D: tl.constexpr):
    c = tl.arange(0, D)
    acc = tl.zeros([D], tl.float32)
    for s in range(0, n, BN):
        t = s + tl.arange(0, BN)
        m = ((t < n) & (n - 1 - t < window))[:, None] & (c < dim)[None, :]
        acc += tl.sum(tl.load(k + t[:, None] * ld + c[None, :], mask=m, other=0.0), 0)
    tl.store(out + c, acc)


def run(kernel, d, size):
    k, out = R(d, 64, 1024, lo=1), F(d, 128)
    kernel[(1,)](k, out, 40, size, 32, 1024, BN=16, D=128)
    return [out]
