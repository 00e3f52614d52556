import torch
import triton
import triton.language as tl
from nowhere import load_row, rsqrt

SIZES = [triton.Config({"BN": size}) for size in (2, 64)]


def allocate(size, alignment, stream):
    return torch.empty(size, dtype=torch.int8, device="cuda")


def prepare():
    triton.set_allocator(allocate)


@triton.jit
def kernel(x, N, eps, BN: tl.constexpr):
    rsqrt(tl.make_tensor_descriptor(x, [N], [1], [BN]).load([0]) + eps)  # expect: TP426


def forgets(x):
    kernel[(1,)](x, 64, 0.1, BN=64)  # expect: TP433


def remembers():
    prepare()
    kernel[(1,)](torch.empty(64, dtype=torch.float16), 64, 0.1, BN=1)


def relies_on_its_caller(x):
    kernel[(1,)](x, 64, 0.1, BN=64)


def caller(x):
    triton.set_allocator(allocate)
    relies_on_its_caller(x)


@triton.autotune(SIZES, key=["N"])
@triton.jit
def tuned(x, N, BN: tl.constexpr):
    tl.make_tensor_descriptor(x, [N], [1], [BN]).load([0])  # expect: TP426


@triton.jit
def huge(x, N: tl.int64):
    tl.make_tensor_descriptor(x, [512, 512], [512, 1], [512, 256]).load([0, 0])  # expect: TP436
    tl.make_tensor_descriptor(x, [N], [1], [64]).load([0])  # expect: TP427


@triton.jit
def unreadable(x):
    load_row(tl.make_tensor_descriptor(x, [64], [1], [64]))  # expect: TP490


@triton.jit
def atomic_result(x, n):
    old = tl.make_tensor_descriptor(x, [64], [1], [64]).atomic_add([0], tl.zeros([64], tl.float32))  # expect: TP435
    tl.store(x + 64 + tl.arange(0, 64), old)
