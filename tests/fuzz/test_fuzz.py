"""A seeded run of the fuzzer, and proof that it would notice a wrong port."""

import os
import re
from contextlib import closing

import pytest

from benchmarks.fuzz.inputs import Inputs
from benchmarks.fuzz.kernels import random_kernel
from benchmarks.fuzz.results import Result
from benchmarks.fuzz.running import compare_under_model
from benchmarks.fuzz.shrinking import shrink
from benchmarks.fuzz.targets import TARGETS, Rewritten, targets_of
from benchmarks.fuzz.workers import Worker
from tests.support import ROOT, run_python

SEEDS_IN_A_TEST, FIRST_SEEDS = 60, (0, 60, 120)
COPY = """
import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(a_ptr, y0_ptr):
    at = tl.arange(0, 64)
    tl.store(y0_ptr + at, tl.load(a_ptr + at, mask=at < 6), mask=at < 5)
"""


def fuzz(*options):
    done = run_python("-m", "benchmarks.fuzz", "--shrink", 0, *options, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    return int(re.search(r"(\d+) with an equal port", done.stdout).group(1))


@pytest.mark.parametrize("first", FIRST_SEEDS)
def test_random_rewrites_equal_their_originals(first):
    assert fuzz("--first", first, "--count", SEEDS_IN_A_TEST, "--compile-every", 60) >= SEEDS_IN_A_TEST * 0.7


def test_those_seeds_reach_every_target():
    seeds = range(FIRST_SEEDS[-1] + SEEDS_IN_A_TEST)
    assert {target for seed in seeds for target in targets_of(seed, random_kernel(seed))} == set(TARGETS)


@pytest.mark.gpu
def test_random_rewrites_on_the_card():
    assert fuzz("--count", 16, "--gpu", "--jobs", 4) >= 10


def test_what_counts_as_a_failure():
    ports = {
        "equal": COPY,
        "different": COPY.replace("at < 5", "at < 6"),
        "overread": COPY.replace("at < 6", "at < 60"),
        "fault": COPY.replace("a_ptr + at", "a_ptr + at - 64"),
        "error": COPY.replace("at < 6", "at < six"),
    }
    with closing(Worker(interprets=True)) as worker:
        results = [worker.call(compare_under_model, COPY, Rewritten(port), [Inputs(0)], 1) for port in ports.values()]
    assert [result.verdict for result in results] == list(ports)


def test_a_worker_survives_a_crash():
    with closing(Worker(interprets=True)) as worker:
        assert worker.call(os._exit, 1).verdict == "crash"
        assert worker.call(Result, "equal").verdict == "equal"


def test_shrinking_keeps_only_what_fails():
    text = next(text for text in map(random_kernel, range(100)) if "tl.atomic" in text)
    small = shrink(text, lambda candidate: "tl.atomic" in candidate, attempts=1000)
    assert "tl.atomic" in small
    assert "tl.load(a_ptr" not in small and "tl.store" not in small
