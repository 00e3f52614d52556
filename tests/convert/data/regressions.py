"""Small kernels that are easy to port wrongly, each in one way."""

import torch
import triton
import triton.language as tl
from launching import indices, launches, values


@triton.jit
def constexpr_step(x_ptr, y_ptr, start, stop, ld, STEP: tl.constexpr, B: tl.constexpr):
    """The number of passes depends on the sign of the step."""
    xs = x_ptr + tl.arange(0, B)
    for _ in range(start, stop, STEP):
        xs += ld
    tl.store(y_ptr + tl.arange(0, B), tl.load(xs))


@launches((4, 0, -1), (5, 0, -2), (0, 3, 2), (0, 3, -1))
def _(start, stop, step):
    constexpr_step[(1,)](values(8, 16), values(16), start, stop, 16, STEP=step, B=16)


@triton.jit
def swapped_pointers(x_ptr, y_ptr, steps, ld, B: tl.constexpr):
    at = tl.arange(0, B)
    front, back = x_ptr + at, x_ptr + 2 * ld + at
    total = tl.zeros([B], tl.float32)
    for step in range(steps):
        total += tl.load(front) * (step + 1)
        front, back = back, front + ld
    tl.store(y_ptr + at, total + tl.load(back))


@launches((0,), (3,), (4,))
def _(steps):
    swapped_pointers[(1,)](values(8, 16), values(16), steps, 16, B=16)


@triton.jit
def conditions_as_numbers(x_ptr, y_ptr, n, ld, B: tl.constexpr):
    """Times a stride they are int32. On their own they are int1, where 1 + 1 is 0."""
    at = tl.arange(0, B)
    rows = (tl.program_id(0) > 0) + at[:, None]
    total = tl.load(x_ptr + rows * ld + at[None, :], mask=rows < n, other=0.0)
    for step in range(3):
        total += tl.load(x_ptr + (step > 0) * ld + (step > 1) * ld + at)[None, :]
    tl.store(y_ptr + (tl.program_id(0) * B + at[:, None]) * ld + at[None, :], total)


@launches((7,))
def _(n):
    conditions_as_numbers[(2,)](values(8, 16), values(16, 16), n, 16, B=8)


@triton.jit
def one_element_tensors(x_ptr, ids_ptr, y_ptr, ld, B: tl.constexpr):
    at = tl.arange(0, B)
    row = tl.load(ids_ptr + tl.arange(0, 1))
    n = tl.sum(tl.load(ids_ptr + tl.arange(0, 8)), 0, keep_dims=True)
    tl.store(y_ptr + at[None, :], tl.load(x_ptr + row[:, None] * ld + at[None, :], mask=(at < n)[None, :], other=0.0))


@launches(())
def _():
    one_element_tensors[(1,)](values(4, 16), indices([3, 1, 0, 2, 0, 0, 4, 1]), values(16), 16, B=16)


@triton.jit
def rows_before_the_base(x_ptr, ids_ptr, y_ptr, middle, ld, B: tl.constexpr):
    at = tl.arange(0, B)
    columns = x_ptr + middle + at[None, :]
    halved = tl.load(columns + (at[:, None] // 2 - 2) * ld)
    picked = tl.load(columns + (tl.load(ids_ptr + at)[:, None] - 3) * ld)
    tl.store(y_ptr + at[:, None] * ld + at[None, :], halved + picked)


@launches(())
def _():
    rows_before_the_base[(1,)](values(8, 16), indices([3, 1, 0, 2, 6, 0, 4, 1]), values(8, 16), 64, 16, B=8)


@triton.jit
def steps_back_sometimes(x_ptr, y_ptr, middle, ld, B: tl.constexpr):
    """The running row is negative, and is no index from memory."""
    xs = x_ptr + middle + tl.arange(0, B)
    total = tl.zeros([B], tl.float32)
    for step in range(4):
        total += tl.load(xs)
        if step != tl.program_id(0):
            xs -= ld
    tl.store(y_ptr + tl.program_id(0) * B + tl.arange(0, B), total)


@launches(())
def _():
    steps_back_sometimes[(2,)](values(8, 16), values(32), 64, 16, B=16)


@triton.jit
def masked_rows_of_no_known_width(y_ptr, steps, ld, B: tl.constexpr):
    """Rounding the largest extent up to 16 bytes would overflow."""
    at = tl.arange(0, B)
    for step in range(steps):
        tl.store(y_ptr + at[:, None] * ld + step % 3 * B + at[None, :], step, mask=at[:, None] % 2 == 0)


@launches((torch.float32,), (torch.float16,))
def _(dtype):
    masked_rows_of_no_known_width[(1,)](values(8, 32, dtype=dtype), 3, 32, B=8)


@triton.jit
def unsigned_bounds(x_ptr, ids_ptr, y_ptr, B: tl.constexpr):
    """Here `stop - start` would wrap around."""
    at = tl.arange(0, B)
    start, stop = tl.load(ids_ptr).to(tl.uint8), tl.load(ids_ptr + 1).to(tl.uint8)
    count = tl.sum(tl.load(x_ptr + at) > 4)
    total = tl.load(x_ptr + at, mask=at + start < stop, other=0.0)
    total += tl.load(x_ptr + at, mask=at + 12 < count, other=0.0)
    tl.store(y_ptr + at, total)


@launches((5, 2), (2, 5))
def _(start, stop):
    unsigned_bounds[(1,)](values(16), indices([start, stop]), values(16), B=16)


@triton.jit
def bound_beyond_int32(x_ptr, limit_ptr, y_ptr, B: tl.constexpr):
    at = tl.arange(0, B)
    tl.store(y_ptr + at, tl.load(x_ptr + at, mask=at < tl.load(limit_ptr), other=0.0))


@launches((2**63 - 1,), (2**32 + 3,), (5,))
def _(limit):
    bound_beyond_int32[(1,)](values(16), indices([limit], torch.int64), values(16), B=16)


@triton.jit
def small_shifted_block(x_ptr, y_ptr, ld, B: tl.constexpr):
    """Its rows are fewer than the warps can share."""
    rows, columns = tl.arange(0, B)[:, None], tl.arange(0, B)[None, :]
    tl.store(y_ptr + rows * ld + columns + 3, tl.load(x_ptr + rows * ld + columns + 3))


@launches((torch.float32,), (torch.float16,))
def _(dtype):
    small_shifted_block[(1,)](values(8, 16, dtype=dtype), values(8, 16, dtype=dtype), 16, B=8)


@triton.jit
def one_value_in_two_widths(y_ptr, B: tl.constexpr):
    """Writing the old bytes back after the shorter store would undo the longer one."""
    at = tl.arange(0, B)
    tl.store(y_ptr + at, 1.5, mask=at < 5)
    if tl.program_id(0) == 1:
        tl.store(y_ptr + at, 1.5, mask=at < 7)


@launches(())
def _():
    one_value_in_two_widths[(3,)](values(16), B=16)


@triton.jit
def base_before_the_tensor(x_ptr, y_ptr, n, ld, B: tl.constexpr):
    """The rows are all masked off, and a load that is wholly out of range reads at the descriptor's base."""
    at = tl.arange(0, B)
    rows = (tl.program_id(0) + 1) * B + at[:, None]
    tile = x_ptr + (rows - 4) * ld + at[None, :]
    total = tl.load(tile, mask=rows < n, other=0.0) + tl.load(tile + 1, mask=rows < n, other=0.0)
    tl.store(y_ptr + (tl.program_id(0) * B + at[:, None]) * ld + at[None, :], total)


@launches((5,), (11,))
def _(n):
    base_before_the_tensor[(2,)](values(8, 16), values(16, 16), n, 16, B=8)


@triton.jit
def flags_of_other_types(x_ptr, y_ptr, n, ld, B: tl.constexpr):
    """A condition as the step of a pointer, and one that folds to the integer 0."""
    at = tl.arange(0, B)
    xs = x_ptr + at
    if n > 2:
        xs += (tl.program_id(0) > 0) * ld
    shifted = tl.load(x_ptr + at + 1, mask=(tl.program_id(0) < n) & (at < 9) & (1 < 0), other=0.0)
    tl.store(y_ptr + tl.program_id(0) * B + at, tl.load(xs) + shifted)


@launches((3,))
def _(n):
    flags_of_other_types[(2,)](values(2, 16), values(32), n, 16, B=16)


@triton.jit
def no_live_rows(x_ptr, ids_ptr, y_ptr, plane, ld, B: tl.constexpr):
    """A padding program has the plane -1, and only the mask of its rows says so."""
    at = tl.arange(0, B)
    rows = tl.load(ids_ptr + 8 + tl.program_id(0) * B + at)
    xs = x_ptr + tl.load(ids_ptr + tl.program_id(0)) * plane + rows[:, None] * ld + at[None, :]
    tile = tl.load(xs, mask=rows[:, None] >= 0, other=0.0)
    tl.store(y_ptr + (tl.program_id(0) * B + at[:, None]) * ld + at[None, :], tile)


@launches(())
def _():
    ids = indices([1, -1, *[0] * 6, 3, 1, -1, 0, 2, 2, -1, 1, *[-1] * 8])
    no_live_rows[(2,)](values(2, 4, 16), ids, values(16, 16), 64, 16, B=8)


@triton.jit
def tests_that_go_one_way(x_ptr, y_ptr, n, B: tl.constexpr):
    """The compiler sees run-time tests here, and so compiles the arms that the port leaves out."""
    at = tl.arange(0, B)
    total = tl.zeros([B], tl.float32)
    if n > 2:
        if n > 2:
            x = tl.load(x_ptr + at)
        else:
            x = tl.load(x_ptr + B + at)
            x *= 2
        total += x + (tl.load(x_ptr + at) if n > 2 else tl.load(x_ptr + B + at))
    tl.store(y_ptr + at, total)


@launches((3,), (2,))
def _(n):
    tests_that_go_one_way[(1,)](values(32), values(16), n, B=16)


@triton.jit
def rows_along_the_last_axis(x_ptr, ids_ptr, y_ptr, ld, B: tl.constexpr):
    at = tl.arange(0, B)
    rows = tl.load(ids_ptr + at[None, :])
    tl.store(y_ptr + at[:, None] * ld + at[None, :], tl.load(x_ptr + rows * ld + at[:, None]))


@launches(())
def _():
    rows_along_the_last_axis[(1,)](values(8, 16), indices([3, 1, 0, 2, 6, 0, 4, 1]), values(8, 16), 16, B=8)


@triton.jit
def tails_of_no_live_rows(ids_ptr, y_ptr, z_ptr, m, n, plane, ld, B: tl.constexpr):
    """The old bytes of a tail are loaded too, through a base that is before the tensor."""
    at = tl.arange(0, B)
    rows = (tl.program_id(0) + 1) * B + at[:, None]
    tl.store(y_ptr + (rows - 4) * ld + at[None, :], 1.5, mask=(rows < m) & (at[None, :] < n))
    slots = tl.load(ids_ptr + 8 + tl.program_id(0) * B + at)[:, None]
    zs = z_ptr + tl.load(ids_ptr + tl.program_id(0)) * plane + slots * ld + at[None, :]
    tl.store(zs, 2.5, mask=(slots >= 0) & (at[None, :] < n))


@launches(())
def _():
    ids = indices([1, -1, *[0] * 6, 3, 1, -1, 0, 2, -1, -1, -1, *[-1] * 8])
    tails_of_no_live_rows[(2,)](ids, values(8, 16), values(2, 4, 16), 11, 5, 64, 16, B=8)


@triton.jit
def columns_of_short_rows(x_ptr, y_ptr, n, stride, B: tl.constexpr):
    """The constants show that the stride is not 1, and hardly a multiple of 16 bytes."""
    rows = tl.arange(0, B)
    xs = x_ptr + rows * stride
    tl.store(y_ptr + rows, tl.load(xs, mask=rows < n) + tl.load(xs + 2, mask=rows < n), mask=rows < n)


@launches((3,), (16,))
def _(width):
    columns_of_short_rows[(1,)](values(7, width), values(16), 7, width, B=8)


@triton.jit
def column_by_argument(x_ptr, y_ptr, column, stride, B: tl.constexpr):
    rows = tl.arange(0, B)
    tl.store(y_ptr + rows, tl.load(x_ptr + rows * stride + column))


@launches((0,), (5,))
def _(column):
    column_by_argument[(1,)](values(8, 16), values(8), column, 16, B=8)


@triton.jit
def diagonal(x_ptr, y_ptr, stride_0, stride_1, B: tl.constexpr):
    at = tl.arange(0, B)
    tl.store(y_ptr + at, tl.load(x_ptr + at * stride_0 + at * stride_1))


@launches(())
def _():
    diagonal[(1,)](values(8, 8), values(8), 8, 1, B=8)


@triton.jit
def strides_of_a_transpose(w_ptr, y_ptr, stride_k, stride_n, YR: tl.constexpr, YC: tl.constexpr, B: tl.constexpr):
    """Only the launch shows which strides are the innermost."""
    rows, columns = tl.arange(0, B)[:, None], tl.arange(0, B)[None, :]
    tl.store(y_ptr + rows * YR + columns * YC, tl.load(w_ptr + rows * stride_k + columns * stride_n))


@launches(())
def _():
    w, y = values(8, 16), values(8, 16)
    strides_of_a_transpose[(1,)](w, y, w.stride(1), w.stride(0), y.stride(0), y.stride(1), B=8)


@triton.jit
def box_before_the_tensor(x_ptr, y_ptr, shift, ld, B: tl.constexpr):
    """The rows before the tensor pass the triangular test only in columns that another test masks off."""
    rows, columns = tl.arange(0, B)[:, None] - 4, tl.arange(0, B)[None, :]
    tile = tl.load(x_ptr + rows * ld + columns, mask=(columns >= shift) & (rows >= columns - shift), other=0.0)
    tl.store(y_ptr + (rows + 4) * ld + columns, tile)


@launches((4,))
def _(shift):
    box_before_the_tensor[(1,)](values(4, 16), values(8, 16), shift, 16, B=8)


@triton.jit
def dead_rows_of_a_shifted_scatter(ids_ptr, y_ptr, n, ld, B: tl.constexpr):
    at = tl.arange(0, B)
    slots = tl.load(ids_ptr + at)[:, None]
    tl.store(y_ptr - B + slots * ld + at[None, :], 1.5, mask=(slots >= 0) & (at[None, :] < n))


@launches((5,))
def _(n):
    dead_rows_of_a_shifted_scatter[(1,)](indices([3, 1, -1, 4, 2, -1, -1, 5]), values(8, 16), n, 16, B=8)


@triton.jit
def shift_of_either_sign(x_ptr, y_ptr, n, shift, ld, B: tl.constexpr):
    """No program reads row 0, so nothing says that the shifted base lies in the tensor."""
    at = tl.arange(0, B)
    rows = (tl.program_id(0) + 1) * B + at[:, None]
    tile = tl.load(x_ptr + (rows + shift) * ld + at[None, :], mask=rows < n, other=0.0)
    tl.store(y_ptr + (rows - B) * ld + at[None, :], tile)


@launches((11, -8))
def _(n, shift):
    shift_of_either_sign[(2,)](values(8, 16), values(16, 16), n, shift, 16, B=8)


@triton.jit
def constant_truths(x_ptr, y_ptr, n, FLAG: tl.constexpr, B: tl.constexpr):
    """True is an int1, where the 1 that it folds to is an int32."""
    at, pid = tl.arange(0, B), tl.program_id(0)
    skips = False
    if FLAG:
        skips = True
    total = tl.load(x_ptr + at + 1, mask=(at < n) & ((pid < 1) | (1 < 2)), other=0.0)
    total += tl.load(x_ptr + at + 2, mask=(at < n) & ~tl.where(pid > 0, True, False), other=0.0)
    live = (at < n) & ~skips
    skips = 5
    total += tl.load(x_ptr + at, mask=live, other=0.0)
    tl.store(y_ptr + pid * B + at, total + skips)


@launches((True,), (False,))
def _(flag):
    constant_truths[(2,)](values(32), values(32), 9, FLAG=flag, B=16)


@triton.jit
def kept_below_the_docstring(x_ptr, y_ptr, n, B: tl.constexpr):
    """The port keeps a copy of `n`."""
    at = tl.arange(0, B)
    live = at < n
    n = tl.load(x_ptr + B).to(tl.int32)
    tl.store(y_ptr + at, tl.load(x_ptr + at + n * n * B, mask=live, other=0.0))


@launches(())
def _():
    kept_below_the_docstring[(1,)](indices([1] * 48), values(16), 9, B=16)


@triton.jit
def _load_all(pointers):
    return tl.load(pointers)


@triton.jit
def offset_of_one_arm_in_a_helper(x_ptr, y_ptr, steps, FLAG: tl.constexpr, B: tl.constexpr):
    """The running offset that the helper needs exists only where the flag is set."""
    at = tl.arange(0, B)
    if FLAG:
        for step in range(steps):
            at += step
    tl.store(y_ptr + tl.arange(0, B), _load_all(x_ptr + at))


@launches((True,), (False,))
def _(flag):
    offset_of_one_arm_in_a_helper[(1,)](values(32), values(16), 4, FLAG=flag, B=16)


@triton.jit
def base_past_the_tensor(x_ptr, y_ptr, n, plane, ld, B: tl.constexpr):
    """The last program's rows are all masked off, and its plane does not exist."""
    at, pid = tl.arange(0, B), tl.program_id(0)
    rows = pid * B + at[:, None]
    tile = tl.load(x_ptr + pid * plane + rows * ld + at[None, :], mask=rows < n, other=0.0)
    tl.store(y_ptr + rows * ld + at[None, :], tile)


@launches(())
def _():
    base_past_the_tensor[(3,)](values(2, 11, 16), values(24, 16), 11, 176, 16, B=8)


@triton.jit
def rounding_below_zero(x_ptr, y_ptr, n, SHIFT: tl.constexpr, B: tl.constexpr):
    """Constants round down, and variables towards zero. An argument of 1 is a constant."""
    at = x_ptr + B + tl.arange(0, B)
    one, count, shift = 1, n, SHIFT
    first, second, third, fourth = at + (one - 2) % 3, at + (count - 2) // 2, at + shift // 2, at + SHIFT // 2 * 4
    one, count, shift = 0, 0, 0
    total = tl.load(first) + 2 * tl.load(second) + 4 * tl.load(third) + 8 * tl.load(fourth)
    tl.store(y_ptr + tl.arange(0, B), total + one + count + shift)


@launches((1, -3), (5, 3))
def _(n, shift):
    rounding_below_zero[(1,)](values(48), values(16), n, SHIFT=shift, B=16)


@triton.jit
def flag_in_a_variable(x_ptr, y_ptr, ld, FLAG: tl.constexpr, B: tl.constexpr):
    """There it is an int1: its inverse is no -2, and its sums wrap around."""
    at, flag = tl.arange(0, B), FLAG
    live, moved = (at < 9) & ~flag, x_ptr + at + (flag + (tl.program_id(0) < 1)) * ld
    moved += (flag + flag) * ld + -flag * ld
    flag = 3
    tl.store(y_ptr + at, tl.load(x_ptr + at, mask=live, other=0.0) + tl.load(moved) + flag)


@launches((True,), (False,))
def _(flag):
    flag_in_a_variable[(1,)](values(3, 16), values(16), 16, FLAG=flag, B=16)


@triton.jit
def no_lane_of_a_broadcast_is_live(x_ptr, y_ptr, row, first, end, ld, B: tl.constexpr):
    """Each bound admits some lanes, and the two together none. The row does not exist then."""
    rows, columns = tl.arange(0, B)[:, None], tl.arange(0, B)[None, :]
    tile = tl.load(x_ptr + row * ld + columns + rows * 0, mask=(rows >= first) & (rows < end), other=0.0)
    tl.store(y_ptr + rows * ld + columns, tile)


@launches((1, 2, 5), (9, 5, 2))
def _(row, first, end):
    no_lane_of_a_broadcast_is_live[(1,)](values(2, 16), values(8, 16), row, first, end, 16, B=8)


@triton.jit
def bits_as_a_condition(x_ptr, y_ptr, bits, wanted, B: tl.constexpr):
    """Two numbers that are not zero may have no bit in common."""
    at = tl.arange(0, B)
    tl.store(y_ptr + at, tl.load(x_ptr + at, mask=tl.where(bits & wanted, at < 5, False), other=0.0))


@launches((6, 2), (4, 2))
def _(bits, wanted):
    bits_as_a_condition[(1,)](values(16), values(16), bits, wanted, B=16)


@triton.jit
def rows_of_a_chosen_tensor(x_ptr, z_ptr, y_ptr, plane, ld, FLAG: tl.constexpr, B: tl.constexpr):
    """Rows of two strides are counted in 16 bytes, so the launch check asks the choice for its element size."""
    planes, at = tl.arange(0, 2)[:, None, None], tl.arange(0, B)
    rows = tl.maximum(at - 1, 0)[None, :, None]
    tiles = tl.load((x_ptr if FLAG else z_ptr) + planes * plane + rows * ld + at[None, None, :])
    tl.store(y_ptr + at[:, None] * ld + at[None, :], tl.sum(tiles, 0))


@launches((True,), (False,))
def _(flag):
    rows_of_a_chosen_tensor[(1,)](values(2, 8, 16), values(2, 8, 16), values(8, 16), 128, 16, FLAG=flag, B=8)


@triton.jit
def constant_shift_of_either_sign(x_ptr, y_ptr, n, SHIFT: tl.constexpr, B: tl.constexpr):
    """A constexpr may be negative too."""
    at = (tl.program_id(0) + 1) * B + tl.arange(0, B)
    tl.store(y_ptr + at, tl.load(x_ptr + SHIFT + at, mask=at < n, other=0.0))


@launches((21, -16))
def _(n, shift):
    constant_shift_of_either_sign[(2,)](values(16), values(48), n, SHIFT=shift, B=16)
