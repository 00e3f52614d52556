"""A short seeded run of the fuzzer, and proof that it would notice a wrong port."""

import os
import re
from contextlib import closing

import pytest

from benchmarks.fuzz.inputs import SIGNATURE, Inputs
from benchmarks.fuzz.kernels import random_kernel
from benchmarks.fuzz.running import Result, compare
from benchmarks.fuzz.shrinking import shrink
from benchmarks.fuzz.workers import Worker
from tests.support import ROOT, run_python

COPY = f"""
import triton
import triton.language as tl

@triton.jit
def fuzz_kernel({SIGNATURE}):
    at = tl.arange(0, 8)
    tl.store(y0_ptr + at, tl.load(a_ptr + at), mask=at < 5)
"""


def fuzz(*options):
    done = run_python("-m", "benchmarks.fuzz", "--shrink", 0, *options, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    return int(re.search(r"(\d+) equal", done.stdout).group(1))


def test_random_ports_equal_their_originals():
    assert fuzz("--count", 60, "--compile-every", 15) >= 40


@pytest.mark.gpu
def test_random_ports_on_the_card():
    assert fuzz("--count", 16, "--gpu", "--jobs", 4) >= 10


def test_one_element_too_many_is_a_difference():
    right = COPY.replace("def fuzz_kernel", "def _fuzz_kernel_td")
    with closing(Worker(interprets=True)) as worker:
        verdicts = [
            worker.call(compare, COPY, port, [Inputs(0)], 1, "cpu").verdict
            for port in (right, right.replace("at < 5", "at < 6"))
        ]
    assert verdicts == ["equal", "different"]


def test_a_worker_survives_a_crash():
    with closing(Worker(interprets=True)) as worker:
        assert worker.call(os._exit, 1).verdict == "crash"
        assert worker.call(Result, "equal").verdict == "equal"


def test_shrinking_keeps_only_what_fails():
    text = next(text for text in map(random_kernel, range(100)) if "tl.advance" in text)
    small = shrink(text, lambda candidate: "tl.advance" in candidate, attempts=1000)
    assert "tl.advance" in small
    assert "tl.load(a_ptr" not in small and "tl.store" not in small
