"""Checking the kernel of each seed against its rewrites, and shrinking those that fail."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.fuzz.arguments import random_inputs
from benchmarks.fuzz.features import Feature
from benchmarks.fuzz.inputs import Inputs
from benchmarks.fuzz.kernels import concatenates, random_kernel
from benchmarks.fuzz.programs import Program
from benchmarks.fuzz.results import FAILURES, Result
from benchmarks.fuzz.shrinking import shrink
from benchmarks.fuzz.targets import PUBLIC_TARGETS, runs_on_sm_90, targets_of
from benchmarks.fuzz.workers import Worker

_LAUNCHES_TRIED = 5


@dataclass(frozen=True)
class Settings:
    targets: tuple[str, ...] = ()  # if none are named, each seed draws its own
    without: frozenset[Feature] = frozenset()
    against: Path | None = None  # the source tree whose tileport rewrites
    is_public: bool = False  # whether seeds draw only the targets that any release has
    launches: int = 1  # that must write something and be equal
    on_gpu: bool = False
    proves: bool = False
    compile_every: int = 100  # 0 for never
    shrink_attempts: int = 300
    shrink_each: int = 3  # of the failures that look alike
    deadline: float = math.inf  # by time.monotonic


@dataclass(frozen=True)
class Case:
    seed: int
    target: str
    program: Program
    launches: list[Inputs]
    features: frozenset[Feature] = frozenset()


@dataclass(frozen=True)
class Finding:
    case: Case
    result: Result
    was_compiled: bool


def cases_of(seed: int, settings: Settings) -> Iterator[Case]:
    kernel = random_kernel(seed, settings.without)
    numbers = range(_LAUNCHES_TRIED + settings.launches - 1)
    drawn = targets_of(seed, kernel.program, concatenates(seed))
    targets = settings.targets or [target for target in drawn if target in PUBLIC_TARGETS or not settings.is_public]
    if settings.on_gpu:  # the threads of a kernel for `fuse` race
        targets = [] if concatenates(seed) else list(dict.fromkeys(name.removesuffix("-any") for name in targets))
    for target in targets:
        is_migration = target.startswith("migrate")
        if (target == "fuse") == concatenates(seed) and (not is_migration or "make_block_ptr" in kernel.program.text):
            needs = replace(
                kernel.needs,
                has_odd_rows=target.startswith("unaligned") or (target.startswith("both") and seed % 8 == 0),
            )
            launches = [random_inputs(needs, seed, number) for number in numbers]
            yield Case(seed, target, kernel.program, launches, kernel.needs.features)


class Campaign:
    """Its workers take turns, so it keeps one core busy."""

    def __init__(self, settings: Settings, shrunk: Counter[tuple[str, str]] | None = None) -> None:
        """Campaigns that run side by side share their count of what was `shrunk`."""
        self.settings, self._shrunk = settings, Counter() if shrunk is None else shrunk
        self._rewriter = Worker("benchmarks.fuzz.targets", source=settings.against)
        self._model = Worker("benchmarks.fuzz.on_model", interprets=True)
        self._compiler = Worker("benchmarks.fuzz.compiled")
        self._prover = Worker("benchmarks.fuzz.proving")
        if settings.on_gpu:
            self._compiler.start()

    def run(self, case: Case) -> Finding:
        settings = self.settings
        is_due = settings.compile_every > 0 and case.seed % settings.compile_every == 0
        compiles = runs_on_sm_90(case.target) and (settings.on_gpu or is_due)
        result = self._confirmed(case, self._check(case, compiles))
        if result.verdict in FAILURES and result.launches:
            case = replace(case, launches=result.launches)
            if settings.shrink_attempts and self._shrunk[result.signature] < settings.shrink_each:
                self._shrunk[result.signature] += 1
                case, result = self._shrink(case, result, result.verdict == "no-compile" or settings.on_gpu)
        if settings.proves and result.port and result.fitted and case.target != "fuse":
            result = self._with_proof(case, result)
        return Finding(case, result, compiles and result.verdict == "equal")

    def rewrite(self, case: Case) -> Result:
        return self._rewriter.call("rewrite", case.program, case.target, case.seed)

    def _with_proof(self, case: Case, result: Result) -> Result:
        is_wrong = result.verdict in ("different", "unordered", "fault")
        seconds = 30 if is_wrong else 1  # only a wrong port can show the two to disagree
        proof = self._prover.call("prove_port", case.program, result.port, result.fitted[0], seconds)
        if proof.verdict == "proved" and is_wrong:
            detail = f"the model says {result.verdict}: {result.detail}; the proof assumes: {proof.detail}"
            return replace(result, verdict="misproved", detail=detail, proof=proof)
        return replace(result, proof=proof)

    def _shrink(self, case: Case, result: Result, compiles: bool) -> tuple[Case, Result]:
        steps = []

        def still_fails(program: Program) -> bool:
            if time.monotonic() < self.settings.deadline:
                smaller = replace(case, program=program)
                if (found := self._check(smaller, compiles)).signature == result.signature:
                    steps.append((smaller, found))
                    return True
            return False

        shrink(case.program, still_fails, self.settings.shrink_attempts)
        return next((step for step in reversed(steps) if self._confirmed(*step) is step[1]), (case, result))

    def _check(self, case: Case, compiles: bool) -> Result:
        """The model goes first, also because only it can tell whether the original is well defined."""
        program = case.program
        sound = self._model.call("find_sound", program, case.launches)
        if sound.verdict != "equal":
            return sound
        result = self.rewrite(case)
        if result.verdict != "equal":
            return replace(result, launches=sound.launches, fitted=sound.fitted)
        port, is_for_npu = result.port, case.target == "fuse"
        result = self._model.call("compare", program, port, case.launches, self.settings.launches, is_for_npu)
        if result.verdict == "equal" and compiles:
            result = self._compiler.call(
                "compare_on_card" if self.settings.on_gpu else "compile_offline", program, result
            )
        return replace(result, port=port)

    def _confirmed(self, case: Case, result: Result) -> Result:
        if result.verdict not in FAILURES or not result.fitted:
            return result
        types = self._compiler.call("check_types", case.program, result.fitted[0])
        return types if types.verdict == "unsound" else result

    def close(self) -> None:
        for worker in (self._rewriter, self._model, self._compiler, self._prover):
            worker.close()
