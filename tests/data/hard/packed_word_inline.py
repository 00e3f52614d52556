"""The low half of a packed int64 word, taken inline, bounds a block of rows."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [3]


@triton.jit
def packed_word_inline_kernel(meta, x, out, ld, B: tl.constexpr, D: tl.constexpr):
    r = tl.arange(0, B)
    c = tl.arange(0, D)[None, :]
    word = tl.load(meta + r).to(tl.int64)
    v = tl.load(x + r[:, None] * ld + c, mask=(word.to(tl.int32) == tl.program_id(0))[:, None], other=0.0)
    tl.store(out + tl.program_id(0) * D + tl.arange(0, D), tl.sum(v, 0))


def run(kernel, d, size):
    out = F(d, 2, 16)
    kernel[(2,)]((R(d, 16, lo=1, dtype=torch.int64) << 32) + torch.arange(16, device=d) % 2, R(d, 16, 16, lo=1), out, 16, B=16, D=16)
    return [out]
