"""A library with block pointers. The tests migrate a copy of it by replacing the marked lines."""
import triton
import triton.language as tl
from kernels_lib.helpers import write


@triton.jit
def scale(x, out, n, BLOCK: tl.constexpr):
    start = tl.program_id(0) * BLOCK
    block = tl.load(tl.make_block_ptr(x, (n,), (1,), (start,), (BLOCK,), (0,)), boundary_check=(0,))  # migrate
    write(out + start + tl.arange(0, BLOCK), block * 3)


@triton.jit
def shift(x, out, n, BLOCK: tl.constexpr):
    start = tl.program_id(0) * BLOCK
    block = tl.load(tl.make_block_ptr(x, (n,), (1,), (start,), (BLOCK,), (0,)), boundary_check=(0,))  # migrate
    write(out + start + tl.arange(0, BLOCK), block + 1)


@triton.jit
def unused(out):
    tl.store(out, 1)


@triton.jit
def in_a_graph(out):
    tl.store(out, 2)
