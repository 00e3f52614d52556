"""Kernels that the stock interpreter cannot run, or gets wrong. Each test compares with torch.

They need TRITON_INTERPRET=1 and must also run where pytest is missing: `language.py` prints each one's failure, or null.
"""
import contextvars
import functools
import json
import resource
import traceback

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.cuda.libdevice import tanh
from triton.tools.tensor_descriptor import TensorDescriptor

from tileport.runtime.model import HardwareFault, hardware_model
from tileport.runtime.model.launch import Launch

gather = tl.gather
SCALE = tl.constexpr(2.0)


def assert_close(found, wanted):
    """As torch's own for fp32, which takes a second to import."""
    assert found.shape == wanted.shape and torch.allclose(found, wanted, rtol=1.3e-6, atol=1e-5), (found, wanted)


def fault_of(launch):
    try:
        launch()
    except HardwareFault as fault:
        return fault.kind


@triton.jit
def loops(out, n, scale, LIMIT: tl.constexpr):
    total = 0.0
    for i in range(min(LIMIT, n)):
        total += i.to(tl.float32) * scale.to(tl.float32)
    for i in tl.range(max(n, LIMIT) - 1, 0, -2, num_stages=2):
        total += (SCALE * i).to(tl.float32)
    tl.store(out, total)
    tl.store(out + 1, (-n // 4).to(tl.float32))
    tl.store(out + 2, -LIMIT.value // 4)


def test_loops_scalars_and_builtins():
    for n, total, quotient in ((3, 3 * 0.5 + 2 * (4 + 2), 0), (7, 10 * 0.5 + 2 * (6 + 4 + 2), -1)):
        out = torch.zeros(3)
        loops[(1,)](out, n, 0.5, 5)
        assert out.tolist() == [total, quotient, -2], out


@triton.jit
def tile(pointer):
    return pointer + tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]


@triton.jit
def bf16(a_ptr, b_ptr, sums, products, smaller):
    a, b = tl.load(tile(a_ptr)), tl.load(tile(b_ptr))
    tl.store(tile(sums), a * b + a)
    tl.store(tile(products), tl.dot(a, b.T))
    tl.store(tile(smaller), tl.where(a < b and not a < 0, a, -b))


def test_bf16():
    a, b, sums, products, smaller = torch.randn(5, 16, 16).bfloat16()
    bf16[(1,)](a, b, sums, products, smaller)
    assert torch.equal(sums, a * b + a)
    assert torch.equal(products, (a.double() @ b.double().T).float().bfloat16())
    assert torch.equal(smaller, torch.where((a < b) & (a >= 0), a, -b))


@triton.jit
def functions(x_ptr, out):
    x = tl.load(tile(x_ptr))
    tl.store(tile(out), tanh(x) + libdevice.fast_expf(x) + libdevice.pow(tl.abs(x), 1.5) + libdevice.round(x))
    tl.store(tile(out + 256), gather(x, 15 - tile(0) % 16, 1))


def test_libdevice_and_rebound_builtins():
    x, out = torch.randn(16, 16), torch.zeros(2, 16, 16)
    functions[(1,)](x, out)
    assert_close(out[0], x.tanh() + x.exp() + x.abs() ** 1.5 + x.round())
    assert torch.equal(out[1], x.flip(1))


@triton.jit
def recurrence(gate_a, value_a, gate_b, value_b):
    return gate_a * gate_b, value_a * gate_b + value_b


@triton.jit
def larger(a, b):
    if a > b:
        return a
    return b


@triton.jit
def reductions(x_ptr, out, indices):
    x, rows = tl.load(tile(x_ptr)), tl.arange(0, 16)
    tl.store(tile(out), x.cumsum(0, reverse=True))
    tl.store(tile(out + 256), tl.associative_scan((x * 0.5, x), 1, recurrence)[1])
    tl.store(tile(out + 512), tl.sort(x, 1) - tl.max(x, 1, keep_dims=True) + tl.min(x))
    tl.store(out + 768 + rows, tl.reduce(x, 0, larger))
    tl.store(indices + rows, tl.argmax(x, 1))


def test_reductions_and_scans():
    x, out, indices = torch.randn(16, 16), torch.zeros(4, 16, 16), torch.zeros(16, dtype=torch.int32)
    reductions[(1,)](x, out, indices)
    states = [x[:, 0]]
    for column in x.T[1:]:
        states.append(states[-1] * column * 0.5 + column)
    assert_close(out[0], x.flip(0).cumsum(0).flip(0))
    assert_close(out[1], torch.stack(states, 1))
    assert torch.equal(out[2], x.sort(1).values - x.amax(1, keepdim=True) + x.min())
    assert torch.equal(out[3, 0], x.amax(0)) and indices.tolist() == x.argmax(1).tolist()


@triton.jit
def library(x_ptr, out, extremes):
    x, lanes = tl.load(tile(x_ptr)), tl.arange(0, 16)
    tl.store(tile(out), tl.flip(tl.sigmoid(x), 1))
    even, odd = tl.split(x.reshape(16, 8, 2))
    tl.store(tile(out + 256), tl.interleave(odd, even))
    tl.store(tile(out + 512), tl.rand(7, tile(0)))
    tl.store(out + 768 + lanes, tl.histogram(lanes % 4, 16) + tl.xor_sum(lanes + 1) + triton.cdiv(5, 2))
    tl.atomic_max(extremes + tile(0) // 16, x - 2)
    tl.atomic_min(extremes + 16 + tile(0) // 16, x)


def test_tritons_own_library():
    x, out, extremes = torch.randn(16, 16), torch.zeros(4, 16, 16), torch.tensor([[-9.0] * 16, [9.0] * 16])
    library[(1,)](x, out, extremes)
    assert_close(out[0], x.sigmoid().flip(1))
    assert torch.equal(out[1], x.view(16, 8, 2).flip(2).view(16, 16))
    assert 0 <= out[2].min() < 0.05 and 0.95 < out[2].max() < 1 and len(out[2].unique()) == 256
    assert out[3, 0].tolist() == [4 + 16 + 3] * 4 + [16 + 3] * 12
    assert torch.equal(extremes, torch.stack([x.amax(1) - 2, x.amin(1)]))


@triton.jit
def permute_rows(x_ptr, out, rows_ptr, n):
    rows = tl.load(rows_ptr + tl.arange(0, 8))
    block = tl.make_tensor_descriptor(x_ptr, [8, n], [16, 1], [1, 16]).gather(rows, 0)
    tl.make_tensor_descriptor(out, [8, n], [16, 1], [1, 16]).scatter(block + 1, 7 - tl.arange(0, 8), 0)


def test_gather_and_scatter():
    x, out, rows = torch.randn(8, 16), torch.zeros(8, 16), torch.tensor([3, 3, 0, 7, 1, 5, 2, 9], dtype=torch.int32)
    permute_rows[(1,)](x, out, rows, 6)
    expected = torch.zeros(8, 16)
    expected[:7, :6] = x[rows[:7], :6]
    expected[:, :8] += 1  # two columns are spilled
    assert torch.equal(out, expected.flip(0))


@triton.jit
def copy(source, target):
    target.store([0], source.load([0]))


def test_host_descriptors_need_no_allocator():
    x, out = torch.randn(8), torch.zeros(8)
    contextvars.Context().run(copy[(1,)], *(TensorDescriptor.from_tensor(t, [8]) for t in (x, out)))
    assert torch.equal(x, out)


@triton.jit
def strided(x, stride):
    tl.make_tensor_descriptor(x, [4], [stride], [4]).store([0], tl.full([4], 1, tl.float32))


def test_the_inner_stride_must_be_specialised_to_one():
    assert [fault_of(lambda: strided[(1,)](torch.zeros(8), stride)) for stride in (1, 2)] == [None, "inner-stride"]


@triton.jit
def touch(x, other, offset, STORE: tl.constexpr):
    tl.store(other, 1.0)
    if STORE:
        tl.store(x + offset, 2.0)
    else:
        tl.store(other + 1, tl.load(x + offset))


def test_bounds():
    x, other = torch.zeros(6), torch.zeros(2)
    cases = {(5, True): None, (6, True): "out-of-bounds", (7, False): None, (8, False): "out-of-bounds"}
    cases[-1, False] = cases[(other.data_ptr() - x.data_ptr()) // 4, True] = "out-of-bounds"
    for (offset, store), kind in cases.items():
        other.zero_()
        assert fault_of(lambda: touch[(1,)](x, other, offset, store)) == kind, (offset, store)
        assert other[0] == (kind is None), "a launch that faults must change nothing"


@triton.jit
def share(x, HOW: tl.constexpr):
    me = tl.program_id(0)
    if HOW == "one value":
        tl.store(x, 5)
    elif HOW == "two values":
        tl.store(x, me)
    elif HOW == "one value, then another":
        tl.store(x, 5)
        if me == 2:
            tl.store(x, 6)
    elif HOW == "two lanes":
        tl.store(x + me + tl.zeros([2], tl.int32), tl.arange(0, 2))
    elif HOW == "atomics":
        tl.atomic_add(x + tl.zeros([4], tl.int32), me + 1)
    elif HOW == "store and atomic":
        if me == 0:
            tl.store(x, 0)
        tl.atomic_add(x, 1)
    elif HOW == "float maximum, then two values":
        tl.atomic_max((x + 1).to(tl.pointer_type(tl.float32)), -1.0)
        tl.store(x, me)
    elif HOW == "read an earlier write":
        tl.store(x + me + 1, tl.load(x + me) + 1)
    elif HOW == "read before a later write":
        tl.store(x + me, tl.load(x + me + 1) + 1)
    elif HOW == "last program sums":
        tl.store(x + 4 + me, me + 1)
        if tl.atomic_add(x, 1) == 2:
            tl.store(x + 1, tl.sum(tl.load(x + 4 + tl.arange(0, 4))))


def test_races():
    sound = {"one value": [5, 0], "atomics": [24, 0], "last program sums": [3, 6]}
    for how, expected in sound.items():
        x = torch.zeros(8, dtype=torch.int32)
        share[(3,)](x, how)
        assert x[:2].tolist() == expected, how
    racy = ["two values", "one value, then another", "two lanes", "store and atomic", "float maximum, then two values"]
    for how in [*racy, "read an earlier write", "read before a later write"]:
        assert fault_of(lambda: share[(3,)](torch.zeros(8, dtype=torch.int32), how)) == "race", how


@triton.autotune([triton.Config({"BLOCK": block}, num_warps=2) for block in (2, 4, 8)], key=[])
@triton.jit
def tuned(out, value=3, BLOCK: tl.constexpr = 1):
    tl.static_assert(BLOCK >= 4)
    tl.store(out, BLOCK * value)


def test_autotuning_takes_the_first_config_that_compiles_and_hooks_see_what_the_card_gives():
    out, calls = torch.zeros(1), []
    tuned.fn.add_pre_run_hook(lambda *args, **kwargs: calls.append((len(args), kwargs)))
    tuned[(1,)](out)
    assert out.item() == 12
    assert calls[-1][0] == 1 and calls[-1][1]["num_warps"] == 2 and "value" not in calls[-1][1]


def test_libraries_get_answers_about_the_gpu():
    with torch.cpu.device(0):
        assert triton.runtime.driver.active.utils.get_device_properties(0)["multiprocessor_count"] > 1
    assert torch.cuda.get_device_properties(0).multi_processor_count > 1


@triton.jit
def relay(values, flags, out, WAITS_FOR: tl.constexpr, TIMEOUT: tl.constexpr):
    program = tl.program_id(0)
    if program > 0:
        tl.store(out + program, tl.atomic_poll(flags + program + WAITS_FOR, 1, timeout_ns=TIMEOUT))
        tl.atomic_store(values + program, tl.atomic_load(values + program - 1) * -2)
    tl.atomic_store(flags + program, 1)


@triton.jit
def outer_sum(out, B: tl.constexpr):
    at = tl.unsqueeze(tl.arange(0, B), 1) * B + tl.unsqueeze(tl.arange(0, B), 0)
    tl.store(out + at, at)


def test_the_functions_of_triton_39():
    if not hasattr(tl, "atomic_poll"):
        return

    def launch(waits_for, timeout):
        values, flags, out = torch.full([3], 1.5, dtype=torch.bfloat16), torch.zeros(4).int(), torch.full([3], 7)
        relay[(3,)](values, flags, out, waits_for, timeout)
        return values.tolist(), flags.tolist(), out.tolist()

    assert launch(-1, None) == ([1.5, -3, 6], [1, 1, 1, 0], [7, 1, 1])
    assert launch(1, 10**12) == ([1.5, -3, 6], [1, 1, 1, 0], [7, 0, 0])
    try:
        launch(1, None)
    except NotImplementedError as error:
        assert "no earlier program" in str(error)
    else:
        raise AssertionError("a wait that cannot end went unnoticed")
    outer_sum[(1,)](out := torch.zeros(16), 4)
    assert out.tolist() == list(range(16))


@triton.jit
def double_the_ends(x, last, SOURCE: tl.constexpr):
    tl.store(x + tl.program_id(0) * last, tl.load(x + (tl.program_id(0) ^ SOURCE) * last) * 2)


def test_a_huge_tensor_costs_what_is_touched_of_it():
    x = torch.empty(2**31, dtype=torch.int16)
    x[0], x[-1] = 3, 5
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    double_the_ends[(2,)](x, 2**31 - 1, 0)
    assert fault_of(lambda: double_the_ends[(2,)](x, 2**31 - 1, 1)) == "race"
    assert fault_of(lambda: double_the_ends[(2,)](x, 2**31, 0)) == "out-of-bounds"
    assert (x[0], x[-1]) == (6, 10)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 2**17  # KiB


@triton.jit
def stream(x, n, STAGES: tl.constexpr, B: tl.constexpr, WAITS: tl.constexpr):
    desc = tl.make_tensor_descriptor(x, [n], [1], [B])
    for start in tl.range(0, n, B, num_stages=STAGES):
        desc.store([start], 2 * desc.load([start]))
        if WAITS:
            tl.debug_barrier()


def test_a_small_load_in_a_pipelined_loop_crashes_before_triton_39():
    def fault(stages, block, waits):
        return fault_of(lambda: stream[(1,)](torch.ones(128), 128, stages, block, waits))

    assert fault(3, 8, False) == (None if hasattr(tl, "atomic_poll") else "pipelined-load")
    assert [fault(2, 8, False), fault(3, 32, False), fault(3, 8, True), fault(None, 8, False)] == [None] * 4


@triton.jit
def publish(desc, out, flag, BY_DESCRIPTOR: tl.constexpr, SEM: tl.constexpr):
    block = desc.load([0])
    if BY_DESCRIPTOR:
        tl.make_tensor_descriptor(out, [4], [1], [4]).store([0], block)
    else:
        tl.store(out + tl.arange(0, 4), block)
    tl.atomic_store(flag, 1, sem=SEM)


def test_a_descriptor_of_triton_39_may_round_and_a_release_does_not_cover_its_writes():
    if not hasattr(tl, "atomic_poll"):
        return
    x, out, flag = torch.tensor([1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-10, torch.inf]), torch.zeros(4), torch.zeros(1).int()
    desc = TensorDescriptor(x, [4], [1], [4], round_f32_to_tf32=True)
    publish[(1,)](desc, out, flag, False, "release")
    assert out.tolist() == [1, 1 + 2**-9, 1 + 2**-10, torch.inf]
    assert fault_of(lambda: publish[(1,)](desc, out, flag, True, "release")) == "mixed-access"
    runs = [Launch(publish, (1,), (desc, out, flag, False, sem), {}).run() for sem in ("release", "relaxed")]
    assert [run.signals for run in runs] == [{(2, "release")}, set()]


@triton.jit
def narrow_sums(x, out, N: tl.constexpr):
    tl.store(out + tl.program_id(0), tl.sum(tl.load(x + tl.program_id(0) * N + tl.arange(0, N))))


def test_the_radius_of_a_bf16_sum_holds_the_orders_of_a_card_and_little_more():
    x, out = torch.randn(300, 1024).bfloat16(), torch.zeros(300).bfloat16()
    storage = Launch(narrow_sums, (300,), (x, out, 1024), {}, follows_sums=True).run().memory.storages[1]
    radii = torch.from_numpy(storage.radius[storage.start : storage.end : 2])

    def on_a_card(in_a_thread):
        partial = functools.reduce(torch.add, x.view(300, -1, in_a_thread).unbind(2))
        while partial.shape[1] > 1:
            partial = torch.add(*partial.chunk(2, dim=1))
        return partial[:, 0].double()

    gaps = torch.stack([(on_a_card(1) - on_a_card(count)).abs() / radii for count in (2, 4, 8)])
    assert 0.2 < gaps.max() < 0.8, gaps.max()


def failure(test):
    torch.manual_seed(0)
    try:
        with hardware_model():
            test()
    except Exception:
        return traceback.format_exc()


triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8))
print(json.dumps({name: failure(test) for name, test in list(globals().items()) if name.startswith("test_")}))
