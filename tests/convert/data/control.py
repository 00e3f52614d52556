"""Pointers that loops, branches and helpers move about, and names that change their meaning."""

import torch
import triton
import triton.language as tl
from launching import indices, launches, noise, padded, values

HALF = tl.constexpr(8)


@triton.jit
def reassigned(x_ptr, y_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = at < n
    source = x_ptr + at
    n = n - 5
    x_ptr += 16
    at = at + BLOCK
    tl.store(y_ptr + at - BLOCK, tl.load(source, mask=live) + tl.load(x_ptr), mask=at - BLOCK < n)


@launches((48,), (37,), (5,))
def _(n):
    reassigned[(3,)](values(48), values(48), n, BLOCK=16)


@triton.jit
def recurrence(x_ptr, h_ptr, T, N, ld, REVERSE: tl.constexpr, BN: tl.constexpr):
    cols = tl.program_id(0) * BN + tl.arange(0, BN)
    xs = x_ptr + ((T - 1) * ld if REVERSE else 0) + cols
    hs = h_ptr + (T - 1) * ld + cols
    h = tl.zeros([BN], tl.float32)
    for _ in range(T):
        h = 0.5 * h + tl.load(xs, mask=cols < N)
        tl.store(hs, h, mask=cols < N)
        if REVERSE:
            xs -= ld
        else:
            xs += ld
        hs -= ld


@launches((5, 32, False), (4, 19, True), (0, 19, True))
def _(T, N, reverse):
    recurrence[(2,)](values(5, padded(N)), values(5, padded(N)), T, N, padded(N), REVERSE=reverse, BN=16)


@triton.jit
def read_back(h_ptr, T, N, ld, BN: tl.constexpr):
    """Each pass reads the row that the pass before it stored."""
    cols = tl.arange(0, BN)
    for t in range(1, T):
        previous = tl.load(h_ptr + (tl.program_id(0) * T + t - 1) * ld + cols, mask=cols < N)
        tl.store(h_ptr + (tl.program_id(0) * T + t) * ld + cols, previous + 1, mask=cols < N)
        tl.debug_barrier()


@launches((9, 128), (7, 37))
def _(T, N):
    read_back[(3,)](values(3 * T, padded(N)), T, N, padded(N), BN=128)


@triton.jit
def while_loop(x_ptr, y_ptr, K, ld, B: tl.constexpr):
    rows = tl.arange(0, B)
    tile = x_ptr + rows[:, None] * ld + rows[None, :]
    total = tl.zeros([B, B], tl.float32)
    done = 0
    while done < K:
        total += tl.load(tile, mask=done + rows[:, None] < K, other=0.0)
        tile += B * ld
        done += B
    total += tl.load(tile - B * ld, mask=(K > 0) & (done - B + rows[:, None] < K), other=0.0)
    tl.store(y_ptr + rows[:, None] * B + rows[None, :], total)


@launches((32,), (21,), (0,))
def _(K):
    while_loop[(1,)](values(max(K, 1), 32), values(16, 16), K, 32, B=16)


@triton.jit
def uneven_steps(x_ptr, steps_ptr, y_ptr, ld, B: tl.constexpr):
    row = x_ptr + tl.arange(0, B)
    total = tl.zeros([B], tl.float32)
    for i in range(5):
        step = tl.load(steps_ptr + i)
        if step == 0:
            row += ld
        elif step < 0:
            row -= 2 * ld
        elif step > 2:
            row += step * ld
        total = 2 * total + tl.load(row)
    tl.store(y_ptr + tl.arange(0, B), total)


@launches(([0, 3, -1, 1, 4],), ([-1, 0, 0, 2, -1],))
def _(steps):
    uneven_steps[(1,)](values(12, 32)[4:], indices(steps), values(16), 32, B=16)


@triton.jit
def chosen_view(a_ptr, b_ptr, y_ptr, K, V, FLIP: tl.constexpr, EVEN: tl.constexpr, B: tl.constexpr):
    if FLIP:
        block = tl.make_block_ptr(a_ptr, (V, K), (1, 32), (0, 0), (B, B), (0, 1))
    else:
        block = tl.make_block_ptr(a_ptr, (K, V), (32, 1), (0, 0), (B, B), (1, 0))
    at = tl.arange(0, B)
    live = None if EVEN else at < V
    source = a_ptr if tl.program_id(0) == 0 else b_ptr + 32
    x = tl.load(block, boundary_check=(0, 1), padding_option="zero") + tl.load(source + at, mask=at < K, other=0)
    if tl.program_id(0) == 1:
        target = y_ptr + at
    else:
        target = y_ptr + 32 + at
    tl.store(target, tl.sum(x * at[:, None], 0), mask=live)


@launches((16, 16, False, True), (11, 7, True, False))
def _(K, V, flip, even):
    chosen_view[(2,)](values(16, 32), values(64), values(64), K, V, FLIP=flip, EVEN=even, B=16)


@triton.jit
def sum_blocks(total, block, count, B: tl.constexpr, SKIP: tl.constexpr):
    if SKIP:
        block = tl.advance(block, (B, 0))
    for _ in range(count):
        total += tl.load(block, boundary_check=(0,), padding_option="zero").to(block.dtype.element_ty)
        block = block.advance((B, 0))
    return total


@triton.jit
def offsets_of(row, ld, B: tl.constexpr):
    return row * ld + tl.arange(0, B)


@triton.jit
def block_pointer_helper(x_ptr, y_ptr, M, ld, B: tl.constexpr):
    block = tl.make_block_ptr(x_ptr, (M, B), (ld, 1), (0, 0), (B, B), (1, 0))
    total = sum_blocks(tl.zeros([B, B], tl.float32), block, tl.cdiv(M, B), B, False)
    total = sum_blocks(total * 2, block, 1, B, SKIP=True)
    tl.store(y_ptr + offsets_of(tl.program_id(0), ld, B) + HALF, tl.sum(total, 0))


@launches((32,), (21,))
def _(M):
    block_pointer_helper[(2,)](values(M, 32), values(2, 32), M, 32, B=16)


@triton.jit
def early_return(x_ptr, slots_ptr, cache_ptr, N, ld, BN: tl.constexpr):
    token = tl.program_id(0)
    if tl.load(slots_ptr + token) < 0: return
    cols = tl.arange(0, BN); live = cols < N
    tl.store(cache_ptr + tl.load(slots_ptr + token) * ld + cols,  # the slot's row
             tl.load(x_ptr + token * ld + cols, mask=live), mask=live)


@launches((32,), (19,))
def _(N):
    early_return[(4,)](noise(4, 32), indices([5, -1, 0, 2], torch.int64), noise(6, 32), N, 32, BN=32)


@triton.jit
def per_row_lengths(x_ptr, lengths_ptr, y_ptr, ld, BN: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BN)
    live = cols < tl.load(lengths_ptr + row)
    x = tl.load(x_ptr + row * ld + cols, mask=live, other=0.0).to(tl.float32)
    x = tl.where(live, x, 0.0)
    tl.store(y_ptr + row * ld + cols, x - tl.sum(x), mask=live)
    tl.store(y_ptr + row * ld + BN + cols, 1.0)


@launches((torch.float16,), (torch.float32,))
def _(dtype):
    per_row_lengths[(5,)](values(5, 64, dtype=dtype), indices([32, 0, 5, -3, 16]), values(5, 64, dtype=dtype), 64, BN=32)


@triton.jit
def chunked(x_ptr, y_ptr, chunks_ptr, T, ld, BT: tl.constexpr):
    """The chunk is loaded, and may lie before the start."""
    chunk = tl.load(chunks_ptr + tl.program_id(0)).to(tl.int32)
    source = tl.make_block_ptr(x_ptr, (T, 16), (ld, 1), (chunk * BT, 0), (BT, 16), (1, 0))
    target = tl.make_block_ptr(y_ptr, (T, 16), (ld, 1), (chunk * BT, 0), (BT, 16), (1, 0))
    tl.store(target, tl.load(source, boundary_check=(0, 1)) + 1, boundary_check=(0, 1))


@launches((21,))
def _(T):
    chunked[(4,)](values(T, 32), values(T, 32), indices([2, -1, 0, 9], torch.int64), T, 32, BT=8)


@triton.autotune([triton.Config({"BLOCK": 32}), triton.Config({"BLOCK": 64})], key=["n"])
@triton.heuristics({"HAS_BIAS": lambda args: args["bias_ptr"] is not None})
@triton.jit(do_not_specialize=["n"])
def tuned(x_ptr, bias_ptr, y_ptr, n, HAS_BIAS: tl.constexpr, BLOCK: tl.constexpr):
    for start in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        at = start + tl.arange(0, BLOCK)
        x = tl.load(x_ptr + at, mask=at < n)
        if HAS_BIAS:
            x += tl.load(bias_ptr + at, mask=at < n)
        tl.store(y_ptr + at, x, mask=at < n)


@launches((256, True), (131, False))
def _(n, has_bias):
    tuned[(2,)](noise(n), noise(n) if has_bias else None, noise(n + 8), n)


@triton.jit
def pipelined(a_ptr, b_ptr, starts_ptr, gains_ptr, y_ptr, n, ld, B: tl.constexpr):
    """A loop that Triton pipelines, with descriptors that must be built inside it."""
    at = tl.arange(0, B)
    tile = at[:, None] * ld + at[None, :]
    total = tl.zeros([B, B], tl.float32)
    for i in range(n):
        start, end = tl.load(starts_ptr + i), tl.load(starts_ptr + i + 1)
        a = tl.load(a_ptr + start * ld + tile, mask=at[:, None] < end - start, other=0.0)
        b = tl.load(b_ptr + (end - 2 * start) * ld + tile)
        total = tl.dot(a * tl.load(gains_ptr + i), b, total)
    for i in range(n):
        total = tl.dot(tl.load(a_ptr + i * ld + tile) * tl.load(gains_ptr + i), tl.load(b_ptr + tile), total)
    tl.store(y_ptr + tile, total)


@launches((3,), (0,))
def _(n):
    a, b, gains = (values(*shape, dtype=torch.float16) for shape in ([80, 64], [99, 64], [3]))
    pipelined[(1,)](a, b[24:], indices([0, 9, 9, 11]), gains, values(64, 64), n, 64, B=64)


@triton.jit
def carried_choice(h_ptr, y_ptr, steps, ld, FLIP: tl.constexpr, B: tl.constexpr):
    rows, cols = tl.arange(0, B), tl.arange(0, 2 * B)
    if FLIP:
        tile = h_ptr + rows[None, :] * ld + cols[:, None]
        total = tl.zeros([2 * B, B], tl.float32)
    else:
        tile = h_ptr + rows[:, None] * ld + cols[None, :]
        total = tl.zeros([B, 2 * B], tl.float32)
    for _ in range(steps):
        total += tl.load(tile)
        tl.store(tile, total)
        tile += B * ld
    tl.store(y_ptr, tl.sum(total))


@launches((True,), (False,))
def _(flip):
    carried_choice[(1,)](values(24, 32), values(4), 3, 32, FLIP=flip, B=8)


@triton.jit
def wild_when_masked(x_ptr, ids_ptr, y_ptr, n, ld, B: tl.constexpr):
    """Where the mask is false, the address is nowhere near any tensor."""
    at = tl.arange(0, B)
    index = tl.load(ids_ptr + tl.program_id(0))
    total = tl.load(x_ptr + index * ld + at, mask=index < n, other=2.0) + tl.load(x_ptr + index, mask=index < n, other=0.0)
    total += tl.load(x_ptr + index + at, mask=index < n, other=0.0) + tl.load(x_ptr + index + at // 2, mask=index < n, other=0.0)
    tl.store(y_ptr + tl.program_id(0) * B + at, total)


@launches((2,))
def _(n):
    wild_when_masked[(3,)](values(2, 16), indices([1, 2**35, 0], torch.int64), values(48), n, 16, B=16)


@triton.jit
def pipelined_vectors(a_ptr, gains_ptr, y_ptr, n, B: tl.constexpr):
    """Blocks of under 128 bytes, aligned and not, that feed a dot in a loop."""
    at = tl.arange(0, B)
    tile = at[:, None] * B + at[None, :]
    total = tl.zeros([B, B], tl.float32)
    for i in range(n):
        a = tl.load(a_ptr + i * B * B + tile)
        total = tl.dot(a * tl.load(gains_ptr + i * B + at)[None, :], a, total)
    for i in range(n):
        a = tl.load(a_ptr + i * B * B + tile)
        total = tl.dot(a * tl.load(gains_ptr + i + at)[None, :], a, total)
    tl.store(y_ptr + tile, total)


@launches((5,))
def _(n):
    pipelined_vectors[(1,)](values(n, 16, 16, dtype=torch.float16), values(n, 16, dtype=torch.float16), values(16, 16), n, B=16)


@triton.jit
def parts_of_chunks(x_ptr, y_ptr, chunks_ptr, T, BT: tl.constexpr, BC: tl.constexpr):
    """A chunk's number comes from memory, and may be a padding -1."""
    start = tl.load(chunks_ptr + tl.program_id(0)) * BT + tl.program_id(1) * BC
    rows, cols = start + tl.arange(0, BC)[:, None], tl.arange(0, 16)[None, :]
    live = (rows >= 0) & (rows < T)
    tl.store(y_ptr + rows * 16 + cols, tl.load(x_ptr + rows * 16 + cols, mask=live, other=0.0) * 2, mask=live)


@launches((37,))
def _(n):
    parts_of_chunks[(3, 2)](values(n, 16), values(n, 16), indices([2, -1, 0]), n, BT=16, BC=8)


@triton.jit
def gated_recurrence(k_ptr, gates_ptr, states_ptr, T, EVERY: tl.constexpr, B: tl.constexpr):
    """A scalar that feeds a dot in a loop, and a state that is stored in every other pass."""
    at = tl.arange(0, B)
    tile = at[:, None] * B + at[None, :]
    state = tl.zeros([B, B], tl.float32)
    for i in range(tl.cdiv(T, B)):
        if i % EVERY == 0:
            tl.store(states_ptr + i // EVERY * B * B + tile, state)
        k = tl.load(k_ptr + i * B * B + tile, mask=i * B + at[:, None] < T, other=0.0)
        gate = tl.load(gates_ptr + (tl.minimum((i + 1) * B, T) - 1) * 3)
        state = tl.dot(tl.trans(k), (k * gate).to(k.dtype), state)


@launches((300,))
def _(n):
    k, gates = values(n, 64, dtype=torch.float16), values(3 * n + 1)[1:]
    gated_recurrence[(1,)](k, gates, values(3, 64, 64), n, EVERY=2, B=64)
