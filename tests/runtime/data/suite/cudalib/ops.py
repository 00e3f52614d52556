"""It never imports itself by name, and only a helper in another file has a block pointer."""
import torch
import triton
import triton.language as tl

from .tiles import tile

assert torch.cuda.get_device_name().startswith("NVIDIA"), "replays import this too"


@triton.jit
def scale_kernel(x, y, n, NEGATE: tl.constexpr, B: tl.constexpr):
    at, value = tl.program_id(0) * B + tl.arange(0, B), tile(x, n, B) * 2
    if NEGATE:
        value = -value
    tl.store(y + at, value, mask=at < n)


@triton.jit
def shift_kernel(x, y, n, B: tl.constexpr):
    at = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y + at, tile(x, n, B) + 1, mask=at < n)


@triton.jit
def total_kernel(x, y, n, B: tl.constexpr):
    tl.store(y + tl.program_id(0), tl.sum(tile(x, n, B)))


@triton.jit
def copy_kernel(x, y, n, B: tl.constexpr):
    at = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y + at, tl.load(x + at, mask=at < n), mask=at < n)


def _launch(kernel, x, surplus=0, **flags):
    assert x.is_cuda
    y = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    with torch.cuda.device(x.device.index):
        kernel[(triton.cdiv(x.numel(), 16) + surplus,)](x.contiguous(), y, x.numel(), B=16, **flags)
    return y


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, negate, surplus):
        ctx.negate = negate
        return _launch(scale_kernel, x, surplus, NEGATE=negate)

    @staticmethod
    def backward(ctx, grad):
        return _launch(scale_kernel, grad, NEGATE=ctx.negate), None, None


def shift(x, surplus=0):
    return _launch(shift_kernel, x, surplus)


def total(x):
    return _launch(total_kernel, x)


def copy(x):
    return _launch(copy_kernel, x)
