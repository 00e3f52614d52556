"""One case on its way through the benchmark: recorded, searched, then timed."""

import sys
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field

from benchmarks.forms.cases import CASES, GROUPS
from benchmarks.forms.targets import Figures
from tileport.harness.jobs import Job
from tileport.harness.outcomes import Outcome
from tileport.harness.session import Session
from tileport.harness.timing.comparisons import ORIGINAL, Comparison, comparison_json
from tileport.harness.timing.lab import Lab, Rig
from tileport.harness.timing.originals import Original, find_launches, find_originals
from tileport.harness.timing.runs import Card, Run
from tileport.harness.workload import Settings
from tileport.port.policy import Placement
from tileport.tune.session import TUNED_ORIGINAL, WINNER, Finalist, Tuner
from tileport.tune.space import ORIGINAL as ORIGINAL_DESIGN
from tileport.tune.space import Design

FORMS = ("device", "host", WINNER)
PROFILED_BELOW = 0.97
TIMEOUT = 60  # seconds, for one compilation


@dataclass
class Entry:
    name: str
    original: Original | None = None
    session: Session | None = None
    tuner: Tuner | None = None
    finalists: list[Finalist] = field(default_factory=list)
    winner: Finalist | None = None
    comparison: Comparison | None = None
    problem: str = ""
    limit_us: float | None = None

    def record(self, settings: Settings, cleanup: ExitStack) -> None:
        case = CASES[self.name]
        (self.original,), workload = find_originals(case.file, [case.kernel])
        workload.commands = [[sys.executable, "-m", "benchmarks.forms.cases", self.name]]
        self.session = cleanup.enter_context(Session(workload, settings))
        find_launches(self.session, [self.original])
        self.problem = "; ".join(self.session.problems)

    def search(self, rig: Rig, card: Card, budget: float, with_tune: bool) -> None:
        self.tuner = Tuner(Lab(self.session, rig, card, self.original), False, False, budget, lambda *_: None)
        search, plain = self.tuner.search, list(self._plain_forms().values())
        search.try_out("", [ORIGINAL_DESIGN, *plain])
        search.tune_options([ORIGINAL_DESIGN, *plain])
        search.level_with_original(plain)
        if with_tune:
            self.tuner.run_search()
            self.finalists = self.tuner.finalists()

    def time(self) -> None:
        comparisons = self.tuner.race(self.finalists, self._plain_forms())
        if self.finalists:
            result = self.tuner.choose(self.finalists, comparisons)
            self.winner, comparisons = result.winner, result.comparisons
        (self.comparison,) = comparisons

    def time_limit(self, rig: Rig) -> None:
        if CASES[self.name].limit:
            answer = rig.launcher.ask(Job("benchmarks.forms.cases:time_limit", details={"name": self.name}), TIMEOUT)
            if isinstance(answer, Outcome):
                self.problem = f"its limit failed: {answer.reason}"
            else:
                self.limit_us = answer

    def runs_to_profile(self) -> dict[str, Run]:
        """Where the host form loses."""
        if not 0 < self.figures().speed("host") < PROFILED_BELOW:
            return {}
        designs = {TUNED_ORIGINAL: ORIGINAL_DESIGN, "host": self._plain_forms()["host"]}
        return {form: self.tuner.best_run(design, 0, self.comparison.task) for form, design in designs.items()}

    def figures(self) -> Figures:
        has_dot = self.original is None or "tl.dot(" in self._source()
        group = next(group for group, cases in GROUPS.items() if self.name in cases)
        if self.comparison is None:
            return Figures(self.name, has_dot, group=group)
        rows = {row.form: row for row in self.comparison.rows if row.timing}
        speeds = {form: self.comparison.speed(row, TUNED_ORIGINAL) for form, row in rows.items()}
        cpu = {form: rows[form].timing.cpu / rows[ORIGINAL].timing.cpu for form in FORMS if form in rows}
        return Figures(self.name, has_dot, rows[TUNED_ORIGINAL].timing.median, speeds, cpu, self.limit_us, group)

    def as_json(self) -> dict:
        trials = [
            {
                "design": str(trial.design),
                **asdict(trial.options),
                "speed": 1 / relative_time,
                "failure": getattr(self.tuner.measurer.failures.get(trial), "reason", None),
            }
            for trial, relative_time in (self.tuner.search.times.items() if self.tuner else ())
        ]
        timed = comparison_json(self.comparison) if self.comparison else {}
        winner = self.winner and str(self.winner.design)
        return {**asdict(self.figures()), "problem": self.problem, "winner": winner, **timed, "trials": trials}

    def _plain_forms(self) -> dict[str, Design]:
        return {form.value: self.tuner.search.space.uniform(form) for form in (Placement.DEVICE, Placement.HOST)}

    def _source(self) -> str:
        function = self.original.kernel.function
        return function.module.source.segment(function.node)
