"""Originals of the hand-written ports in ports.py, which has no header."""
import triton
import triton.language as tl


@triton.jit
def aliased_kernel(source, target, n):
    lanes = tl.arange(0, 8)
    tl.store(target + lanes, tl.load(source + lanes) + 1)
    tl.debug_barrier()
    tl.store(source + lanes, tl.load(source + lanes) * 2)


@triton.jit
def renamed_kernel(x, out, empty, sizes, fill, DTYPE: tl.constexpr, ACT: tl.constexpr):
    tl.store(out + tl.arange(0, 8), ACT(tl.load(x + tl.arange(0, 8), tl.arange(0, 8) < sizes[1], fill)).to(DTYPE))


@triton.jit
def double(x):
    return x * 2


@triton.jit
def host_kernel(x, out):
    tl.store(out + tl.arange(0, 8), tl.load(x + tl.arange(0, 8)))


@triton.jit
def unaligned_kernel(x, out):
    tl.store(out + tl.arange(0, 8), tl.load(x + tl.arange(0, 8)))


@triton.jit
def extra_parameter_kernel(x, out):
    tl.store(out + tl.arange(0, 8), tl.load(x + tl.arange(0, 8)))


@triton.jit
def regrouped_kernel(x, out):
    total = 0.0
    for start in range(0, 512, 8):
        total += tl.sum(tl.load(x + start + tl.arange(0, 8)))
    tl.store(out, total)


@triton.jit
def last_bit_kernel(x, out):
    tl.store(out + tl.arange(0, 8), tl.load(x + tl.arange(0, 8)) / 3)


@triton.jit
def precision_kernel(x, out):
    cells = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(out + cells, tl.dot(tl.load(x + cells), tl.load(x + cells), input_precision="ieee"))


@triton.jit
def overread_kernel(x, out):
    lanes = tl.arange(0, 16)
    tl.store(out + lanes, tl.load(x + lanes), lanes < 8)


@triton.jit
def racy_kernel(x, out):
    tl.store(out, tl.load(x + tl.program_id(0)))


@triton.jit
def idle_kernel(x, out):
    tl.store(out + tl.arange(0, 8), 0, tl.arange(0, 8) < 0)


@triton.jit
def never_launched_kernel(x, out):
    tl.store(out, 0)


@triton.jit
def strange_argument_kernel(out, WHAT: tl.constexpr):
    tl.store(out, 1)
