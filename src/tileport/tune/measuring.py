"""Gives the search its times: each trial is written, compiled, checked against the original, and then timed."""

import itertools
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from tileport.harness.outcomes import Outcome
from tileport.harness.timing.lab import Lab
from tileport.harness.timing.runs import ROUGH, Run, Timing
from tileport.harness.workers import side_by_side
from tileport.tune.space import ORIGINAL, Design, Trial
from tileport.tune.writing import Unwritable

_MOST_CRASHES = 2  # of one design: each costs a worker
_GRACE = 10  # seconds past the budget for a compilation under way, since stopping it costs a worker too


class Measurer:
    def __init__(
        self,
        lab: Lab,
        run_of: Callable[[Trial, str], Run],
        launches: Sequence[Sequence[str]],
        seconds_left: Callable[[], float | None],
        progress: Callable[[str], None],
    ) -> None:
        """`launches` are those to time, by group. While `seconds_left` gives None, a batch is finished at any cost.

        `run_of` puts a trial to a launch, or raises Unwritable.
        """
        self._lab, self._run_of, self._launches = lab, run_of, launches
        self._seconds_left, self._progress = seconds_left, progress
        self._crashes: Counter[Design] = Counter()
        self.failures: dict[Trial, Outcome] = {}
        self._faulty: set[Trial] = set()
        self.tried = 0

    def is_suspect(self, design: Design) -> bool:
        """It was wrong, or crashed, with options that the original takes. That may be a race, which can strike
        with any. Warp specialisation on Hopper has such faults.
        """
        return design != ORIGINAL and any(
            trial.design == design and replace(trial, design=ORIGINAL) not in self._faulty for trial in self._faulty
        )

    def __call__(self, step: str, trials: Sequence[Trial]) -> dict[Trial, float]:
        self._progress(step)
        admitted = side_by_side(self._admit, trials, self._lab.threads)
        ratios: dict[Trial, list[float]] = {trial: [] for trial in itertools.compress(trials, admitted)}
        for group, launches in enumerate(self._launches):
            for launch in launches:
                self._time(launch, {trial: kept for trial, kept in ratios.items() if trial.group == group})
        return {trial: statistics.geometric_mean(kept) for trial, kept in ratios.items() if trial not in self.failures}

    def _admit(self, trial: Trial) -> bool:
        seconds = self._seconds_left()
        if seconds is not None and seconds <= 0:
            return False
        self.tried += 1
        try:
            runs = [self._run_of(trial, launch) for launch in self._launches[trial.group]]
        except Unwritable as reason:
            return self.fail(trial, Outcome("inconclusive", str(reason), "refused"))
        for run in runs:
            if failure := self._lab.compile(run, timeout=seconds and seconds + _GRACE):
                return self.fail(trial, failure)
            if self._crashes[trial.design] >= _MOST_CRASHES:
                return self.fail(trial, Outcome("inconclusive", "it crashed with other options", "skipped"))
            check = self._lab.check(run, is_quick=True)
            if check.outcome.verdict != "equal":
                return self.fail(trial, check.outcome)
            if (
                trial.design.warp_specialize
                and check.footprint
                and check.footprint.num_warps == trial.options.num_warps
            ):
                return self.fail(trial, Outcome("inconclusive", "the compiler left its warps alike", "unspecialized"))
        return True

    def _time(self, launch: str, ratios: dict[Trial, list[float]]) -> None:
        """Batches are timed apart, so each is set against the original in the same batch."""
        runs = {t: self._run_of(t, launch) for t in ratios if t not in self.failures}
        distinct = list(dict.fromkeys(runs.values()))
        if not distinct:
            return
        reference, *others = self._lab.time([Run(self._lab.original.form, launch), *distinct], ROUGH)
        timings = dict(zip(distinct, others, strict=True))
        for trial, run in runs.items():
            timing = timings[run] if isinstance(reference, Timing) else reference
            if isinstance(timing, Timing) and isinstance(reference, Timing):
                ratios[trial].append(timing.median / reference.median)
            elif isinstance(timing, Outcome):
                self.fail(trial, timing)

    def fail(self, trial: Trial, outcome: Outcome) -> bool:
        self.failures[trial] = outcome
        if outcome.differences or outcome.fault == "crash":
            self._faulty.add(trial)
        self._crashes[trial.design] += outcome.fault == "crash"
        return False
