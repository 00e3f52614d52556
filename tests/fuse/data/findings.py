"""One fault for each kernel. A comment names the code that its line must get."""
import torch
import triton
import triton.language as tl
import triton.language as language
from triton.language.extra.cann import extension
from triton.runtime import driver

from by_version import get_element

CORES = 48


def cores():
    return driver.active.utils.get_device_properties(0)["num_vectorcore"]


@triton.jit
def joined(state, x, y):
    t = tl.arange(0, 64)
    old = tl.load(state + t, mask=t < 3, other=0.0)
    new = tl.load(x + t - 3, mask=t >= 3, other=0.0)  # TP501
    tl.store(y + t, tl.where(t < 3, old, new))


@triton.jit
def bound_that_always_holds(x, y, n):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(y + i, tl.load(x + i, mask=(i >= 0) & (i < n)), mask=i < n)


@triton.jit
def middle_section(x, y, LO: tl.constexpr, HI: tl.constexpr):
    i = tl.arange(0, 64)
    tl.store(y + i, tl.load(x + i, mask=(LO - 1 < i) & (i < HI), other=0.0))


@triton.jit
def kept_and_dropped_masks(x, y, n):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    a = tl.load(x + i - 2, mask=(i >= 2) & (i < n), other=0.0)
    a += tl.load(x + i - 3, mask=i - 3 >= 0, other=0.0)  # TP501
    a += tl.load(x + i - 4, mask=(i > 3) & (i < n), other=0.0)  # TP501
    a += tl.where(i == 0, 0, tl.load(x + i - 1, mask=i < n))  # TP501
    if tl.program_id(0) > 0:
        a += tl.load(x + i - 5)
    tl.store(y + i, a + tl.load(x + n - 64 + tl.arange(0, 64)))


@triton.jit
def block_pointers(x, y, n):
    start = tl.program_id(0) * 64
    a = tl.load(tl.make_block_ptr(x, (n,), (1,), (start - 3,), (64,), (0,)), boundary_check=(0,))  # TP501
    for back in range(tl.cdiv(n, 64) * 64 - 64, -64, -64):
        a += tl.load(tl.make_block_ptr(x, (n,), (1,), (back,), (64,), (0,)), boundary_check=(0,))
    tl.store(y + start + tl.arange(0, 64), a)


@triton.jit
def search(x, y, n):
    low = 0
    while low < n:
        if low < 7:
            low += 2
        tl.store(y + low + tl.arange(0, 64), 0.0)
        low += 1


@triton.jit
def loaded_start(x, y, chunks, n):
    # tileport: repeats=unique
    t = tl.load(chunks + tl.program_id(0)) * 64 + tl.arange(0, 64)
    tl.store(y + t, tl.load(x + t, mask=(t >= 0) & (t < n), other=0.0), mask=(t >= 0) & (t < n))


@triton.jit
def wrapped_rows(x, y, n):
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 64)[None, :]
    tl.store(y + rows * 64 + columns, tl.load(x + rows % n * 64 + columns))  # TP512


@triton.jit
def one_of_the_indices(x, indices, y):
    t = tl.arange(0, 64)
    tl.store(y + t, tl.load(x + get_element(tl.load(indices + t), (3,)) * 64 + t))


@triton.jit
def clamped(x, y, n):
    t = tl.arange(0, 64)
    tl.store(y + t, tl.load(x + tl.maximum(t - n, 0)))  # TP502


@triton.jit
def selected(x, y, n):
    t = tl.arange(0, 64)
    tl.store(y + t, tl.load(x + tl.where(t < n, t, 0)))  # TP502


@triton.jit
def circular(x, y, n):
    t = tl.arange(0, 64)
    tl.store(y + t, tl.load(x + (t + 5) % n))  # TP502


@triton.jit
def divided(x, y, n):
    t = tl.arange(0, 64)
    tl.store(y + t, tl.load(x + t // n))  # TP502


@triton.jit
def paired(x, y):
    t = tl.arange(0, 64)
    tl.store(y + t, tl.load(x + (t ^ 1)))  # TP502


@triton.jit
def gathered(x, indices, y):
    t = tl.arange(0, 64)
    tl.store(y + t, tl.load(x + tl.load(indices + t).to(tl.int64)))  # TP502


@triton.jit
def scalars_may_be_anything(x, indices, y, n):
    t = tl.arange(0, 64)
    tl.store(y + t, tl.load(x + tl.maximum(tl.load(indices) % n, 0) * 64 + t))


@triton.jit
def slices(x, y):
    t = tl.arange(0, 64)
    whole = language.insert_slice(tl.zeros((128,), tl.float16), tl.load(x + t), (0,), (64,), (1,))  # TP503
    tl.store(y + t, extension.extract_slice(whole, (32,), (64,), (1,)))


@triton.jit
def short_axis(x, y, W: tl.constexpr):
    rows = tl.arange(0, 256)
    tile = tl.load(x + rows[:, None] * W + tl.arange(0, W)[None, :])  # TP504
    tl.store(y + rows, tl.sum(tile, 1))


@triton.jit
def short_axis_turned(x, y):
    rows, columns = tl.arange(0, 256), tl.arange(0, 3)
    tile = tl.trans(tl.load(x + rows[:, None] * 3 + columns[None, :]))
    tl.store(y + columns[:, None] * 256 + rows[None, :], tile)


@triton.jit
def two_tiles(x, z, y, BLOCK: tl.constexpr):
    # tileport: compile x=*fp32 z=*fp32 y=*fp32 BLOCK=28672
    i = tl.arange(0, BLOCK)
    a = tl.load(x + i)
    b = tl.load(z + i)
    tl.store(y + i, a + b)  # TP505


@triton.jit
def one_tile(x, y):
    # tileport: compile x=*fp32 y=*fp32
    i = tl.arange(0, 28672)
    a = tl.load(x + i)
    b = a * 2
    tl.store(y + i, b)


@triton.jit
def fixed_step(x, n, STEP: tl.constexpr):
    for tile in range(tl.program_id(0), n, STEP):  # TP506
        tl.store(x + tile * 64 + tl.arange(0, 64), 0.0)


@triton.jit
def persistent(x, n):
    for tile in range(tl.program_id(0), n, tl.num_programs(0)):
        tl.store(x + tile * 64 + tl.arange(0, 64), 0.0)


@triton.jit
def fill(x, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 0.0)


@triton.jit
def unordered(state, indices):
    row = tl.load(indices + tl.program_id(0)).to(tl.int64)
    tl.store(state + row * 64 + tl.arange(0, 64), 0.0)  # TP508


@triton.jit
def misspelt_policy(state, indices):
    # tileport: repeats=uniq
    tl.store(state + tl.load(indices + tl.program_id(0)) * 64 + tl.arange(0, 64), 0.0)  # TP508


# tileport: repeats=unique
@triton.jit
def promised(state, indices):
    tl.store(state + tl.load(indices + tl.program_id(0)) * 64 + tl.arange(0, 64), 0.0)


@triton.jit
def ranges(y, starts):
    start, end = tl.load(starts + tl.program_id(0)), tl.load(starts + tl.program_id(0) + 1)
    t = tl.arange(0, 64)
    tl.store(y + start + t, 0.0, mask=t < end - start)


@triton.jit
def strided_ranges(y, starts, step):
    start, end = tl.load(starts + tl.program_id(0) * step), tl.load(starts + (tl.program_id(0) + 1) * step)
    t = tl.arange(0, 64)
    tl.store(y + start + t, 0.0, mask=t < end - start)


def launch(x, y, n):
    short_axis[(1,)](x, y, W=3)
    fixed_step[(cores(),)](x, n, 40)
    persistent[(min(n, cores()),)](x, n)
    persistent[(CORES,)](x, n)  # TP506
    persistent[(min(n, 40),)](x, n)  # TP506
    fill[(64,)](x, 64)
    size = 1 << 24
    grid = lambda meta: (triton.cdiv(size, meta["BLOCK"]),)
    fill[grid](x, BLOCK=128)  # TP507
    fill[(triton.cdiv(x.numel(), 64),)](x, 64)  # TP510
