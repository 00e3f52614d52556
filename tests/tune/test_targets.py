"""The benchmark's verdict on its figures."""

import pytest

from benchmarks.forms.cases import CASES
from benchmarks.forms.targets import Figures, judge


def missed(changes, with_tune=True):
    usual = {"has_dot": True, "original_us": 50, "speeds": {"host": 1.0, "winner": 1.1}, "cpu_ratios": {"host": 1.4}}
    cases = [*[Figures("usual", **usual)] * 9, Figures("odd", **usual | changes)]
    return [target.wording.partition(":")[0] for target in judge(cases, with_tune) if not target.is_met]


@pytest.mark.parametrize(
    ("changes", "wordings"),
    [
        ({}, []),
        ({"speeds": {"host": 0.89, "winner": 1.0}}, ["--host, kernels over 20 µs (odd)"]),
        ({"speeds": {"host": 0.89, "winner": 1.0}, "original_us": 19}, []),
        ({"speeds": {"host": 0.7, "winner": 1.0}, "original_us": 19}, ["--host, geometric mean"]),
        ({"speeds": {"host": 1.0, "winner": 0.97}}, ["tune, every kernel (odd)"]),
        ({"speeds": {"host": 1.0, "winner": 0.5}, "has_dot": False}, ["tune, every kernel (odd)"]),
        ({"cpu_ratios": {"device": 1.5, "host": 1.6}}, ["CPU time of a launch (odd, device)"]),
        ({"cpu_ratios": {"winner": 1.8}}, ["CPU time of a launch (odd, winner)"]),
    ],
)
def test_each_target(changes, wordings):
    assert missed(changes) == wordings


def test_a_case_that_failed_misses_every_target_of_speed():
    failed = {"original_us": None, "speeds": None}
    assert (len(missed(failed)), len(missed(failed, with_tune=False))) == (4, 2)


def test_half_of_the_kernels_are_from_the_corpus():
    kernels = {(case.package, case.kernel) for case in CASES.values()}
    assert len(kernels) >= 12 and 2 * sum(package is not None for package, _ in kernels) >= len(kernels)


@pytest.mark.parametrize(("speeds", "misses"), [((0.9, 0.8), 0), ((0.9, 0.6), 1), ((1.5, 0.45), 1), ((0.9, None), 2)])
def test_the_engines_kernels_have_their_own_targets(speeds, misses):
    own = [Figures("own", True, 50, {"host": 1.0, "winner": 1.1})]
    vllm = [Figures("vllm", True, 50, {"host": speed}, group="vllm") for speed in speeds]
    failed = Figures("failed", True, group="more-dots")
    *of_own, mean, each = judge([*own, *vllm, failed], with_tune=True)
    assert of_own == judge(own, with_tune=True)
    assert [mean, each] == judge(vllm, with_tune=True)
    assert [mean.is_met, each.is_met].count(False) == misses
