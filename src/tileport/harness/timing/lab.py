"""Compiles, checks and times the forms of one kernel, through a pool of workers."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from tileport.errors import InputError
from tileport.harness.jobs import Job
from tileport.harness.outcomes import Outcome, excuse_fusion
from tileport.harness.session import NEEDS_A_GPU, Session, Task, has_cuda_driver
from tileport.harness.timing.comparisons import Comparison, Row
from tileport.harness.timing.originals import Original, find_launches
from tileport.harness.timing.runs import CAREFUL, Card, Check, Effort, Run, Supplied, Timing
from tileport.harness.workers import Pool, Python, WorkerLost, side_by_side
from tileport.harness.workload import Settings, Workload

_TASKS = "tileport.harness.timing.worker:"
_NO_GPU = "timing " + NEEDS_A_GPU + "; {}"


class Rig:
    """Safe to use from many threads. When a fault ends the card's worker, one that compiles takes its place."""

    def __init__(self, python: Python, jobs: int, module: str = "tileport.harness.worker") -> None:
        if not has_cuda_driver():
            raise InputError(_NO_GPU.format("this machine has no NVIDIA driver"))
        self._python = python
        self.compilers = Pool(python, "compile", module)
        self.launcher = Pool(python, "compile", module, spares=self.compilers).grow(1)
        self.compilers.grow(jobs)

    def find_card(self, timeout: float) -> Card:
        try:
            card = self.launcher.ask(Job(_TASKS + "describe"), timeout)
        except WorkerLost as lost:
            raise InputError(_NO_GPU.format(f"asking for it failed: {lost}")) from lost
        if not isinstance(card, Card):
            raise InputError(_NO_GPU.format(f"{self._python.executable} finds none"))
        return card

    def settle(self, timeout: float) -> None:
        """Wait until no worker is still starting, which would spoil a measurement of CPU time."""
        for _ in range(self.compilers.size):
            with suppress(WorkerLost):
                self.compilers.ask(Job(_TASKS + "idle"), timeout)

    def close(self) -> None:
        self.launcher.close()
        self.compilers.close()


class Lab:
    def __init__(self, session: Session, rig: Rig, card: Card, original: Original) -> None:
        self.card, self.original, self.scratch = card, original, session.scratch
        self.threads = rig.compilers.size + 1  # that keep every worker busy
        self._session, self._rig, self._timeout = session, rig, session.settings.timeout
        self._compiled: dict[Run, Outcome | None] = {}  # why it failed, if it did
        self._compiling: defaultdict[Run, threading.Lock] = defaultdict(threading.Lock)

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
        check = self._compare(run, is_quick)
        outcome = excuse_fusion(check.outcome, lambda off: self._compare(replace(run, unfused=off), is_quick).outcome)
        return replace(check, outcome=outcome)

    def compile(self, run: Run, timeout: float | None = None) -> Outcome | None:
        """Into Triton's cache, where the card's worker finds it. Returns why that failed."""
        with self._compiling[run]:
            if run not in self._compiled:
                job = self.job("compile_run", [run], arch=f"sm_{self.card.capability}")
                try:
                    self._compiled[run] = self._rig.compilers.ask(job, min(timeout or self._timeout, self._timeout))
                except WorkerLost as lost:
                    self._compiled[run] = Outcome("inconclusive", f"the compiler ended: {lost}", "error")
            return self._compiled[run]

    def time(self, runs: Sequence[Run], effort: Effort) -> list[Timing | Outcome]:
        """Runs of one launch, interleaved. After a crash the halves are timed apart, each beside the first run."""
        answer = self._on_card(self.job("time_runs", runs, effort=effort))
        if not isinstance(answer, Outcome):
            return list(answer)
        if len(runs) <= 2:
            return [*self.time(runs[:1], effort), answer] if runs[1:] else [answer]
        middle = len(runs) // 2 + 1
        return [*self.time(runs[:middle], effort), *self.time([runs[0], *runs[middle:]], effort)[1:]]

    def supplied(self) -> Supplied | Outcome:
        answer: Supplied | Outcome = self._on_card(self.job("read_decorators", [Run(self.original.form, "")]))
        return answer

    def job(self, task: str, runs: Sequence[Run], **details: Any) -> Job:
        kernel, form = self.original.kernel, runs[-1].form
        details |= {"runs": runs, "original": kernel.form}
        role = "original" if form == kernel.form else "port"
        return self._session.job(_TASKS + task, form, [kernel], role, runs[0].launch, **details)

    def _compare(self, run: Run, is_quick: bool) -> Check:
        failure = self.compile(run) or self.compile(Run(self.original.form, run.launch, unfused=run.unfused))
        answer = failure or self._on_card(self.job("check_run", [run], is_quick=is_quick))
        return answer if isinstance(answer, Check) else Check(answer)

    def _on_card(self, job: Job) -> Any:
        try:
            return self._rig.launcher.ask(job, self._timeout)
        except WorkerLost as lost:
            return Outcome("inconclusive", f"the worker ended while running it: {lost}", "crash")


@contextmanager
def open_labs(
    workload: Workload, originals: list[Original], settings: Settings
) -> Iterator[tuple[list[Lab], list[str]]]:
    """Starts the workers and collects the launches. Gives a lab for each kernel, and what went wrong on the way."""
    with Session(workload, settings) as session, closing(Rig(settings.original_python, settings.jobs)) as rig:
        card = rig.find_card(settings.timeout)
        find_launches(session, originals)
        yield [Lab(session, rig, card, original) for original in originals], session.problems
