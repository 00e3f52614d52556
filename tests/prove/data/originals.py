"""Each has a right port in ports.py, into which the tests plant faults."""

import triton
import triton.language as tl


@triton.jit
def rows_kernel(x, out, n, stride, B: tl.constexpr, GAIN: tl.constexpr = 2.0):
    row, cols = tl.program_id(0), tl.arange(0, B)
    v = tl.load(x + row * stride + cols, mask=cols < n, other=0.0)
    tl.store(out + row * stride + cols, v * GAIN - tl.sum(v), mask=cols < n)


@triton.jit
def product_kernel(x, y, out, m, n, stride, B: tl.constexpr):
    rows, inner = tl.program_id(0) * B + tl.arange(0, B), tl.arange(0, B)
    left, right = x + (rows % m)[:, None] * stride + inner[None, :], y + inner[:, None] * B + inner[None, :]
    total = tl.zeros([B, B], tl.float32)
    for k in range(0, n, B):
        a = tl.load(left, mask=inner[None, :] < n - k, other=0.0)
        total = tl.dot(a, tl.load(right, mask=inner[:, None] < n - k, other=0.0), total)
        left += B
        right += B * B
    tl.store(out + rows[:, None] * B + inner[None, :], total, mask=rows[:, None] < m)


@triton.jit
def block_kernel(x, out, m, n, stride, B: tl.constexpr):
    source = tl.make_block_ptr(x, (m, n), (stride, 1), (tl.program_id(0) * B - 1, 0), (B, B), (1, 0))
    total, done = tl.zeros([B], tl.float32), 0
    while done < n:
        total += tl.sum(tl.load(source, boundary_check=(0, 1), padding_option="zero"), 1)
        source = tl.advance(source, (0, B))
        done += B
    tl.store(out + tl.program_id(0) * B + tl.arange(0, B), total)


@triton.jit
def hashed_kernel(ids, counts, n, B: tl.constexpr):
    at = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(counts + at, tl.load(ids + at, mask=at < n) * 1103515245 + 12345, mask=at < n)


@triton.jit
def unsigned_kernel(x, out, n: tl.uint32, B: tl.constexpr):
    cols = tl.arange(0, B)
    tl.store(out + cols, tl.load(x + cols, mask=cols.to(tl.uint32) + n < 8, other=0.0))


@triton.jit
def picked_kernel(x, ids, out, stride, B: tl.constexpr):
    row = tl.load(ids + tl.program_id(0))
    if row < 0:
        return
    tl.atomic_add(out + tl.arange(0, B), tl.load(x + row * stride + tl.arange(0, B)), sem="relaxed")


@triton.jit
def reread_kernel(x, out, B: tl.constexpr):
    cols = tl.arange(0, B)
    tl.store(out + cols, tl.load(x + cols))
    tl.debug_barrier()
    tl.store(x + cols, tl.load(out + B + cols) + tl.load(out + cols))


@triton.jit
def twice_kernel(x, out, B: tl.constexpr):
    cols = tl.arange(0, B)
    tl.store(out + cols, tl.load(x + cols))
    tl.store(out + cols, tl.load(out + cols) + 1)


@triton.jit
def counter_kernel(ids, counts, B: tl.constexpr):
    ticket = tl.atomic_add(counts, 1)
    tl.store(ids + ticket * B + tl.arange(0, B), tl.cumsum(tl.arange(0, B), 0))


@triton.jit
def turns_kernel(x, out, B: tl.constexpr):
    at = tl.arange(0, B)[:, None] * B + tl.arange(0, B)[None, :]
    tl.atomic_add(out + at, tl.load(x + at), sem="relaxed")


@triton.jit
def times(a, b):
    return a * b


@triton.jit
def helped_kernel(ids, counts, n, stride):
    at = times(tl.program_id(0), stride)
    tl.store(counts + at, times(tl.load(ids + at), n).to(tl.int64) >> 32)


@triton.jit
def limited_kernel(x, out, m, n, B: tl.constexpr):
    at = tl.multiple_of(tl.program_id(0) * B + tl.arange(0, B), B)
    tl.store(out + at, tl.load(x + at, mask=(at < n) & (at <= m), other=0.0))


@triton.jit
def either_kernel(x, out, stride, B: tl.constexpr):
    row, cols = tl.program_id(0), tl.arange(0, B)
    tl.store(out + row * B + cols, tl.load(x + row * stride + cols))


@triton.jit
def summed_kernel(x, y, out, m, n, B: tl.constexpr):
    cols = tl.arange(0, B)
    tl.store(out + cols, tl.load(x + cols))
    total = tl.zeros([B], tl.float32)
    for _ in range(0, n.to(tl.int64), B):
        total += tl.load(out + cols)
    tl.store(y + cols, total)


@triton.jit
def chosen_kernel(x, y, out, m, B: tl.constexpr):
    cols = tl.arange(0, B)
    tl.store(out + cols, tl.load(x + cols))
    tl.store(y + cols, tl.load(tl.where(m > 0, out, x) + cols))


@triton.jit
def parted_kernel(x, out, B: tl.constexpr):
    tl.store(out + tl.arange(0, B), 1.0)
    for _ in range(2):
        tl.debug_barrier()
    tl.store(x, tl.load(out + 1))


@triton.jit
def released_kernel(out, counts, B: tl.constexpr):
    tl.store(out + tl.arange(0, B), 1.0)
    tl.atomic_add(counts, 1, sem="release")


@triton.jit
def fenced_kernel(out, B: tl.constexpr):
    tl.store(out + tl.arange(0, B), 1.0)
    if not triton.knobs.runtime.interpret:
        tl.inline_asm_elementwise("fence.sc.gpu; mov.u32 $0, 0;", "=r", [], tl.int32, False, 1)


def clear(arguments, **_):
    arguments["out"].zero_()


@triton.heuristics({"LOW": lambda a: a["n"] < 8, "HIGH": lambda a: a["n"] > 8})
@triton.autotune([triton.Config({"T": 1}, pre_hook=clear), triton.Config({"T": 2}, pre_hook=clear)], key=[])
@triton.jit
def tuned_kernel(out, n, T: tl.constexpr, LOW: tl.constexpr, HIGH: tl.constexpr):
    tl.atomic_add(out, T + LOW - HIGH)


@triton.jit
def sequence_kernel(x, ids, out, B: tl.constexpr):
    first, cols = tl.load(ids).to(tl.int64), tl.program_id(0) * B + tl.arange(0, B)
    tl.store(out + cols, tl.load(x + (first + 3) * B + cols, mask=(cols < B) & (first != -4), other=0.0))


@triton.jit
def unrolled_kernel(x, out, B: tl.constexpr):
    for start in tl.static_range(0, 2 * B, B):
        cols = start + tl.arange(0, B)
        tl.store(out + cols, tl.load(x + tl.arange(0, B)), mask=cols < B)


@triton.jit
def striding_kernel(out, m, stride, B: tl.constexpr):
    for row in range(m):
        for start in range(0, 2 * B, B):
            tl.store(out + row * stride + start + tl.arange(0, B), row)


@triton.jit
def divided_kernel(x, ids, out, n, B: tl.constexpr):
    cols, total = tl.arange(0, B), tl.zeros([B], tl.float32)
    size = tl.load(ids + cols, mask=cols < 12, other=-1) + 1
    for k in range(n):
        total += tl.load(x + k // size, mask=cols < 12, other=0.0)
    tl.store(out + cols, total, mask=cols < 12)


@triton.jit
def unsound_kernel(x, out, n, B: tl.constexpr):
    cols, total = tl.arange(0, B), tl.zeros([B], tl.float32)
    for k in range(n):
        tl.assume(n < 0)
        total += tl.load(x + k * B + cols)
    tl.store(out + cols, total)


@triton.jit
def padded_kernel(x, ids, out, B: tl.constexpr):
    pad, cols = tl.load(ids).to(tl.int64), tl.program_id(0) * B + tl.arange(0, B)
    if pad > 0 and pad <= 8:
        tl.store(out + cols, tl.load(x + (8 - pad) * B + cols, mask=cols < B, other=0.0))


@triton.jit
def patched_kernel(out, n, B: tl.constexpr):
    tl.store(out + tl.arange(0, B), 0.0)
    tl.store(out + (n - 1) * B + tl.arange(0, B), 1.0)


@triton.jit
def scattered_kernel(x, ids, out, n, B: tl.constexpr):
    at = tl.arange(0, B)
    rows = tl.load(ids + at)
    tl.store(out + 3 * at, tl.load(x + rows, at < n, 2.0), at != 3)


@triton.jit
def counted_kernel(x, y, out, B: tl.constexpr):
    at = tl.arange(0, B)
    tl.atomic_add(out + at, tl.load(tl.where(at % 2 == 0, x, y) + at))
    tl.debug_barrier()
    tl.store(out + B + at, tl.load(out + (B - 1 - at)))


@triton.jit
def paged_kernel(x, out, n, stride, B: tl.constexpr):
    at = tl.arange(0, B)
    tl.store(out.to(tl.pointer_type(tl.float16)) + at // n * stride + at % n, tl.load(x + at % n))
