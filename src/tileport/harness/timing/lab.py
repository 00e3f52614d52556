"""Compiles, checks and times the forms of one kernel, through a pool of workers."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace

from tileport.harness.fma_tolerance import excuse_fusion
from tileport.harness.outcomes import Outcome, Stop
from tileport.harness.session import Session, Task
from tileport.harness.timing.card import Card, Rig
from tileport.harness.timing.comparisons import Comparison, Row
from tileport.harness.timing.originals import Original, find_launches
from tileport.harness.timing.runs import CAREFUL, Check, Effort, Footprint, Run, Timing
from tileport.harness.workers import Job, WorkerLost, side_by_side
from tileport.harness.workload import Settings, Workload


class Lab:
    def __init__(self, session: Session, rig: Rig, card: Card, original: Original) -> None:
        self.card, self.original, self.scratch = card, original, session.scratch
        self.threads = rig.compilers.size + 1  # that keep every worker busy
        self._session, self._rig, self._timeout = session, rig, session.settings.timeout
        self._compiled: dict[tuple[Run, bool], Outcome | None] = {}  # why it failed, if it did
        self._compiling: defaultdict[tuple[Run, bool], threading.Lock] = defaultdict(threading.Lock)

    def compare(self, task: Task, runs: Mapping[str, Run]) -> Comparison:
        """Check each run, then time those that pass. `runs` starts with the original."""
        first, *others = runs
        rows = [Row(first, self.check(runs[first]))]
        if rows[0].check.can_be_timed:
            rows += map(Row, others, self.check_all([runs[name] for name in others]))
        self._rig.settle(self._timeout)
        sound = [row for row in rows if row.check.can_be_timed]
        timings = self.time([runs[row.form] for row in sound], CAREFUL) if sound else []
        for row, timing in zip(sound, timings, strict=True):
            if isinstance(timing, Outcome):
                row.check = Check(timing)
            else:
                row.timing = timing
        return Comparison(task, rows)

    def check_all(self, runs: Sequence[Run]) -> list[Check]:
        return side_by_side(self.check, runs, self.threads)

    def check(self, run: Run, *, is_quick: bool = False) -> Check:
        """As verify judges a launch on the card. A quick check launches once, and not several times."""
        check = self._compare(run, is_quick, unfused=False)
        outcome = excuse_fusion(check.outcome, lambda unfused: self._compare(run, is_quick, unfused).outcome)
        return replace(check, outcome=outcome)

    def compile(self, run: Run, *, unfused: bool = False, timeout: float | None = None) -> Outcome | None:
        """Into Triton's cache, where the card's worker finds it. Returns why that failed."""
        with self._compiling[run, unfused]:
            if (run, unfused) not in self._compiled:
                job = self.job("compile", [run], unfused=unfused, arch=f"sm_{self.card.capability}")
                try:
                    answer = self._rig.compilers.ask(job, min(timeout or self._timeout, self._timeout))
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
        for needed in (run, Run(self.original.form, run.launch)):
            if failure := self.compile(needed, unfused=unfused):
                return Check(failure)
        try:
            answer = self._on_card(self.job("check", [run], unfused=unfused, is_quick=is_quick))
        except Stop as stop:
            return Check(stop.outcome)
        return Check(Outcome(**answer["comparison"]), Footprint(**answer["footprint"]), answer["is_evidence"])

    def _on_card(self, job: Job) -> Job:
        try:
            answer = self._rig.launcher.ask(job, self._timeout)
        except WorkerLost as lost:
            raise Stop(Outcome("inconclusive", f"the worker ended while running it: {lost}", "crash")) from lost
        if "outcome" in answer:
            raise Stop(Outcome(**answer["outcome"]))
        return answer

    def job(self, task: str, runs: Sequence[Run], **details: object) -> Job:
        last = runs[-1].form
        return self._session.job(
            self.original.kernel,
            task=task,
            launch=runs[0].launch,
            original=asdict(self.original.form),
            runs=[asdict(run) for run in runs],
            role="original" if last == self.original.form else "port",
            file=last.file,
            **details,
        )


@contextmanager
def open_labs(
    workload: Workload, originals: list[Original], settings: Settings
) -> Iterator[tuple[list[Lab], list[str]]]:
    """Starts the workers and collects the launches. Gives a lab for each kernel, and what went wrong on the way."""
    with Session(workload, settings) as session, closing(Rig(settings.original_python, settings.jobs)) as rig:
        card = rig.find_card(settings.timeout)
        find_launches(session, originals)
        yield [Lab(session, rig, card, original) for original in originals], session.problems
