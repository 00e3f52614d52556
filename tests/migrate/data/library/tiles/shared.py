"""Helpers that take block pointers from another file, and give them back."""
import triton
import triton.language as tl


@triton.jit
def rows_of(base, M, N, row, BM: tl.constexpr, BN: tl.constexpr):
    return tl.make_block_ptr(base, (M, N), (N, 1), (row, 0), (BM, BN), (1, 0))


@triton.jit
def put(pointer, value):
    tl.store(pointer, value.to(pointer.dtype.element_ty), boundary_check=(0, 1))
