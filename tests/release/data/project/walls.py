"""What no release can port or migrate."""

import triton
import triton.language as tl
from elsewhere import consume


@triton.jit
def ticket(counter, out):
    tl.store(out + tl.program_id(0), tl.atomic_add(counter, 1))


@triton.jit
def escape(x, n, B: tl.constexpr):
    consume(tl.make_block_ptr(x, (n,), (1,), (0,), (B,), (0,)))
