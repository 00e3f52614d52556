"""Guards that the host and the kernel may see differently, and names that mean two things."""

import torch
import triton
import triton.language as tl
from launching import launches, values

WIDTH = tl.constexpr(12)
FLOATS = tl.pointer_type(tl.float32)


@triton.jit
def run_time_guards(x_ptr, y_ptr, beta, shift, skip, ld, B: tl.constexpr):
    at = tl.program_id(0) * ld + tl.arange(0, B)
    total = tl.zeros([B], tl.float32)
    if beta == 1.0:  # in fp32
        total += tl.load(x_ptr + at, mask=tl.arange(0, B) < 8, other=0.0)
    if shift % 2 != 1:  # -3 % 2 is -1
        total += 2 * tl.load(x_ptr + at, mask=tl.arange(0, B) < 12, other=0.0)
    if ~skip:
        total += 1
    else:
        total += 4 * tl.load(x_ptr + at)
    tl.store(y_ptr + at, total)


@launches((1.0000000000000002, -3, True), (0.5, 3, False))
def _(beta, shift, skip):
    run_time_guards[(3,)](values(3, 16), values(3, 16), beta, shift, skip, 16, B=16)


@triton.jit
def compiled_but_not_run(a_ptr, b_ptr, c_ptr, d_ptr, y_ptr, ld, MODE: tl.constexpr, B: tl.constexpr):
    """Each condition is constant, and yet Triton compiles the code under it."""
    row = tl.program_id(0)
    at, total = row * ld + tl.arange(0, B), tl.zeros([B], tl.float32)
    use = MODE == 1
    if use:
        total += tl.load(a_ptr + at)
    if (row == 0) & (MODE == 1):
        total += tl.load(b_ptr + at)
    if tl.cdiv(MODE * B * 2, B) > 1:
        total += tl.load(c_ptr + at)
    tl.store(y_ptr + row * B + tl.arange(0, B), total + 1)
    if MODE == 0:
        return
    tl.store(d_ptr + at, total)


@launches((0, 17), (1, 16))
def _(mode, ld):
    compiled_but_not_run[(3,)](*(values(3, ld) for _ in range(4)), values(3, 16), ld, MODE=mode, B=16)


@triton.jit
def unused_under_a_guard(x_ptr, parts_ptr, y_ptr, n, groups, splits, B: tl.constexpr):
    at = tl.arange(0, B)
    total = tl.zeros([B], tl.float32) + 1
    if groups > 0:
        total += tl.load(x_ptr + at, mask=at < n // groups, other=0.0)
    if splits > 1:  # Triton makes a constant of 1, so the tensor may then be None
        total += tl.load(parts_ptr + at)
    tl.store(y_ptr + at, total)


@launches((0, 1), (2, 2))
def _(groups, splits):
    unused_under_a_guard[(1,)](values(16), values(16) if splits > 1 else None, values(16), 24, groups, splits, B=16)


@triton.jit
def _clipped(x_ptr, at, n):
    return tl.load(x_ptr + at, mask=at < WIDTH, other=0.0) + tl.load(x_ptr + at, mask=at < n % WIDTH, other=0.0)


@triton.jit
def shadowed_global(x_ptr, y_ptr, n, WIDTH, B: tl.constexpr):
    tl.store(y_ptr + tl.arange(0, B), _clipped(x_ptr, tl.arange(0, B), n) + WIDTH)


@triton.jit
def global_in_an_extent(x_ptr, y_ptr, n, min, B: tl.constexpr):
    at = tl.arange(0, B)
    x = _clipped(x_ptr, at, n) + tl.load(x_ptr + at, mask=(at < n) & (at < WIDTH), other=0.0)
    tl.store(y_ptr + at, x + min)


@launches((19,))
def _(n):
    shadowed_global[(1,)](values(16), values(16), n, 4, B=16)
    global_in_an_extent[(1,)](values(16), values(16), n, 4, B=16)


@triton.jit
def computed_row_before_the_batch(x_ptr, y_ptr, batch_stride, ld, B: tl.constexpr):
    """Row -1 of the second batch is the last of the first."""
    program, at = tl.program_id(0), tl.arange(0, B)
    batch = x_ptr + (tl.program_id(1) + 1) * batch_stride
    counted = tl.sum((at < program).to(tl.int32) - (at == B - 1).to(tl.int32))
    divided = 2 // tl.minimum(2 * program - 1, B) // 2
    tl.store(y_ptr + program * B + at, tl.load(batch + counted * ld + at) + 2 * tl.load(batch + divided * ld + at))


@launches(())
def _():
    computed_row_before_the_batch[(2, 1)](values(4, 16), values(2, 16), 32, 16, B=16)


@triton.jit
def annotated(x_ptr: FLOATS, y_ptr: "*fp16", B: tl.constexpr):
    tl.store(y_ptr + tl.arange(0, B), tl.load(x_ptr + tl.arange(0, B)))


@launches(())
def _():
    annotated[(1,)](values(16), values(16, dtype=torch.float16), B=16)


@triton.jit
def dead_rows_of_a_plane_past_the_tensor(x_ptr, y_ptr, n, plane, plane_stride, ld, B: tl.constexpr):
    at = tl.arange(0, B)
    rows, live = tl.minimum(at, n)[:, None], (plane + at < n)[:, None]
    x = tl.load(x_ptr + plane * plane_stride + rows * ld + at[None, :], mask=live, other=0.0)
    tl.store(y_ptr + at[:, None] * B + at[None, :], x + 1)


@launches((1,), (3,))
def _(plane):
    dead_rows_of_a_plane_past_the_tensor[(1,)](values(3, 16, 16), values(16, 16), 3, plane, 256, 16, B=16)
