"""Right ports of originals.py, with no launch check."""

import torch
import triton
import triton.language as tl

triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8))


@triton.jit
def wait():
    if not triton.knobs.runtime.interpret:
        tl.inline_asm_elementwise("cp.async.bulk.wait_group 0; mov.u32 $0, 0;", "=r", [], tl.int32, False, 1)
    tl.debug_barrier()


@triton.jit
def rows_kernel(x, out, n, stride, B: tl.constexpr, GAIN: tl.constexpr = 2.0):
    if n <= 0:
        return
    row = tl.program_id(0)
    v = tl.make_tensor_descriptor(x, [row + 1, n], [stride, 1], [1, B]).load([row, 0]).reshape(B)
    whole = tl.make_tensor_descriptor(out + row * stride, [tl.cdiv(n, 4) * 4], [1], [B])
    whole.store([0], tl.where(tl.arange(0, B) < n, v * GAIN - tl.sum(v), whole.load([0])))


@triton.jit
def product_kernel(x, y, out, m, n, stride, B: tl.constexpr):
    if m <= 0:
        return
    top = tl.program_id(0) * B
    left = tl.make_tensor_descriptor(x, [m, n], [stride, 1], [B, B])
    right = tl.make_tensor_descriptor(y, [n, B], [B, 1], [B, B])
    total = tl.zeros([B, B], tl.float32)
    for k in range(0, n, B):
        total = tl.dot(left.load([top, k]), right.load([k, 0]), total)
    tl.make_tensor_descriptor(out, [m, B], [B, 1], [B, B]).store([top, 0], total)


@triton.jit
def block_kernel(x, out, m, n, stride, B: tl.constexpr):
    rows = (tl.program_id(0) * B - 1 + tl.arange(0, B).to(tl.int64))[:, None]
    cols = tl.arange(0, B).to(tl.int64)[None, :]
    total, done = tl.zeros([B], tl.float32), 0
    while done < n:
        total += tl.sum(tl.load(x + rows * stride + cols, mask=(rows >= 0) & (rows < m) & (cols < n), other=0.0), 1)
        cols += B
        done += B
    tl.store(out + tl.program_id(0) * B + tl.arange(0, B), total)


@triton.jit
def hashed_kernel(ids, counts, n, B: tl.constexpr):
    at = tl.program_id(0) * B + tl.arange(0, B)
    keys = tl.make_tensor_descriptor(ids, [n], [1], [B]).load([tl.program_id(0) * B])
    tl.store(counts + at, keys * 1103515245 + 12345, mask=at < n)


@triton.jit
def unsigned_kernel(x, out, n: tl.uint32, B: tl.constexpr):
    cols = tl.arange(0, B)
    v = tl.load(x + cols, mask=n + cols.to(tl.uint32) < 8, other=0.0)
    tl.make_tensor_descriptor(out, [B], [1], [B]).store([0], v)


@triton.jit
def picked_kernel(x, ids, out, stride, B: tl.constexpr):
    row = tl.load(ids + tl.program_id(0))
    if row >= 0:
        v = tl.make_tensor_descriptor(x + row * stride, [B], [1], [B]).load([0])
        tl.make_tensor_descriptor(out, [B], [1], [B]).atomic_add([0], v)


@triton.jit
def reread_kernel(x, out, B: tl.constexpr):
    source, target = tl.make_tensor_descriptor(x, [B], [1], [B]), tl.make_tensor_descriptor(out, [2 * B], [1], [B])
    target.store([0], source.load([0]))
    wait()
    source.store([0], target.load([B]) + target.load([0]))


@triton.jit
def twice_kernel(x, out, B: tl.constexpr):
    target = tl.make_tensor_descriptor(out, [B], [1], [B])
    target.store([0], tl.make_tensor_descriptor(x, [B], [1], [B]).load([0]))
    wait()
    target.store([0], target.load([0]) + 1)


@triton.jit
def counter_kernel(ids, counts, B: tl.constexpr):
    ticket = tl.atomic_add(counts, 1)
    start = ids + ticket * B
    tl.store(start + tl.arange(0, B), tl.cumsum(tl.arange(0, B), 0))


@triton.jit
def _gather_rows(desc, B: tl.constexpr, TURNS: tl.constexpr, STEP: tl.constexpr):
    block = tl.zeros([B, B], tl.float32)
    for i in range(TURNS):
        block = tl.where(tl.arange(0, B)[:, None] == i, desc.load([i * STEP, 0]), block)
    return block


@triton.jit
def _atomic_add_rows(desc, block, TURNS: tl.constexpr, EVERY: tl.constexpr):
    for i in range(TURNS):
        desc.atomic_add([i % EVERY, 0], tl.gather(block, tl.full([1, block.shape[1]], i % EVERY, tl.int32), 0))


@triton.jit
def turns_kernel(x, out, B: tl.constexpr):
    block = _gather_rows(tl.make_tensor_descriptor(x, [B, B], [B, 1], [1, B]), B, B, 1)
    _atomic_add_rows(tl.make_tensor_descriptor(out, [B, B], [B, 1], [1, B]), block, B, B)


@triton.jit
def helped_kernel(ids, counts, n, stride):
    at = tl.program_id(0) * stride
    tl.store(counts + at, (tl.load(ids + at) * n).to(tl.int64) >> 32)


@triton.jit
def limited_kernel(x, out, m, n, B: tl.constexpr):
    top, v = tl.multiple_of(tl.program_id(0) * B, B), tl.zeros([B], tl.float32)
    if n > 0 and m >= 0:
        v = tl.make_tensor_descriptor(x, [tl.minimum(n - 1, m) + 1], [1], [B]).load([top])
    tl.store(out + tl.multiple_of(top + tl.arange(0, B), B), v)


@triton.jit
def either_kernel(x, out, stride, B: tl.constexpr):
    row = x + tl.program_id(0) * stride
    if stride % 4 == 0:
        v = tl.make_tensor_descriptor(row, [B], [1], [B]).load([0])
    else:
        v = tl.load(row + tl.arange(0, B))
    tl.store(out + tl.program_id(0) * B + tl.arange(0, B), v)


@triton.jit
def summed_kernel(x, y, out, m, n, B: tl.constexpr):
    target = tl.make_tensor_descriptor(out, [B], [1], [B])
    target.store([0], tl.load(x + tl.arange(0, B)))
    wait()
    v, total = target.load([0]), tl.zeros([B], tl.float32)
    for _ in range(0, n.to(tl.int64), B):
        total += v
    tl.store(y + tl.arange(0, B), total)


@triton.jit
def chosen_kernel(x, y, out, m, B: tl.constexpr):
    cols = tl.arange(0, B)
    tl.store(out + cols, tl.load(x + cols))
    tl.debug_barrier()
    if m > 0:
        v = tl.make_tensor_descriptor(out, [B], [1], [B]).load([0])
    else:
        v = tl.load(x + cols)
    tl.store(y + cols, v)


@triton.jit
def parted_kernel(x, out, B: tl.constexpr):
    tl.store(out + tl.arange(0, B), 1.0)
    for _ in range(2):
        tl.debug_barrier()
    tl.store(x, tl.load(out + 1))


@triton.jit
def released_kernel(out, counts, B: tl.constexpr):
    tl.store(tl.arange(0, B) + out, tl.full([B], 1.0, tl.float32))
    tl.atomic_add(counts, 1, sem="release")


@triton.jit
def fenced_kernel(out, B: tl.constexpr):
    tl.store(tl.arange(0, B) + out, tl.full([B], 1.0, tl.float32))
    if not triton.knobs.runtime.interpret:
        tl.inline_asm_elementwise("fence.sc.gpu; mov.u32 $0, 0;", "=r", [], tl.int32, False, 1)


def clear(arguments, **_):
    arguments["out"].zero_()


@triton.heuristics({"LOW": lambda a: a["n"] < 8, "HIGH": lambda a: a["n"] > 8})
@triton.autotune([triton.Config({"T": 1}, pre_hook=clear), triton.Config({"T": 2}, pre_hook=clear)], key=[])
@triton.jit
def tuned_kernel(out, n, T: tl.constexpr, LOW: tl.constexpr, HIGH: tl.constexpr):
    tl.atomic_add(out, LOW + T - HIGH)


@triton.jit
def misnamed(out):
    tl.store(out + tl.program_id(0), 0)


@triton.jit
def sequence_kernel(x, ids, out, B: tl.constexpr):
    first, start, v = tl.load(ids).to(tl.int64), tl.program_id(0) * B, tl.zeros([1, B], tl.float32)
    if first != -4:
        v = tl.make_tensor_descriptor(x + first * B, [4, B], [B, 1], [1, B]).load([3, start])
    tl.store(out + tl.program_id(0) * B + tl.arange(0, B), v.reshape(B))


@triton.jit
def unrolled_kernel(x, out, B: tl.constexpr):
    for start in tl.static_range(0, 2 * B, B):
        tl.make_tensor_descriptor(out, [B], [1], [B]).store([start], tl.make_tensor_descriptor(x, [B], [1], [B]).load([0]))


@triton.jit
def striding_kernel(out, m, stride, B: tl.constexpr):
    for row in range(m):
        for start in range(0, 2 * B, B):
            target = tl.make_tensor_descriptor(out + row * stride, [2 * B], [1], [B])
            target.store([start], tl.full([B], row, tl.float32))


@triton.jit
def divided_kernel(x, ids, out, n, B: tl.constexpr):
    cols, total = tl.arange(0, B), tl.zeros([B], tl.float32)
    size = tl.load(ids + cols, mask=cols < 12, other=-1) + 1
    for k in range(n):
        total += tl.load(x + k // size, mask=cols < 12, other=0.0)
    tl.store(cols + out, total, mask=cols < 12)


@triton.jit
def unsound_kernel(x, out, n, B: tl.constexpr):
    cols, total = tl.arange(0, B), tl.zeros([B], tl.float32)
    for k in range(n):
        tl.assume(n < 0)
        total += tl.load(x + k * B + cols)
    tl.store(cols + out, total)


@triton.jit
def padded_kernel(x, ids, out, B: tl.constexpr):
    pad, start = tl.load(ids).to(tl.int64), tl.program_id(0) * B
    if pad > 0 and pad <= 8:
        v = tl.make_tensor_descriptor(x + (8 - pad) * B, [1, B], [B, 1], [1, B]).load([0, start])
        tl.store(out + (start + tl.arange(0, B)), v.reshape(B))


@triton.jit
def patched_kernel(out, n, B: tl.constexpr):
    tl.make_tensor_descriptor(out, [B], [1], [B]).store([0], tl.zeros([B], tl.float32))
    wait()
    tl.make_tensor_descriptor(out + (n - 1) * B, [B], [1], [B]).store([0], tl.full([B], 1.0, tl.float32))


# The test pastes the support functions that these call.
@triton.jit
def scattered_kernel(x, ids, out, n, B: tl.constexpr):
    at = tl.arange(0, B)
    rows = _load_runs(ids + at)
    v = _load_elements(x + rows, at < n, 2.0)
    _store_elements(out + 3 * at, v, at != 3)


@triton.jit
def counted_kernel(x, y, out, B: tl.constexpr):
    at = tl.arange(0, B)
    _atomic_add_elements(out + at, _gather_elements(tl.where(at % 2 == 0, x, y) + at))
    _finish_stores()
    _store_elements(out + B + at, _load_elements(out + (B - 1 - at)))


@triton.jit
def paged_kernel(x, out, n, stride, B: tl.constexpr):
    at = tl.arange(0, B)
    _store_runs(out.to(tl.pointer_type(tl.float16)) + at // n * stride + at % n, _load_runs(x + at % n))
