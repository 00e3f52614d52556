"""Seeded runs of the fuzzer, and its plumbing."""

import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.fuzz.campaign import Settings, cases_of
from benchmarks.fuzz.features import Feature
from benchmarks.fuzz.kernels import random_kernel
from benchmarks.fuzz.planted import PACKAGE
from benchmarks.fuzz.shrinking import shrink
from benchmarks.fuzz.targets import TARGETS
from benchmarks.fuzz.workers import Worker
from tests.support import ROOT, environment, run_python

SEEDS_IN_A_TEST, FIRST_SEEDS = 60, (0, 60)
STORED = sorted((Path(__file__).parent / "data").iterdir())


def run_fuzzer(*options, **how):
    return run_python("-m", "benchmarks.fuzz", "--shrink", 0, *options, cwd=ROOT, **how)


def equal_ports(*options, **how):
    done = run_fuzzer(*options, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return int(re.search(r"(\d+) with an equal port", done.stdout).group(1))


@pytest.mark.parametrize("first", FIRST_SEEDS)
def test_random_rewrites_equal_their_originals(first):
    assert equal_ports("--first", first, "--count", SEEDS_IN_A_TEST, "--compile-every", 60) >= SEEDS_IN_A_TEST * 0.6


def test_those_seeds_reach_every_target_and_feature():
    cases = [case for seed in range(FIRST_SEEDS[-1] + SEEDS_IN_A_TEST) for case in cases_of(seed, Settings())]
    assert {case.target for case in cases} == set(TARGETS)
    assert {feature for case in cases for feature in case.features} == set(Feature)


def test_random_rewrites_under_triton_39():
    assert equal_ports("--count", 19, "--compile-every", 0, python=environment("triton39") / "bin" / "python") >= 7


@pytest.mark.gpu
def test_random_rewrites_on_the_card():
    assert equal_ports("--count", 16, "--gpu", "--jobs", 4) >= 8


def test_stored_failures_are_mended():
    done = run_fuzzer("--replay", *STORED)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{len(STORED)} kernels" in done.stdout
    assert "Refusals by reason" not in done.stdout and "Rejected launches by reason" not in done.stdout


def test_a_failure_of_another_tree_is_stored_and_replayed(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "src" / "tileport")
    with (package / "__init__.py").open("a") as file:  # its ports subtract where they should add
        file.write("\ndef convert(source, **options):\n    return source.read_text().replace('total +=', 'total -=')\n")
    found = run_fuzzer("--against", package.parent, "--target", "device", "--stop", "--out", tmp_path / "out")
    (folder,) = (tmp_path / "out").iterdir()
    replayed = run_fuzzer("--against", package.parent, "--replay", folder)
    assert found.returncode == replayed.returncode == 1
    assert f"# {found.stdout.splitlines()[0]}" == replayed.stdout.splitlines()[0]


def test_a_time_limit_ends_with_a_report():
    done = run_fuzzer("--count", 10**6, "--time-limit", 0)
    assert done.returncode == 0
    assert "0 kernels" in done.stdout and "The time limit ended the run" in done.stdout


def test_a_worker_survives_a_crash():
    with closing(Worker("builtins")) as worker:
        assert worker.call("eval", "__import__('os')._exit(1)").verdict == "crash"
        assert worker.call("eval", "__import__('benchmarks').fuzz.results.Result('equal')").verdict == "equal"


def test_shrinking_keeps_only_what_fails():
    programs = (random_kernel(seed, set(Feature)).program for seed in range(100))
    program = next(program for program in programs if "tl.atomic" in program.text)
    small = shrink(program, lambda candidate: "tl.atomic" in candidate.text, attempts=1000).text
    assert "tl.atomic" in small
    assert "a_ptr" not in small and "tl.store" not in small
