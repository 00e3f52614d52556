"""Small kernels with one known property each."""

import a_package_that_is_not_installed
import triton
import triton.language as tl


@triton.autotune(a_package_that_is_not_installed.configs(), key=["n"])
@triton.jit
def scale(source, target, n, BLOCK: tl.constexpr, FACTOR: tl.constexpr = 2.0):
    lanes = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + lanes, tl.load(source + lanes, lanes < n) * FACTOR, lanes < n)


@triton.jit
def _wrapped(source, lanes, n):
    return tl.load(source + (lanes + 3) % n)


@triton.jit
def gather_wrapped(source, target, n, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    tl.store(target + lanes, _wrapped(source, lanes, n))


@triton.jit
def scatter(source, indices, target, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    tl.store(target + tl.load(indices + lanes), tl.load(source + lanes))


@triton.jit
def gather_rows(source, indices, target, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows, lanes = tl.arange(0, ROWS), tl.arange(0, BLOCK)
    tile = tl.load(source + tl.load(indices + rows)[:, None] * BLOCK + lanes[None, :])
    tl.store(target + rows[:, None] * BLOCK + lanes[None, :], tile)


@triton.jit
def gather_in_loop(source, indices, target, steps, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for _ in range(steps):
        total += tl.load(source + tl.maximum(lanes - 1, 0))
        source += BLOCK
    tl.store(target + tl.load(indices) * BLOCK + lanes, total)


@triton.jit
def mismatched_slice(source, target, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    joined = tl.insert_slice(tl.zeros((2 * BLOCK,), tl.float16), tl.load(source + lanes), (0,), (BLOCK,), (1,))
    tl.store(target + tl.arange(0, 2 * BLOCK), joined)


@triton.jit
def transpose_flat_tile(source, target, n, BLOCK: tl.constexpr):
    lanes = tl.arange(0, 3 * BLOCK)
    tile = tl.load(source + lanes, lanes < n)
    tl.store(target + lanes, tl.reshape(tl.trans(tl.reshape(tile, (BLOCK, 3))), (3 * BLOCK,)))
