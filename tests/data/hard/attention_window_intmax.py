"""Decode attention with a sliding window; INT32_MAX means no window."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [8, 2**20, 2**31 - 1]


@triton.jit
def attention_window_intmax_kernel(q_ptr, k_ptr, v_ptr, lens, out, window, stride_b, ld, BN: tl.constexpr, D: tl.constexpr):
    b = tl.program_id(0)
    n = tl.load(lens + b)
    c = tl.arange(0, D)
    q = tl.load(q_ptr + b * D + c)
    acc, total = tl.zeros([D], tl.float32), 0.0
    for s in range(0, n, BN):
        t = s + tl.arange(0, BN)
        m = (t < n) & (n - 1 - t < window)
        at = b * stride_b + t[:, None] * ld + c[None, :]
        k = tl.load(k_ptr + at, mask=m[:, None], other=0.0)
        p = tl.where(m, tl.exp(tl.sum(q[None, :] * k, 1) * 0.01), 0.0)
        acc += tl.sum(p[:, None] * tl.load(v_ptr + at, mask=m[:, None], other=0.0), 0)
        total += tl.sum(p)
    tl.store(out + b * D + c, acc / total)


def run(kernel, d, size):
    out, lens = F(d, 2, 16), torch.tensor([40, 5], dtype=torch.int32, device=d)
    kernel[(2,)](R(d, 2, 16), R(d, 2, 64, 16), R(d, 2, 64, 16, lo=1), lens, out, size, 1024, 16, BN=16, D=16)
    return [out]
