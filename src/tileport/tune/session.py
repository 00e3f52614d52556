"""One run of tune on one kernel: choose the launches, search, then time and verify the finished ports."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

from tileport.descriptors.plan.model import Options
from tileport.harness.jobs import FormFile
from tileport.harness.session import Task
from tileport.harness.timing.comparisons import ORIGINAL as AS_RECORDED
from tileport.harness.timing.comparisons import Comparison, Row
from tileport.harness.timing.forms import as_form
from tileport.harness.timing.lab import Lab
from tileport.harness.timing.runs import ROUGH, Run, Timing
from tileport.port.policy import Placement
from tileport.tune.groups import Group, group_launches, own_options
from tileport.tune.launch_options import Case
from tileport.tune.measuring import Measurer
from tileport.tune.search import FINALISTS, WORTHWHILE, Search, handicapped
from tileport.tune.space import ORIGINAL, Design, Trial
from tileport.tune.warp_specialization import SWITCH
from tileport.tune.writing import Unwritable, Writer

TUNED_ORIGINAL = "tuned original"
WINNER = "winner"
_MOST_LAUNCHES = 4  # that steer the search. The winner is verified on all
# A launch may take the CPU longer than the card. In eager code that is the cost; in a CUDA graph it is nothing.
_EAGER_SHARE = 0.1


class NoWinner(Exception):
    """Why nothing can be written."""


@dataclass
class Finalist:
    design: Design
    cases: list[Case]
    text: str
    form: FormFile

    @property
    def label(self) -> str:
        return f"finalist: {self.design}{', with options' * bool(self.cases)}"


@dataclass
class Result:
    winner: Finalist
    comparisons: list[Comparison]  # the original, the original with its best options, and the winner
    verified: int  # launches
    is_bit_for_bit: bool
    passed_over: dict[Design, str] = field(default_factory=dict)  # finalists that failed, and why

    def speed(self, over: str) -> float | None:
        speeds = [comparison.speed(comparison.row(WINNER), over) for comparison in self.comparisons]
        return statistics.geometric_mean(filter(None, speeds)) if all(speeds) else None


class Tuner:
    """Raises NoWinner from any step."""

    def __init__(
        self,
        lab: Lab,
        is_strict: bool,
        assume_aligned: bool,
        budget: float,
        progress: Callable[[str, float, float], None],
    ) -> None:
        self.lab, self.original = lab, lab.original
        self._writer = Writer(self.original.kernel.function, Options(lab.card.architecture, assume_aligned))
        self._budget, self._show, self._start = budget, progress, time.monotonic()
        self._is_bounded, self._forms = True, {ORIGINAL: lab.original.form}
        self._progress("Running the original")
        self._tasks, heaviest = self._sound_launches()
        groups = group_launches(self.original.kernel.function, self._tasks)
        self.groups = [
            Group(g.when, tasks) for g in groups if (tasks := [task for task in heaviest if task in g.tasks])
        ]
        given = {name for task in self._tasks for name, value in task.launch.arguments.items() if value is not None}
        self._writer.follow_layouts(heaviest[0].launch.arguments)
        try:
            space = self._writer.space([own_options(group.tasks[0].launch) for group in self.groups], given, is_strict)
        except Unwritable as reason:
            raise NoWinner(f"it cannot be analysed: {reason}") from reason
        launches = [[task.name for task in group.tasks] for group in self.groups]
        self.measurer = Measurer(self.lab, self._run_of, launches, self._seconds_left, self._search_progress)
        self.search = Search(space, self.measurer, self._has_time, self.measurer.is_suspect)
        self.ran_out = False

    def run_search(self) -> None:
        self.search.run()
        self.ran_out = not self._has_time()
        self._is_bounded = False
        self.search.level_with_original(self.search.ranking()[:FINALISTS])

    def finalists(self) -> list[Finalist]:
        """The best few, and the plainest form in case their gain was luck or a launch rejects them."""
        space, ranking = self.search.space, self.search.ranking()
        plainest = space.uniform(Placement.DEVICE if space.is_strict else Placement.POINTER)
        finalists: list[Finalist] = []
        refusal = ""
        choices = [(design, self._cases(design)) for design in ranking[:FINALISTS]]
        if plainest in ranking:
            choices += [(plainest, self._cases(plainest)), (plainest, [])]
        for design, cases in choices:
            built = self._writer.as_built(design)
            if any((built, cases) == (finalist.design, finalist.cases) for finalist in finalists):
                continue
            try:
                text = self._writer.finished(built, cases, self.lab.card)
            except Unwritable as reason:
                refusal = str(reason)
                continue
            finalists.append(Finalist(built, cases, text, as_form(self._writer.kernel, text, self.lab.scratch)))
        if not finalists:
            failures = (outcome.reason for trial, outcome in self.measurer.failures.items() if trial.design != ORIGINAL)
            raise NoWinner(f"no form of it works: {next(failures, refusal or 'the budget ran out')}")
        self._progress("Timing the finalists")
        self.lab.check_all([Run(f.form, task.name) for f in finalists for group in self.groups for task in group.tasks])
        return finalists

    def race(self, finalists: Sequence[Finalist], others: dict[str, Design] | None = None) -> list[Comparison]:
        """The search's times are rough, and the best of many is partly luck. So the finished files are timed again.

        `others` are timed beside them, each with its best options.
        """
        return [
            self.lab.compare(task, self._runs(number, task, finalists, others or {}))
            for number, group in enumerate(self.groups)
            for task in group.tasks
        ]

    def choose(self, finalists: Sequence[Finalist], comparisons: Sequence[Comparison]) -> Result:
        """The fastest that is right on every launch."""
        passed_over: dict[Design, str] = {}
        for finalist in sorted(finalists, key=lambda finalist: _cost(finalist, comparisons)):
            self._progress("Verifying the winner")
            rows = [row for each in comparisons for row in each.rows if row.form == finalist.label]
            checks = [row.check for row in rows]
            checks += self.lab.check_all([Run(finalist.form, task.name) for task in self._tasks])
            if failed := next((check for check in checks if check.outcome.verdict != "equal"), None):
                passed_over[finalist.design] = failed.outcome.reason
            elif len(rows) == len(comparisons):
                kept = [_with_winner(each, finalist, finalists) for each in comparisons]
                is_exact = not any(check.outcome.reordered for check in checks)
                return Result(finalist, kept, len(self._tasks), is_exact, passed_over)
        raise NoWinner(f"no finalist is right on every launch: {next(iter(passed_over.values()), 'none was timed')}")

    def best_run(self, design: Design, group: int, task: Task) -> Run | None:
        best = self.search.best(design, group)
        return self._run_of(best, task.name) if best else None

    def _run_of(self, trial: Trial, launch: str) -> Run:
        if trial.design not in self._forms:
            self._forms[trial.design] = as_form(self._writer.kernel, self._writer.text(trial.design), self.lab.scratch)
        return Run(self._forms[trial.design], launch, trial.options)

    def _runs(self, group: int, task: Task, finalists: Sequence[Finalist], others: dict[str, Design]) -> dict[str, Run]:
        runs = {AS_RECORDED: Run(self.original.form, task.name)}
        for name, design in {TUNED_ORIGINAL: ORIGINAL, **others}.items():
            if run := self.best_run(design, group, task):
                runs[name] = run
        runs.setdefault(TUNED_ORIGINAL, runs[AS_RECORDED])
        return runs | {finalist.label: Run(finalist.form, task.name) for finalist in finalists}

    def _cases(self, design: Design) -> list[Case]:
        cases: list[Case] = []
        for number, group in enumerate(self.groups):
            options, free = self.search.options(design, number), self.search.space.free_options
            if design.warp_specialize or any(options != own_options(task.launch) for task in group.tasks):
                chosen = {name: value for name, value in asdict(options).items() if name in free}
                cases.append((group.when, chosen | ({SWITCH: True} if design.warp_specialize else {})))
        return cases

    def _sound_launches(self) -> tuple[list[Task], list[Task]]:
        """All that a port must match, and those of them that take the most time."""
        tasks, weights = [], []
        runs = [Run(self.original.form, task.name) for task in self.original.launches]
        for task, run, check in zip(self.original.launches, runs, self.lab.check_all(runs), strict=True):
            if check.outcome.verdict != "equal" and not task.launch.is_generated:
                raise NoWinner(f"no port can be checked against it: {check.outcome.reason}")
            tasks += [task] * (check.outcome.verdict == "equal")
            if check.is_evidence and isinstance(timing := self.lab.time([run], ROUGH)[0], Timing):
                weights.append((timing.median * (1 + task.repeats), task))
        if not weights:
            raise NoWinner(self.original.setback or "the original wrote nothing but NaN, or nothing at all")
        heaviest: dict[str, Task] = {}  # one of those that differ only in their tensors' contents
        for _, task in sorted(weights, key=lambda weight: -weight[0]):
            heaviest.setdefault(task.launch.describe(), task)
        return tasks, list(heaviest.values())[:_MOST_LAUNCHES]

    def _has_time(self) -> bool:
        return time.monotonic() < self._start + self._budget

    def _seconds_left(self) -> float | None:
        """The first batch, which tries each form once, is finished whatever the budget."""
        return self._start + self._budget - time.monotonic() if self._is_bounded and self.search.times else None

    def _search_progress(self, step: str) -> None:
        best = [self.search.score(design) for design in self.search.ranking()[:1]] if self.search.times else []
        self._progress(step + "".join(f" (best so far: {1 / score:.2f} times the original's speed)" for score in best))

    def _progress(self, step: str) -> None:
        self._show(step, min(time.monotonic() - self._start, self._budget), self._budget)


def _cost(finalist: Finalist, comparisons: Sequence[Comparison]) -> float:
    timings = [row.timing for each in comparisons for row in each.rows if row.form == finalist.label and row.timing]
    if len(timings) < len(comparisons):
        return 0  # it failed, which is then reported first
    waits = (timing.median + _EAGER_SHARE * max((timing.cpu or 0) - timing.median, 0) for timing in timings)
    return handicapped(finalist.design, statistics.geometric_mean(waits)) * WORTHWHILE ** bool(finalist.cases)


def _with_winner(comparison: Comparison, winner: Finalist, finalists: Sequence[Finalist]) -> Comparison:
    names, won = {finalist.label for finalist in finalists}, comparison.row(winner.label)
    rows = [row for row in comparison.rows if row.form not in names]
    return Comparison(comparison.task, [*rows, Row(WINNER, won.check, won.timing)])
