"""What the fuzzer takes for a well-defined original, and proof that it would notice a wrong port."""

from contextlib import closing
from dataclasses import replace

import pytest

from benchmarks.fuzz.inputs import Inputs, Storage
from benchmarks.fuzz.programs import Program
from benchmarks.fuzz.workers import Worker

COPY = """
import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(a_ptr, y0_ptr, start):
    at = start + tl.program_id(0) * 64 + tl.arange(0, 64)
    x = tl.load(a_ptr + at, mask=at % 64 < 6)
    tl.store(y0_ptr + at, x, mask=at % 64 < 5)
"""
CHECK = """
def check(*arguments, **named):
    raise ValueError("start must be 1")

fuzz_kernel.add_pre_run_hook(check)
"""
DATA, OLD = Storage("data", "float32", 256), Storage("old", "float32", 256)
SMALL = Inputs((1, 1), {"start": 0}, {"a_ptr": DATA, "y0_ptr": OLD}, slack=0)
SPARSE = {name: replace(storage, length=2**32, pages=()) for name, storage in SMALL.storages.items()}
LAUNCHES = {
    "small": SMALL,
    "view": replace(SMALL, scalars={"start": 64}, views={"a_ptr": ("a_ptr", 128)}),
    "huge": replace(SMALL, scalars={"start": 2**31 - 64}, storages=SPARSE),
    "huge grid": replace(SMALL, grid=(2**25, 1), idle=2**25 - 1, storages=SPARSE),
}


@pytest.fixture(scope="module")
def model():
    with closing(Worker("benchmarks.fuzz.on_model", interprets=True)) as worker:
        yield worker


def judged(model, port, inputs=SMALL, original=COPY):
    return model.call("compare", Program(original), Program(port), [inputs], 1, False)


@pytest.mark.parametrize("launch", LAUNCHES)
@pytest.mark.parametrize(
    ("verdict", "port"),
    [
        ("equal", COPY),
        ("different", COPY.replace("< 5", "< 4")),
        ("different", COPY.replace("a_ptr + at,", "a_ptr + (at ^ 1),")),
        ("fault", COPY.replace("< 6", "< 60")),
        ("fault", COPY.replace("a_ptr + at,", "a_ptr + at - 2**32,")),
        ("error", COPY.replace("< 6", "< six")),
        ("error", COPY.replace("arange(0, 64)", "arange(0, 63)")),
        ("rejected", COPY + CHECK),
    ],
    ids=["same", "fewer", "other", "overread", "wrapped", "name", "triton", "check"],
)
def test_what_counts_as_a_failure(model, launch, verdict, port):
    assert judged(model, port, LAUNCHES[launch]).verdict == verdict


def test_a_roomy_tensor_may_be_read_further(model):
    assert judged(model, COPY.replace("< 6", "< 60"), replace(SMALL, slack=None)).verdict == "equal"


def test_a_volatile_load_must_stay_one(model):
    assert judged(model, COPY, original=COPY.replace("< 6", "< 6, volatile=True")).verdict == "unordered"


ALIASED = replace(SMALL, storages={"y0_ptr": OLD}, views={"a_ptr": ("y0_ptr", 1)})


@pytest.mark.parametrize(
    ("old", "new", "inputs", "why"),
    [
        ("at % 64 < 6", "at + 2147483647 > 0", SMALL, "its arithmetic overflows"),
        ("at % 64 < 6", "at.to(tl.int64) << 62 > 0", SMALL, "its arithmetic overflows"),
        ("at % 64 < 6", "at.to(tl.uint32) - 1 < 6", SMALL, ""),
        ("at % 64 < 6", "at.to(tl.int8) * 100 < 6", SMALL, ""),
        ("at % 64 < 6", "6 // at < 6", SMALL, "it divides by zero"),
        ("a_ptr + at,", "a_ptr + at - 1,", SMALL, "out-of-bounds"),
        ("a_ptr + at,", "a_ptr + at - 1,", LAUNCHES["view"], ""),
        ("y0_ptr + at,", "y0_ptr + at * 0,", SMALL, "race"),
        ("    tl.store", "    tl.store", ALIASED, "the threads of a program race"),
        ("    tl.store", "    tl.debug_barrier()\n    tl.store", ALIASED, ""),
        ("    x =", "    for _ in range(2**30):\n        x =", SMALL, "it runs too long"),
    ],
)
def test_which_originals_are_well_defined(model, old, new, inputs, why):
    result = model.call("find_sound", Program(COPY.replace(old, new)), [inputs])
    assert (result.verdict, result.detail) == ("unsound" if why else "equal", why)


def test_an_original_must_compile():
    retyped = COPY.replace("    x =", "    for _ in range(start):\n        at = at.to(tl.int64)\n    x =")
    with closing(Worker("benchmarks.fuzz.compiled")) as compiler:
        verdicts = [compiler.call("check_types", Program(text), SMALL).verdict for text in (COPY, retyped)]
    assert verdicts == ["equal", "unsound"]
