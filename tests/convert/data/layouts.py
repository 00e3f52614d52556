"""Tiles of every rank, order, alignment and type."""

import torch
import triton
import triton.language as tl
from launching import DEVICE, indices, launches, noise, padded, values


@triton.jit
def rank5_transposed(x_ptr, y_ptr, A, B, N, s0, s1, s2, s3):
    a = tl.arange(0, 2)[:, None, None, None, None]
    b = tl.arange(0, 4)[None, :, None, None, None]
    n = tl.arange(0, 16)[None, None, :, None, None]
    c = tl.arange(0, 2)[None, None, None, :, None]
    d = tl.arange(0, 2)[None, None, None, None, :]
    offsets = a * s0 + b * s1 + c * s2 + d * s3 + n
    live = (a < A) & (b < B) & (n < N)
    tl.store(y_ptr + offsets, tl.load(x_ptr + offsets, mask=live) + a + 2 * c - n, mask=live)


@launches((2, 4, 16), (1, 3, 7))
def _(A, B, N):
    x, y = values(A, B, 2, 2, 32), values(A, B, 2, 2, 32)
    rank5_transposed[(1,)](x, y, A, B, N, *x.stride()[:4])


@triton.jit
def transpose(x_ptr, y_ptr, M, N, stride_xm, stride_xn, stride_yn, stride_ym, BM: tl.constexpr, BN: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    live = (rows < M)[:, None] & (cols < N)[None, :]
    x = tl.load(x_ptr + rows[:, None] * stride_xm + cols[None, :] * stride_xn, live)
    tl.store(y_ptr + rows[:, None] * stride_ym + cols[None, :] * stride_yn, x, live)


@launches((32, 64, torch.float64), (19, 37, torch.bfloat16), (21, 5, torch.int8), (0, 5, torch.int8))
def _(M, N, dtype):
    x, y = values(M + 1, padded(N), dtype=dtype), values(N, padded(M), dtype=dtype)
    transpose[(triton.cdiv(M + 1, 16), triton.cdiv(N, 32))](x, y, M, N, *x.stride(), *y.stride(), BM=16, BN=32)


@triton.jit
def ragged_vectors(x_ptr, y_ptr, cu_ptr, BLOCK: tl.constexpr):
    begin, end = tl.load(cu_ptr + tl.program_id(0)), tl.load(cu_ptr + tl.program_id(0) + 1)
    for start in range(begin, end, BLOCK):
        at = start + tl.arange(0, BLOCK)
        tl.store(y_ptr + at, tl.load(x_ptr + at, mask=at < end, other=1) + 1, mask=at < end)


@launches((torch.float16, torch.int32), (torch.int64, torch.int64), (torch.uint8, torch.int32))
def _(dtype, index_type):
    ragged_vectors[(5,)](values(70).abs().to(dtype), values(71).abs().to(dtype), indices([0, 3, 3, 40, 41, 70], index_type), BLOCK=16)


@triton.jit
def head_column(g_ptr, out_ptr, T, H: tl.constexpr, BT: tl.constexpr):
    chunk, head = tl.program_id(0), tl.program_id(1)
    source = tl.make_block_ptr(g_ptr + head, (T,), (H,), (chunk * BT,), (BT,), (0,))
    target = tl.make_block_ptr(out_ptr + head, (T,), (H,), (chunk * BT,), (BT,), (0,))
    total = tl.cumsum(tl.load(source, boundary_check=(0,)).to(tl.float32), 0)
    tl.store(target, total.to(target.dtype.element_ty), boundary_check=(0,))


@launches((32, 4, torch.float32), (21, 8, torch.bfloat16))
def _(T, H, dtype):
    head_column[(triton.cdiv(T, 16), H)](values(T, H, dtype=dtype), values(T + 1, H, dtype=dtype), T, H=H, BT=16)


@triton.jit
def interleaved_pairs(x_ptr, y_ptr, ld, half, BLOCK: tl.constexpr):
    pairs = tl.arange(0, BLOCK)
    even = tl.program_id(0) * ld + 2 * pairs
    a = tl.load(x_ptr + even, mask=pairs < half)
    b = tl.load(x_ptr + even + 1, mask=pairs * 2 + 1 < 2 * half)
    tl.store(y_ptr + even, a - b, mask=pairs < half)
    tl.store(y_ptr + even + 1, a + b, mask=pairs < half)


@launches((16, 32), (7, 15))
def _(half, ld):
    interleaved_pairs[(3,)](values(3, ld, dtype=torch.float16), values(3, ld, dtype=torch.float16), ld, half, BLOCK=16)


@triton.jit
def stencil(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    left = tl.load(x_ptr + at - 1, mask=(at > 0) & (at < n), other=0.0)
    right = tl.load(x_ptr + at + 1, mask=at + 1 < n, other=-2.0)
    tl.store(y_ptr + at - 3, left - right, mask=(at >= 3) & (at < n))


@launches((64,), (37,), (2,))
def _(n):
    stencil[(triton.cdiv(n, 16),)](noise(n), noise(n), n, BLOCK=16)


@triton.jit
def short_rows(x_ptr, y_ptr, M, ld, BM: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    pair = tl.arange(0, 2)[None, :]
    x = tl.load(x_ptr + rows * ld + pair, mask=rows < M)
    tl.store(y_ptr + rows * 2 + pair, x, mask=rows < M)


@launches((16,), (11,))
def _(M):
    short_rows[(2,)](values(M, 8, dtype=torch.float16), values(M + 3, 2, dtype=torch.float16), M, 8, BM=8)


@triton.jit
def broadcast_row(bias_ptr, scale_ptr, y_ptr, M, N, ld, BM: tl.constexpr, BN: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    cols = tl.arange(0, BN)[None, :]
    live = (rows < M) & (cols < N)
    bias = tl.load(bias_ptr + rows * 0 + cols, mask=live, other=3.0)
    scale = tl.load(scale_ptr + rows, mask=rows < M, other=1.0)
    tl.store(y_ptr + rows * ld + cols, tl.sum(bias * scale, 0), mask=live)


@launches((16, 32), (11, 19))
def _(M, N):
    broadcast_row[(3,)](values(N), values(M), values(M, padded(N)), M, N, padded(N), BM=8, BN=32)


@triton.jit
def nan_padded(x_ptr, y_ptr, M, N, ld, B: tl.constexpr):
    block = tl.make_block_ptr(x_ptr, (N, M), (1, ld), (0, tl.program_id(0) * B - 4), (B, B), (0, 1))
    x = tl.load(block, boundary_check=(0, 1), padding_option="nan")
    out = tl.make_block_ptr(y_ptr, (2 * B, B), (B, 1), (tl.program_id(0) * B, 0), (B, B), (1, 0))
    tl.store(out, tl.where(x != x, -1.0, x))


@launches((32, 16), (9, 7))
def _(M, N):
    nan_padded[(2,)](values(M, 16), values(32, 16), M, N, 16, B=16)


@triton.jit
def unchecked_axis(x_ptr, y_ptr, back, N, ld, B: tl.constexpr):
    """The shape says one row, and the offset is negative; neither may clip, since that axis is not checked."""
    block = tl.make_block_ptr(x_ptr + 8 * ld, (1, N), (ld, 1), (tl.program_id(0) - back, 0), (B, B), (1, 0))
    out = tl.make_block_ptr(y_ptr, (1, N), (ld, 1), (tl.program_id(0) * B, 0), (B, B), (1, 0))
    tl.store(out, tl.load(block, boundary_check=(1,), padding_option="zero"), boundary_check=(1,))


@launches((5, 16), (-2, 9))
def _(back, N):
    unchecked_axis[(2,)](values(32, 32), values(32, 32), back, N, 32, B=16)


@triton.jit
def flags(x_ptr, keep_ptr, out_ptr, any_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    keep = tl.load(keep_ptr + at, mask=at < n, other=False)
    x = tl.load(x_ptr + at, mask=(at < n) & keep, other=-1.0)
    tl.store(out_ptr + at, x > 0, mask=at < n)
    tl.store(any_ptr + tl.program_id(0), tl.max(x) > 7)


@launches((64,), (37,))
def _(n):
    flags[(triton.cdiv(n, 16),)](values(n), values(n) > 0, values(n + 9) > 0, values(8) > 0, n, BLOCK=16)


@triton.jit
def filtered(x_ptr, y_ptr, n, limit, BLOCK: tl.constexpr):
    """Only the masks keep these accesses inside their tensors."""
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + at, mask=at // 3 < n, other=0.5)
    before = tl.load(x_ptr + at - 1, mask=(at % BLOCK != 0) & (at < limit * 1.5), other=0.0)
    tl.store(y_ptr + at, x + before, mask=(at % 2 == 0) & (tl.program_id(0) < 3))


@launches((16, 8), (5, 3), (0, 0))
def _(n, limit):
    filtered[(4,)](noise(max(3 * n, 1)), noise(47), n, limit, BLOCK=16)


@triton.jit
def scalars(x_ptr, y_ptr, same_ptr, n):
    i = tl.program_id(0)
    x = tl.load(x_ptr + i, mask=i < n, other=7)
    tl.store(y_ptr + i, x, mask=i != 2)
    tl.store(same_ptr + 1, 3)  # every program stores this


@launches((torch.float16,), (torch.int8,), (torch.float64,))
def _(dtype):
    x = values(21, dtype=dtype)
    x[3] = -0.0
    scalars[(23,)](x[1:], values(30, dtype=dtype)[3:], values(3, dtype=dtype), 20)


@triton.jit
def atomics(x_ptr, low_ptr, high_ptr, sum_ptr, count_ptr, N, ld, BN: tl.constexpr):
    cols = tl.arange(0, BN)
    x = tl.load(x_ptr + tl.program_id(0) * ld + cols, mask=cols < N, other=99)
    tl.atomic_min(low_ptr + cols, x, mask=cols < N)
    tl.atomic_max(high_ptr + cols + 1, x, mask=(cols < N) & (x != 0))
    tl.atomic_add(sum_ptr + tl.program_id(0) % 3, tl.sum(x).to(tl.float32))
    tl.atomic_or(count_ptr + 2, 1 << tl.program_id(0))


@launches((32, torch.int32), (13, torch.int64))
def _(N, dtype):
    low, high = values(40, dtype=dtype), values(40, dtype=dtype)
    sums = torch.tensor([1.0, 2.0, 3.0, -0.0], device=DEVICE)
    atomics[(7,)](values(7, 32, dtype=dtype), low, high, sums, values(4, dtype=torch.int32), N, 32, BN=32)


@triton.jit
def shifted_flags(flags_ptr, mask_ptr, y_ptr, n, H: tl.constexpr, BLOCK: tl.constexpr):
    """The complement of a bool is not that of a byte."""
    at = tl.arange(0, BLOCK)
    shifted = ~tl.load(flags_ptr + at + 1, mask=at < n, other=0)
    strided = ~tl.load(mask_ptr + at * H + 3, mask=at < n, other=0)
    tl.store(y_ptr + at, shifted.to(tl.float32) + 2 * strided.to(tl.float32), mask=at < n)


@launches((11,))
def _(n):
    shifted_flags[(1,)](values(n + 1) > 0, values(n, 16) > 0, values(16), n, H=16, BLOCK=16)


@triton.jit
def column_and_matrix(x_ptr, y_ptr, M, stride_m, stride_n, BM: tl.constexpr, BN: tl.constexpr):
    """Alone, the column would take `stride_m` to be 1, and the matrix would take it to be aligned."""
    rows, cols = tl.arange(0, BM), tl.arange(0, BN)
    first = tl.load(x_ptr + rows * stride_m, mask=rows < M)
    x = tl.load(x_ptr + rows[:, None] * stride_m + cols[None, :] * stride_n, mask=rows[:, None] < M)
    tl.store(y_ptr + rows[:, None] * BN + cols[None, :], x - first[:, None], mask=rows[:, None] < M)


@launches((3,))
def _(M):
    column_and_matrix[(1,)](values(M, 8), values(M, 8), M, 8, 1, BM=4, BN=8)
