"""Addresses that are not affine: loaded, wrapped around, or split by division."""

import torch
import triton
import triton.language as tl
from launching import indices, launches, padded, values


@triton.jit
def scatter_rows(x_ptr, slots_ptr, cache_ptr, M, N, ld, BM: tl.constexpr, BN: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.arange(0, BN)
    slots = tl.load(slots_ptr + rows, mask=rows < M, other=-1)
    x = tl.load(x_ptr + rows[:, None] * ld + cols[None, :], mask=(rows[:, None] < M) & (cols[None, :] < N))
    tl.store(cache_ptr + slots[:, None] * ld + cols[None, :], x, mask=(slots >= 0)[:, None] & (cols < N)[None, :])


@launches((32, torch.float32), (19, torch.float16))
def _(N, dtype):
    slots = indices([9, -1, 0, 3, 4, -1, 11, 1, 7, 2], torch.int64)
    scatter_rows[(2,)](values(10, 32, dtype=dtype), slots, values(12, 32, dtype=dtype), 10, N, 32, BM=8, BN=32)


@triton.jit
def add_rows(x_ptr, ids_ptr, table_ptr, M, N, ld, BM: tl.constexpr, BN: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    cols = tl.arange(0, BN)[None, :]
    live = (rows < M) & (cols < N)
    ids = tl.load(ids_ptr + rows, mask=rows < M)
    tl.atomic_add(table_ptr + ids * ld + cols, tl.load(x_ptr + rows * ld + cols, mask=live) + 1, mask=live)


@launches((16,), (7,))
def _(N):
    add_rows[(2,)](values(10, 16), indices([1, 1, 0, 3, 1, 2, 0, 0, 3, 1]), values(4, 16), 10, N, 16, BM=8, BN=16)


@triton.jit
def paged_keys(k_ptr, table_ptr, y_ptr, T, stride_page, stride_head, stride_slot, PAGE: tl.constexpr, D: tl.constexpr):
    dims = tl.arange(0, D)
    total = tl.zeros([D], tl.float32)
    for start in range(0, T, 8):
        tokens = start + tl.arange(0, 8)
        pages = tl.load(table_ptr + tokens // PAGE, mask=tokens < T, other=0)
        rows = pages * stride_page + tl.program_id(0) * stride_head + tokens % PAGE * stride_slot
        keys = tl.load(k_ptr + rows[None, :] + dims[:, None], mask=tokens[None, :] < T, other=1.0)
        total += tl.sum(keys * tokens[None, :], 1)
    tl.store(y_ptr + tl.program_id(0) * D + dims, total)


@launches((16,), (11,))
def _(T):
    k = values(5, 2, 4, 16)
    paged_keys[(2,)](k, indices([4, 0, 2, 1][: triton.cdiv(T, 4)]), values(2, 16), T, *k.stride()[:3], PAGE=4, D=16)


@triton.jit
def page_by_page(k_ptr, table_ptr, y_ptr, pages, stride_page, D: tl.constexpr):
    tile = tl.arange(0, 4)[:, None] * D + tl.arange(0, D)[None, :]
    total = tl.zeros([4, D], tl.float32)
    for i in range(pages):
        total = total * 2 + tl.load(k_ptr + tl.load(table_ptr + i).to(tl.int64) * stride_page + tile)
    tl.store(y_ptr + tile, total)


@launches((3,))
def _(pages):
    page_by_page[(1,)](values(5, 4, 16), indices([4, 0, 2]), values(4, 16), pages, 64, D=16)


@triton.jit
def observed_wrap(x_ptr, y_ptr, M, ld, B: tl.constexpr):
    """The rows past M are summed, so here `% M` is no mere guard."""
    rows = tl.arange(0, B)
    x = tl.load(x_ptr + (rows % M)[:, None] * ld + rows[None, :])
    tl.store(y_ptr + rows[:, None] * ld + rows[None, :], x + tl.sum(x, 0)[None, :], mask=rows[:, None] < M)


@launches((16,), (5,))
def _(M):
    observed_wrap[(1,)](values(M, 32), values(16, 32), M, 32, B=16)


@triton.jit
def relative_positions(table_ptr, shifts_ptr, y_ptr, centre, ld, B: tl.constexpr):
    """Loaded indices below zero are in bounds here."""
    at = tl.arange(0, B)
    shifts = tl.load(shifts_ptr + at)
    rows = tl.load(table_ptr + centre * ld + shifts[:, None] * ld + at[None, :])
    tl.store(y_ptr + at, tl.sum(rows, 1) + tl.load(table_ptr + centre + shifts))


@launches((8,))
def _(centre):
    relative_positions[(1,)](values(17, 16), indices(list(range(-8, 8))), values(16), centre, 16, B=16)


@triton.jit
def flat_copy(x_ptr, y_ptr, z_ptr, total, N, ld, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row, col = at // N, at % N
    x = tl.load(x_ptr + row * ld + col, mask=at < total, other=0)
    tl.store(y_ptr + row * N + col, x, mask=at < total)
    tl.store(z_ptr + col * ld + row, x, mask=at < total)


@launches((4, 8, torch.float32), (5, 7, torch.float16))
def _(M, N, dtype):
    x, y, z = (values(9, padded(N), dtype=dtype) for _ in range(3))
    flat_copy[(triton.cdiv(M * N, 16),)](x, y, z, M * N, N, padded(N), BLOCK=16)


@triton.jit
def flat_bound(x_ptr, y_ptr, total, N, B: tl.constexpr):
    """The last row stops short, at the end of the tensor."""
    rows, cols = tl.arange(0, 4)[:, None], tl.arange(0, B)[None, :]
    dense = rows * B + cols
    x = tl.load(x_ptr + rows * N + cols, mask=(rows * N + cols < total) & (cols < N), other=0)
    tl.store(y_ptr + dense, x, mask=dense < total)


@launches((64, 16), (21, 8))
def _(total, N):
    flat_bound[(1,)](values(total), values(total + 5), total, N, B=16)


@triton.jit
def reversed_copy(x_ptr, y_ptr, n, scale, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    nearest = (at * scale).to(tl.int32)
    tl.store(y_ptr + at, tl.load(x_ptr + n - 1 - at, mask=at < n) + tl.load(x_ptr + nearest, mask=at < n), mask=at < n)


@launches((16,), (11,))
def _(n):
    reversed_copy[(1,)](values(n), values(16), n, 0.4, BLOCK=16)


@triton.jit
def padded_image(x_ptr, y_ptr, H, W, pad, stride_h, stride_w, C: tl.constexpr):
    """Pixels in the padding are masked off, and the first of them lies before the tensor."""
    pixels, channels = tl.arange(0, 8), tl.arange(0, C)[None, :]
    h, w = pixels // 4 - pad, pixels % 4 - pad
    inside = (h >= 0) & (h < H) & (w >= 0) & (w < W)
    x = tl.load(x_ptr + (h * stride_h + w * stride_w)[:, None] + channels, mask=inside[:, None], other=0.0)
    tl.store(y_ptr + pixels[:, None] * C + channels, x)


@launches((1,))
def _(pad):
    padded_image[(1,)](values(2, 2, 8), values(8, 8), 2, 2, pad, 16, 8, C=8)


@triton.jit
def scattered_tile(x_ptr, y_ptr, total, ld, B: tl.constexpr):
    """Flattening this tile gives a layout in which two lanes of a warp hold each element."""
    rows, cols = tl.arange(0, B)[:, None], tl.arange(0, B)[None, :]
    x = tl.load(x_ptr + rows * ld + cols + 1)
    tl.store(y_ptr + rows * ld + cols, x, mask=rows * B + cols < total)


@launches((torch.int32,), (torch.bfloat16,))
def _(dtype):
    scattered_tile[(1,)](values(8, 16, dtype=dtype), values(8, 16, dtype=dtype), 59, 16, B=8)
