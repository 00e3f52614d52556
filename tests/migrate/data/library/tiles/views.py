"""Block pointers that stay where they are made. Every kernel takes (x, y, M, N, ...), with x and y of M rows of N."""
import triton
import triton.language as tl


@triton.autotune(configs=[triton.Config({"BM": 8})], key=["M", "GONE", "N"])
@triton.jit
def transposed(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr):
    i_m = tl.program_id(0)
    p_x = tl.make_block_ptr(x, (N, M), (1, N), (0, i_m * BM), (BN, BM), (0, 1))
    p_y = tl.make_block_ptr(y, (M, N), (N, 1), (i_m * BM, 0), (BM, BN), (1, 0))
    b_x = tl.load(p_x, boundary_check=(0, 1))
    tl.store(p_y, (tl.trans(b_x) + tl.sum(b_x)).to(p_y.dtype.element_ty), boundary_check=(0, 1))


@triton.jit
def strided_and_partly_checked(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr):
    row = tl.program_id(0) * BM
    source = tl.make_block_ptr(
        base=x,  # every other column
        shape=[M, 2],
        strides=[N, 2],
        offsets=[row, 0],
        block_shape=[BM, 4],
        order=[1, 0],
    )
    column = tl.make_block_ptr(y + 3, (M,), (N,), (row), (BM,), (0,))
    values = tl.load(
        source,
        boundary_check=(0,),  # the shape says 2 columns, and 4 are read
        padding_option="zero",
        eviction_policy="evict_last",
    )
    tl.store(column, tl.sum(values, 1).to(column.type.element_ty.element_ty), None, [0])


@triton.jit
def before_the_start(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr):
    start = tl.program_id(0) * BM
    p_x = tl.make_block_ptr(x + N, (M - 1, N), (N, 1), (start - 3, -4), (BM, BN), (1, 0))
    b_x = tl.load(p_x, boundary_check=(1, 0), padding_option="nan")
    p_y = tl.make_block_ptr(y + N, (M - 1, N), (N, 1), (start - 1, 0), (BM, BN), (1, 0))
    p_y.store(tl.where(b_x != b_x, 7.0, b_x), boundary_check=(0, 1))


@triton.jit
def reassigned_after_the_make(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr):
    i_m = tl.program_id(0)
    o_n = tl.arange(0, BN)
    m_n = o_n < N
    p_x = tl.make_block_ptr(x, (M, N), (N, 1), (i_m * BM, 0), (BM, BN), (1, 0))
    y = tl.make_block_ptr(y, (M, N), (N, 1), (i_m * BM, 0), (BM, BN), (1, 0))
    i_m += 1; M -= 2
    m_n = o_n < 3
    p_next = tl.make_block_ptr(x, (M, N), (N, 1), (i_m * BM, 0), (BM, BN), (1, 0))
    b_x = tl.load(p_x, boundary_check=(0, 1)) + tl.where(m_n, tl.load(p_next, boundary_check=(0, 1)), 1)
    tl.store(y, b_x, boundary_check=(0, 1))


@triton.jit
def in_branches(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr, extra=None, EXTRA_ROWS: tl.constexpr = None):
    i_m = tl.program_id(0)
    p_extra = tl.make_block_ptr(extra, (EXTRA_ROWS, N), (N, 1), (0, 0), (BM, BN), (1, 0)) if extra is not None else None
    if i_m == 0:
        p_x = tl.make_block_ptr(x, (M, N - 1), (N, 1), (2, 0), (BM, BN), (1, 0))
    elif i_m == 1: p_x = tl.make_block_ptr(x, (N, M), (1, N), (0, 0), (BM, BN), (0, 1))
    else:
        p_x = tl.make_block_ptr(x, (M, N), (N, 1), (i_m * BM, 0), (BM, BN), (1, 0))
    b_x = tl.load(p_x, boundary_check=(0, 1))
    if extra is not None:
        b_x += tl.load(p_extra, boundary_check=(0, 1))
    if EXTRA_ROWS is not None:
        b_x += tl.load(tl.make_block_ptr(extra, (EXTRA_ROWS,), (N,), (0,), (BN,), (0,)), boundary_check=(0,))
    if EXTRA_ROWS is not None:
        b_x *= tl.load(tl.make_block_ptr(extra, (EXTRA_ROWS,), (N,), (0,), (BN,), (0,)), boundary_check=(0,))
    tl.store(tl.make_block_ptr(y, (M, N), (N, 1), (i_m * BM, 0), (BM, BN), (1, 0)), b_x, boundary_check=(0, 1))


@triton.jit
def three_axes_and_a_loaded_offset(x, y, M, N, BM: tl.constexpr, BN: tl.constexpr):
    shape, strides = (M // 2, 2, N), (2 * N, N, 1)
    p_first = tl.make_block_ptr(x, (N,), (1,), (0,), (4,), (0,))
    p_x = tl.make_block_ptr(x, shape, strides, (tl.argmax(tl.load(p_first, boundary_check=(0,)), 0) - 1, 0, 0), (BM, 2, BN), (2, 1, 0))
    p_y = tl.make_block_ptr(y, shape, strides, (tl.program_id(0) * BM, 0, 0), (BM, 2, BN), (2, 1, 0))
    tl.store(p_y, tl.load(p_x, boundary_check=(0, 2)), boundary_check=(0, 2))
