"""The benchmark's figures, and the targets that they are held to."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

_SHORT = 20  # microseconds, under which a kernel's time is mostly that of starting it
_LAUNCH_COSTS = {"device": 1.4, "host": 1.7, "winner": 1.7}  # over the original's


@dataclass(frozen=True)
class Figures:
    """Speeds are over the original with its best launch options. None stands for a form that failed."""

    name: str
    has_dot: bool
    original_us: float | None = None
    speeds: dict[str, float | None] | None = None
    cpu_ratios: dict[str, float | None] | None = None
    limit_us: float | None = None  # of cuBLAS or SDPA
    group: str = "own"

    @property
    def limit_speed(self) -> float | None:
        return self.original_us and self.limit_us and self.original_us / self.limit_us

    def speed(self, form: str) -> float:
        return (self.speeds or {}).get(form) or 0.0


@dataclass(frozen=True)
class Target:
    wording: str
    value: float
    is_met: bool


def judge(cases: Sequence[Figures], with_tune: bool) -> list[Target]:
    """A form that failed has the speed 0, and so misses its targets."""
    own, vllm = ([case for case in cases if case.group == group] for group in ("own", "vllm"))
    targets = _judge_own(own, with_tune) if own else []
    if vllm:
        targets.append(_mean_at_least("--host on vLLM's kernels, geometric mean", vllm, "host", 0.80))
        targets.append(_each_at_least("--host on vLLM's kernels", vllm, "host", 0.50))
    return targets


def _judge_own(cases: Sequence[Figures], with_tune: bool) -> list[Target]:
    long = [case for case in cases if case.original_us is None or case.original_us > _SHORT]
    targets = [_mean_at_least("--host, geometric mean", cases, "host", 0.97)]
    targets += [_each_at_least(f"--host, kernels over {_SHORT} µs", long, "host", 0.90)] if long else []
    if with_tune:
        dots = [case for case in cases if case.has_dot]
        targets.append(_each_at_least("tune, every kernel", cases, "winner", 0.98))
        targets += [_mean_at_least("tune, geometric mean with tl.dot", dots, "winner", 1.05)] if dots else []
    for form, bound in _LAUNCH_COSTS.items():
        if ratios := [(ratio, case.name) for case in cases if (ratio := (case.cpu_ratios or {}).get(form))]:
            ratio, name = max(ratios)
            targets.append(Target(f"CPU time of a launch ({name}, {form}): at most {bound}", ratio, ratio <= bound))
    return targets


def _mean_at_least(wording: str, cases: Sequence[Figures], form: str, bound: float) -> Target:
    speeds = [case.speed(form) for case in cases]
    mean = statistics.geometric_mean(speeds) if all(speeds) else 0.0
    return Target(f"{wording}: at least {bound:.2f}", mean, mean >= bound)


def _each_at_least(wording: str, cases: Sequence[Figures], form: str, bound: float) -> Target:
    worst = min(cases, key=lambda case: case.speed(form))
    return Target(f"{wording} ({worst.name}): at least {bound:.2f}", worst.speed(form), worst.speed(form) >= bound)
