import torch
import triton
import triton.language as tl

triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))


@triton.jit
def kernel(x):
    tl.make_tensor_descriptor(x, [64], [1], [64]).load([0])


def gradient(x):
    kernel[(1,)](x)  # expect: TP433


class Operation(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        kernel[(1,)](x)

    @staticmethod
    def backward(ctx, dy):
        gradient(dy)
