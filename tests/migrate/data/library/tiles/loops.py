"""Block pointers that advance, or that outlive a pass of a loop."""
import triton
import triton.language as tl


@triton.jit
def advanced_both_ways(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr):
    if tl.program_id(0) > 0:
        return
    x_block_ptr = tl.make_block_ptr(x, (M, N), (N, 1), (0, 0), (BM, BN), (1, 0))
    y_block_ptr = tl.make_block_ptr(y, (M, N), (N, 1), (M - BM, 0), (BM, BN), (1, 0))
    for _ in range(tl.cdiv(M, BM)):
        tile = tl.load(x_block_ptr, boundary_check=(0, 1))
        tl.store(y_block_ptr, tile.to(y_block_ptr.dtype.element_ty), boundary_check=(0, 1))
        x_block_ptr = tl.advance(x_block_ptr, (BM, 0))
        y_block_ptr = y_block_ptr.advance([-BM, 0])


@triton.jit
def advanced_in_branches(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr):
    i_m, rows = tl.program_id(0), M
    p_x = tl.make_block_ptr(x, (rows, N), (N, 1), (0, 0), (BM, BN), (1, 0))
    p_y = tl.make_block_ptr(y, (M, N), (N, 1), (0, 0), (BM, BN), (1, 0))
    total = tl.zeros([BM, BN], tl.float32)
    while rows > 0:
        if rows % 2 == i_m % 2:
            p_x = tl.advance(p_x, offsets=(3, -1))
        else:
            p_x = p_x.advance((1 + i_m, 0)).advance((1, 4))
        total += tl.load(p_x, boundary_check=(0, 1)) if rows > 6 else tl.load(p_x.advance((-1, 0)), boundary_check=(0, 1))
        rows -= 5
    tl.store(p_y.advance((i_m * BM, 0)), total, boundary_check=(0, 1))


@triton.jit
def kept_from_the_last_pass(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr):
    total = tl.zeros([BM, BN], tl.float32)
    p_old = tl.make_block_ptr(x, (3, N), (N, 1), (0, 0), (BM, BN), (1, 0))
    for i in range(3):
        p_new = tl.make_block_ptr(x, (M - i, N), (N, 1), (i * BM, 0), (BM, BN), (1, 0))
        total = 2 * total + tl.load(p_old, boundary_check=(0, 1)) - tl.load(p_new, boundary_check=(0, 1))
        p_old = p_new
    for j in tl.static_range(3):
        p_this = tl.make_block_ptr(x, (M - j, N), (N, 1), (j * BM, 0), (BM, BN), (1, 0))
        if j > 0:
            total += tl.load(p_last.advance((1, 0)), boundary_check=(0, 1))
        p_last = p_this
    p_y = tl.make_block_ptr(y, (M, N), (N, 1), (tl.program_id(0) * BM, 0), (BM, BN), (1, 0))
    tl.store(p_y, total, boundary_check=(0, 1))


@triton.jit
def swapped(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr):
    a, b = (
        tl.make_block_ptr(x, (M, N), (N, 1), (0, 0), (BM, BN), (1, 0)),
        tl.make_block_ptr(x, (N, M), (1, N), (1, 0), (BM, BN), (0, 1)),
    )
    total = tl.zeros([BM, BN], tl.float32)
    for _ in range(5):
        total = 2 * total + tl.load(a, boundary_check=(0, 1))
        a, b = b.advance((BM, 0)), a
    p_y = tl.make_block_ptr(y, (M, N), (N, 1), (tl.program_id(0) * BM, 0), (BM, BN), (1, 0))
    tl.store(p_y, total, boundary_check=(0, 1))


@triton.jit
def one_name_for_two_pointers(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr):
    p = tl.make_block_ptr(x, (M, N), (N, 1), (0, 0), (BM, BN), (1, 0))
    p = p.advance((5, 0))
    total = tl.load(p, boundary_check=(0, 1))
    for i in range(2, -1, -1):
        p = tl.make_block_ptr(x, (M, N), (N, 1), (i * BM, 0), (BM, BN), (1, 0))
        total += tl.load(p, boundary_check=(0, 1))
    p_y = tl.make_block_ptr(y, (M, N), (N, 1), (tl.program_id(0) * BM, 0), (BM, BN), (1, 0))
    tl.store(p_y, total, boundary_check=(0, 1))
