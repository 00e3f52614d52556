"""One run of bench: every form of every kernel on each of its launches."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tileport.bench.forms import standard_forms
from tileport.bench.lab import Lab, Site, side_by_side
from tileport.bench.launches import Original, form_of
from tileport.bench.pool import Card
from tileport.bench.runs import CAREFUL, Check, Form, Run, Timing
from tileport.descriptors.plan.model import Options
from tileport.harness.outcomes import Outcome
from tileport.harness.replay import Task

Progress = Callable[[str, float, float], None]
ORIGINAL = "original"


@dataclass
class Row:
    form: str
    check: Check
    timing: Timing | None = None


@dataclass
class Comparison:
    """The forms of one launch. The original comes first."""

    task: Task
    rows: list[Row]

    def row(self, form: str) -> Row:
        return next(row for row in self.rows if row.form == form)

    def speed(self, row: Row, over: str = ORIGINAL) -> float | None:
        base = self.row(over).timing
        return base.median / row.timing.median if base and row.timing else None


@dataclass
class KernelResult:
    original: Original
    comparisons: list[Comparison] = field(default_factory=list)
    refusals: dict[str, str] = field(default_factory=dict)  # by form

    @property
    def has_failure(self) -> bool:
        """A generated form that turns a launch down has not failed. A port of the user's has."""
        given = {ORIGINAL, *(str(port.file) for port in self.original.ports)}
        return any(
            row.check.outcome.verdict == "different"
            or row.check.outcome.fault in ("crash", "race")
            or (row.form in given and row.timing is None and not comparison.task.launch.is_generated)
            for comparison in self.comparisons
            for row in comparison.rows
        )


@dataclass
class Report:
    card: Card
    kernels: list[KernelResult]
    problems: list[str]

    @property
    def is_clean(self) -> bool:
        """Few commands launch every kernel of a file, so one that is timed is enough."""
        is_timed = any(row.timing for kernel in self.kernels for each in kernel.comparisons for row in each.rows)
        return is_timed and not self.problems and not any(kernel.has_failure for kernel in self.kernels)


def bench(site: Site, originals: list[Original], assume_aligned: bool, progress: Progress) -> list[KernelResult]:
    results = [KernelResult(original) for original in originals]
    work: list[tuple[KernelResult, Lab, Task, dict[str, Run]]] = []
    for result in (result for result in results if result.original.launches):
        original, options = result.original, Options(site.card.architecture, assume_aligned)
        written = standard_forms(original.function, options, site.scratch)
        result.refusals = {name: form for name, form in written.items() if isinstance(form, str)}
        forms = {ORIGINAL: original.form, **{name: form for name, form in written.items() if isinstance(form, Form)}}
        forms |= {str(port.file): form_of(port) for port in original.ports}
        lab = Lab(site, original.form)
        for task in original.launches:
            work.append((result, lab, task, {name: Run(form, task.name) for name, form in forms.items()}))
    # All compiling comes first, since a busy machine would spoil the CPU times.
    pending = [(lab, run) for _, lab, _, runs in work for run in runs.values()]
    for done, _ in enumerate(side_by_side(lambda item: item[0].compile(item[1]), pending, site.pool.jobs), start=1):
        progress("Compiling", done, len(pending))
    for done, (result, lab, task, runs) in enumerate(work):
        progress("Timing", done, len(work))
        result.comparisons.append(compare(lab, task, runs))
    return results


def compare(lab: Lab, task: Task, runs: Mapping[str, Run]) -> Comparison:
    """Check each run, then time those that pass. `runs` starts with the original."""
    first, *others = runs
    rows = [Row(first, lab.check(runs[first]))]
    if rows[0].check.can_be_timed:
        rows += map(Row, others, lab.check_all([runs[name] for name in others]))
    lab.site.pool.settle(lab.site.timeout)
    sound = [row for row in rows if row.check.can_be_timed]
    for row, timing in zip(sound, lab.time([runs[row.form] for row in sound], CAREFUL) if sound else [], strict=True):
        if isinstance(timing, Outcome):
            row.check = Check(timing)
        else:
            row.timing = timing
    return Comparison(task, rows)
