"""Compiles, checks and times the forms of one kernel, through a pool of workers."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypeVar

from tileport.bench.pool import Card, Job, Pool
from tileport.bench.runs import Check, Effort, Footprint, Form, Run, Timing
from tileport.harness.fma_tolerance import excuse_fusion
from tileport.harness.outcomes import Outcome, Stop
from tileport.harness.processes import WorkerLost

_T = TypeVar("_T")
_R = TypeVar("_R")


@dataclass(frozen=True)
class Site:
    """Where a session's kernels run."""

    pool: Pool
    card: Card
    recording: Path
    scratch: Path  # for the ports that the session writes
    search_path: list[str]
    timeout: float


def side_by_side(work: Callable[[_T], _R], items: Sequence[_T], threads: int) -> Iterator[_R]:
    """The results in order. An interrupt does not wait for the threads, which end when the pool closes."""
    executor = ThreadPoolExecutor(max(threads, 1))
    try:
        yield from executor.map(work, items)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


class Lab:
    def __init__(self, site: Site, original: Form) -> None:
        self.site, self.original = site, original
        self._compiled: dict[tuple[Run, bool], Outcome | None] = {}  # why it failed, if it did
        self._compiling: defaultdict[tuple[Run, bool], threading.Lock] = defaultdict(threading.Lock)

    def check_all(self, runs: Sequence[Run]) -> list[Check]:
        return list(side_by_side(self.check, runs, self.site.pool.jobs + 1))

    def check(self, run: Run, *, is_quick: bool = False) -> Check:
        """As verify judges a launch on the card. A quick check launches once, and not several times."""
        check = self._compare(run, is_quick, unfused=False)
        outcome = excuse_fusion(check.outcome, lambda unfused: self._compare(run, is_quick, unfused).outcome)
        return replace(check, outcome=outcome)

    def compile(self, run: Run, *, unfused: bool = False, timeout: float | None = None) -> Outcome | None:
        """Into Triton's cache, where the card's worker finds it. Returns why that failed."""
        with self._compiling[run, unfused]:
            if (run, unfused) not in self._compiled:
                job = self.job("compile", [run], unfused=unfused, arch=f"sm_{self.site.card.capability}")
                try:
                    answer = self.site.pool.off_card(job, min(timeout or self.site.timeout, self.site.timeout))
                    failure = Outcome(**answer["outcome"]) if "outcome" in answer else None
                except WorkerLost as lost:
                    failure = Outcome("inconclusive", f"the compiler ended: {lost}", "error")
                self._compiled[run, unfused] = failure
            return self._compiled[run, unfused]

    def time(self, runs: Sequence[Run], effort: Effort) -> list[Timing | Outcome]:
        """Runs of one launch, interleaved. After a crash the halves are timed apart, each beside the first run."""
        try:
            answer = self._on_card(self.job("time", runs, effort=asdict(effort)))
        except Stop as stop:
            if len(runs) <= 2:
                return [*self.time(runs[:1], effort), stop.outcome] if runs[1:] else [stop.outcome]
            middle = len(runs) // 2 + 1
            return [*self.time(runs[:middle], effort), *self.time([runs[0], *runs[middle:]], effort)[1:]]
        return [Timing(**timing) for timing in answer["timings"]]

    def _compare(self, run: Run, is_quick: bool, unfused: bool) -> Check:
        for needed in (run, Run(self.original, run.launch)):
            if failure := self.compile(needed, unfused=unfused):
                return Check(failure)
        try:
            answer = self._on_card(self.job("check", [run], unfused=unfused, is_quick=is_quick))
        except Stop as stop:
            return Check(stop.outcome)
        return Check(Outcome(**answer["comparison"]), Footprint(**answer["footprint"]), answer["is_evidence"])

    def _on_card(self, job: Job) -> Job:
        try:
            answer = self.site.pool.on_card(job, self.site.timeout)
        except WorkerLost as lost:
            raise Stop(Outcome("inconclusive", f"the worker ended while running it: {lost}", "crash")) from lost
        if "outcome" in answer:
            raise Stop(Outcome(**answer["outcome"]))
        return answer

    def job(self, task: str, runs: Sequence[Run], **details: object) -> Job:
        last = runs[-1].form
        return {
            "task": task,
            "recording": str(self.site.recording),
            "launch": runs[0].launch,
            "original": asdict(self.original),
            "runs": [asdict(run) for run in runs],
            "role": "original" if last == self.original else "port",
            "file": last.file,
            "search_path": self.site.search_path,
            "related_files": [self.original.file],
            **details,
        }
