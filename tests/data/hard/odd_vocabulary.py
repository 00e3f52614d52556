"""Rows of logits, of a length that is round for some models and odd for others. A flag may leave a stride None."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [(48, torch.float32, True), (45, torch.float32, True), (43, torch.float16, True), (48, torch.float16, False)]


@triton.jit
def scaled(row, cols, vocab_size):
    return tl.load(row + cols, mask=cols < vocab_size, other=0.0) * 2


@triton.jit
def odd_vocabulary_kernel(logits, out, stride, out_stride, vocab_size, KEEP: tl.constexpr, B: tl.constexpr):
    row = tl.program_id(0)
    for start in range(0, vocab_size, B):
        cols = start + tl.arange(0, B)
        x = scaled(logits + row * stride, cols, vocab_size)
        if KEEP:
            tl.store(out + row * out_stride + cols, x, mask=cols < vocab_size)


def run(kernel, d, size):
    width, dtype, keeps = size
    logits, out = R(d, 3, width, dtype=dtype), F(d, 3, width + 3, dtype=dtype)
    kernel[(3,)](logits, out if keeps else None, width, width + 3 if keeps else None, width, KEEP=keeps, B=32)
    return [out]
