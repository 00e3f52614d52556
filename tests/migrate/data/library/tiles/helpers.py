"""Block pointers that pass through helpers."""
import triton
import triton.language as tl

from . import shared
from .shared import put as write


@triton.jit
def _accumulate(
    total,
    K_block_ptr,
    steps,
    STEP: tl.constexpr,
    bias_ptr=None,
):
    for _ in range(steps):
        total += tl.load(K_block_ptr, boundary_check=(0, 1))
        K_block_ptr = tl.advance(K_block_ptr, (STEP, 0))
    if bias_ptr is not None:
        total += tl.load(bias_ptr, boundary_check=(0, 1))
    return total, K_block_ptr


@triton.jit
def through_a_helper(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr):
    K_block_ptr = tl.make_block_ptr(x, (M, N), (N, 1), (0, 0), (BM, BN), (1, 0))
    other = tl.make_block_ptr(x, (N, M), (1, N), (-2, 1), (BM, BN), (0, 1))
    total, K_block_ptr = _accumulate(tl.zeros([BM, BN], tl.float32), K_block_ptr, 2, BM)
    total, last = _accumulate(total, other.advance((1, 0)), 3, 5, bias_ptr=K_block_ptr)
    total += tl.load(last, boundary_check=(0, 1))
    p_y = tl.make_block_ptr(y, (M, N), (N, 1), (tl.program_id(0) * BM, 0), (BM, BN), (1, 0))
    tl.store(p_y, total, boundary_check=(0, 1))


@triton.jit
def through_another_file(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr):
    p_x = shared.rows_of(x, M, N, tl.program_id(0) * BM - 1, BM, BN)
    p_y = shared.rows_of(y, M, N, tl.program_id(0) * BM, BM, BN)
    write(p_y, tl.load(p_x.advance((0, 4)), boundary_check=(0, 1)))
