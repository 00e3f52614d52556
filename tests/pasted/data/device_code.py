"""The device code that ports carry, at the ends of its integers' ranges and on every kind of element."""
import itertools
import random
from unittest import mock

import pasted
import torch
import triton
import triton.language as tl
from pasted import (
    _coordinate, _extent, _gather_elements, _load_column, _load_elements, _load_window,
    _make_column_descriptor, _round_up, _scatter_rows_exact, _store_clipped, _store_exact, _store_masked,
    _store_scalar, _store_window, _widen,
)
from running import DEVICE, MODE, main

MAX, FAR = 2**31 - 1, 2**31 - 2**20
triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device=DEVICE))


def tensor(values, dtype=torch.int32):
    return torch.tensor(list(values), dtype=dtype, device=DEVICE)


def clamp(value, low, high):
    return min(max(value, low), high)


@triton.jit
def saturate(values, out, CONSTANT: tl.constexpr = None):
    if CONSTANT is None:
        results = saturated(tl.load(values + tl.program_id(0)), values)
    else:
        results = saturated(CONSTANT, values)
    for i in tl.static_range(4):
        tl.store(out + 4 * tl.program_id(0) + i, results[i])


@triton.jit
def saturated(value, ptr):
    tl.static_assert(_widen(value).dtype == tl.int64)
    tl.static_assert(_coordinate(value).dtype == tl.int32)
    return _widen(value), _coordinate(value), _extent(value), _round_up(_extent(value), ptr)


def test_integers_saturate():
    def check(values, dtype, constant=None):
        out, lanes = tensor([0] * 4 * len(values), torch.int64), 16 // dtype.itemsize
        saturate[(len(values),)](tensor([0] if constant else values, dtype), out, constant)
        for value, results in zip(values, out.view(-1, 4).tolist()):
            rounded = -(-clamp(value, 0, 2**31 - 16) // lanes) * lanes
            assert results == [clamp(value, -(2**61), 2**61), clamp(value, -FAR, FAR), clamp(value, 0, MAX), rounded]

    for dtype in (torch.int8, torch.uint8, torch.int32, torch.uint32, torch.int64, torch.uint64):
        limits = torch.iinfo(dtype)
        check([limits.min, 0, 5, limits.max - 20, limits.max - 1, limits.max], dtype)
    check([False, True], torch.bool)
    for constant in (-7, 2**31, 2**63):
        check([constant], torch.int32, constant)


@triton.jit
def store_block(x, widths, offsets, FORM: tl.constexpr):
    width, offset = tl.load(widths), tl.load(offsets)
    value, zero = tl.arange(0, 64) + 1, 0
    if FORM == "exact":
        _store_exact(tl.make_tensor_descriptor(x, [_round_up(width, x)], [1], [64]), [offset], value, width)
    elif FORM == "clipped":
        _store_clipped(tl.make_tensor_descriptor(x, [_extent(width)], [1], [64]), x, [offset], value)
    elif FORM == "rows":
        desc = tl.make_tensor_descriptor(x, [1, _round_up(width, x)], [16, 1], [1, 64])
        _scatter_rows_exact(desc, tl.full([1], zero, tl.int32), offset, value[None, :], width)
    elif FORM == "masked":
        _store_masked(x, [width], [1], [offset], value)
    else:
        _store_window(x, [width], [1], [offset], value)


def check_store(x, form, width, offset, width_type=torch.int32, offset_type=torch.int32):
    first = clamp(offset - 64, 0, len(x) - 1)
    around = x[first : first + 192].fill_(-1)
    store_block[(1,)](x, tensor([width], width_type), tensor([offset], offset_type), form)
    columns = range(first, first + len(around))
    expected = [column - offset + 1 if offset <= column < min(offset + 64, width) else -1 for column in columns]
    assert around.tolist() == expected, (form, width, offset)


def test_a_store_takes_any_width():
    x = torch.empty(256, dtype=torch.int8, device=DEVICE)
    for form in ("exact", "clipped", "rows", "masked", "window"):
        check_store(x, form, MAX, 64)
        check_store(x, form, 253, 192, torch.uint8)
    for form in ("exact", "masked", "window"):
        for width in (2**32 + 3, 2**63 - 1):
            check_store(x, form, width, 64, torch.int64)


def test_a_store_ends_with_int32():
    if MODE != "interpreter":  # it copies whole tensors
        x = torch.empty(2**31 + 64, dtype=torch.int8, device=DEVICE)
        for form in ("exact", "clipped", "rows", "masked", "window"):
            check_store(x, form, 2**31 - 19, 2**31 - 64)
        for form in ("clipped", "masked", "window"):
            check_store(x, form, MAX, 2**31 - 64)
        check_store(x, "window", MAX, MAX - 10)
        check_store(x, "window", 2**31 + 20, MAX - 10, torch.uint32)


@triton.jit
def load_window(x, out, widths, offsets):
    tl.store(out + tl.arange(0, 64), _load_window(x, [tl.load(widths)], [1], [tl.load(offsets)], [64]))


def test_a_window_takes_any_offset():
    x, out = tensor(range(1, 257)), tensor([0] * 64)
    for width, offset, width_type, offset_type in [
        (MAX, -(2**31), torch.int32, torch.int32),
        (-(2**31), 5, torch.int32, torch.int32),
        (200, MAX, torch.int32, torch.int32),
        (3, 5, torch.uint32, torch.int32),
        (200, -5, torch.uint32, torch.int32),
        (200, 101, torch.uint8, torch.int8),
        (200, -128, torch.uint8, torch.int8),
        (200, -(2**32), torch.int64, torch.int64),
        (2**63 - 1, -(2**63), torch.int64, torch.int64),
    ]:
        load_window[(1,)](x, out, tensor([width], width_type), tensor([offset], offset_type))
        assert out.tolist() == [at + 1 if 0 <= at < width else 0 for at in range(offset, offset + 64)], (width, offset)
        check_store(x.clone(), "window", width, offset, width_type, offset_type)


@triton.jit
def copy_column(x, out, rows):
    tl.store(out + tl.arange(0, 8), _load_column(_make_column_descriptor(x + 1, [rows], [4], [8]), [tl.cast(0, tl.int32)]))


def test_an_outer_extent_saturates():
    copy_column[(1,)](tensor(range(32)), out := tensor([0] * 8), 2**32 + 2)
    assert out.tolist() == list(range(1, 32, 4))


@triton.jit
def load_elements(x, y, out, LOAD: tl.constexpr):
    i = tl.arange(0, 8)
    tl.store(out + i, LOAD(tl.where(i % 2 == 0, x + i, y + i), i != 3, -1))


def test_elements_may_lie_far_apart():
    x, y = tensor(range(8)), tensor(range(10, 18))  # the model keeps storages 2**48 bytes apart
    if MODE == "card":
        whole = torch.empty(2**33 + 2**20, dtype=torch.int32, device=DEVICE)
        x, y = whole[:8].copy_(x), whole[-8:].copy_(y)
    has_gather = MODE != "card" or torch.cuda.get_device_capability()[0] == 10
    for load in [_load_elements, _gather_elements][: 1 + has_gather]:
        load_elements[(1,)](x, y, out := tensor([0] * 8), load)
        assert out.tolist() == [0, 11, 2, -1, 4, 15, 6, 17]
        load_elements[(1,)](x, x, out, load)
        assert out.tolist() == [0, 1, 2, -1, 4, 5, 6, 7]


@triton.jit
def move_lanes(x, y, out, where, live, LOAD: tl.constexpr, WRITE: tl.constexpr):
    i = tl.arange(0, 2)[:, None] * 8 + tl.arange(0, 8)
    at, mask = tl.load(where + i), tl.load(live + i)
    if LOAD is None:
        tl.store(out + i, tl.load(x + at, mask, 1))
        getattr(tl, WRITE)(y + at, tl.load(x + i), mask)
    else:
        tl.store(out + i, LOAD(x + at, mask, 1))
        WRITE(y + at, tl.load(x + i), mask)


def test_elements_and_runs_do_what_pointers_do():
    """`prove` relies on it. The lanes come in runs that may overlap, and those that are masked off point anywhere."""
    rng = random.Random(0)
    has_gather = MODE != "card" or torch.cuda.get_device_capability()[0] == 10
    loads = itertools.cycle([pasted._load_runs, _load_elements, _gather_elements][: 2 + has_gather])
    writes = [("store", dtype) for dtype in (torch.bool, torch.int8, torch.float16, torch.float32, torch.int64)]
    writes += [("atomic_add", torch.float32), *((f"atomic_{name}", torch.int32) for name in ("add", "min", "max", "and", "or", "xor"))]
    for (write, dtype), form in itertools.product(writes, ("elements", "runs")):
        starts = [0, 87, *rng.choices(range(88), k=8)]
        at = [start + i for start in starts for i in range(rng.randint(2, 4))][:16]
        is_first = [write != "store" or place not in at[:lane] for lane, place in enumerate(at)]
        live = [first and rng.random() < 0.8 for first in is_first]
        at = [place if is_live else rng.choice([-(2**50), 2**50, place]) for place, is_live in zip(at, live)]
        x, y = (tensor([rng.randint(-1, 99) * rng.randint(0, 1) for _ in range(92)], dtype) for _ in "xy")
        results = []
        for functions in ((None, write), (next(loads), getattr(pasted, f"_{write}_{form}"))):
            results.append([y.clone(), tensor([0] * 16, dtype)])
            written, out = results[-1]
            move_lanes[(1,)](x[1:], written[1:], out, tensor(at, torch.int64), tensor(live, torch.bool), *functions)
        assert all(map(torch.equal, *results)), (write, dtype, form, at, live)


@triton.jit
def write_odd_lanes(x, values, WRITE: tl.constexpr):
    i = tl.arange(0, 16)
    WRITE(x, [tl.cast(11, tl.int32)], [1], [tl.cast(0, tl.int32)], tl.load(values + i), i % 2 == 1)


def check_odd_lanes(write, old, new, combine):
    x, expected = old.clone(), old.cpu().clone()
    write_odd_lanes[(1,)](x, new, write)
    expected[1:11:2] = combine(old.cpu(), new.cpu())[1:11:2]
    assert x.view(torch.uint8).tolist() == expected.view(torch.uint8).tolist(), (write, old.dtype)


def test_a_masked_store_keeps_the_bits_of_other_lanes():
    torch.manual_seed(0)
    for dtype in (torch.int8, torch.float16, torch.float32, torch.int64):
        old, new = torch.randint(0, 256, (2, 16 * dtype.itemsize), dtype=torch.uint8).to(DEVICE).view(dtype)
        check_odd_lanes(_store_masked, old, new, lambda old, new: new)


def test_a_masked_atomic_keeps_the_bits_of_other_lanes():
    old, new = tensor(range(-70, 90, 10)), tensor(range(50, -62, -7))
    combiners = {"add": torch.add, "min": torch.minimum, "max": torch.maximum}
    for name in ("add", "min", "max", "and", "or", "xor"):
        combine = combiners.get(name) or getattr(torch, f"bitwise_{name}")
        check_odd_lanes(getattr(pasted, f"_atomic_{name}_masked"), old, new, combine)
    check_odd_lanes(pasted._atomic_and_masked, old.long().view(torch.uint64), new.long().view(torch.uint64), torch.bitwise_and)
    check_odd_lanes(pasted._atomic_add_masked, tensor([-0.0] * 16, torch.float32), new.float(), torch.add)


@triton.jit
def scatter(out, values, SHARING: tl.constexpr):
    _store_scalar(out + tl.program_id(0) // SHARING, tl.load(values + tl.program_id(0)))


def test_of_several_values_stored_to_one_element_one_stays_whole():
    """On the card the programs race. Under the model, their atomics are applied in every order."""
    for dtype in (torch.int32, torch.int64):
        values = tensor([0b0110, -8, 0b0011], dtype)
        if MODE == "card":
            values = torch.randint(-(2**31), 2**31, (2**12, 16), device=DEVICE).to(dtype) * 0x10001
            scatter[(values.numel(),)](out := tensor([0] * 2**12, dtype), values, 16)
            assert (out[:, None] == values).any(dim=1).all()
        elif MODE == "model":
            from tileport.runtime.model.builder import _ATOMICS, Builder

            steps = []
            with mock.patch.object(Builder, "create_descriptor_reduce", lambda _, *step: steps.append(step)):
                scatter[(3,)](tensor([0] * 4, dtype), values, 3)
            words = steps[0][2].data.dtype
            for old, order in itertools.product((0, 5, -1), itertools.permutations(steps)):
                cells = tensor([old] * len(steps[0][2].data), dtype).numpy().view(words)
                for kind, _, operand, _ in order:
                    cells = _ATOMICS[kind.name](cells, operand.data)
                first, *others = cells.view(values.numpy().dtype).tolist()
                assert first in values.tolist() and set(others) == {old}


main(globals())
