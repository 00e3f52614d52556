"""One run of bench: every form of every kernel on each of its launches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from tileport.bench.forms import standard_forms
from tileport.descriptors.plan.model import Options
from tileport.harness.jobs import FormFile
from tileport.harness.session import Task
from tileport.harness.timing.comparisons import ORIGINAL, Comparison
from tileport.harness.timing.lab import Lab
from tileport.harness.timing.originals import Original
from tileport.harness.timing.runs import Card, Run
from tileport.harness.workers import side_by_side
from tileport.source.kernels import has_switch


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
class Benchmark:
    card: Card
    kernels: list[KernelResult]
    problems: list[str]

    @property
    def is_clean(self) -> bool:
        """Few commands launch every kernel of a file, so one that is timed is enough."""
        is_timed = any(row.timing for kernel in self.kernels for each in kernel.comparisons for row in each.rows)
        return is_timed and not self.problems and not any(kernel.has_failure for kernel in self.kernels)


def bench(
    labs: Sequence[Lab], assume_aligned: bool, progress: Callable[[str, float, float], None]
) -> list[KernelResult]:
    results = [KernelResult(lab.original) for lab in labs]
    work: list[tuple[KernelResult, Lab, Task, dict[str, Run]]] = []
    for result, lab in zip(results, labs, strict=True):
        if not (original := lab.original).launches:
            continue
        function, options = original.kernel.function, Options(lab.card.architecture, assume_aligned)
        written = {} if has_switch(function) else standard_forms(function, options, lab.scratch)
        result.refusals = {name: form for name, form in written.items() if isinstance(form, str)}
        forms = {ORIGINAL: original.form} | {name: form for name, form in written.items() if isinstance(form, FormFile)}
        forms |= {str(port.file): port.form for port in original.ports}
        for name, kernel in (("", original.kernel), *((f"{port.file}, ", port) for port in original.ports)):
            if has_switch(kernel.function):
                forms[f"{name}descriptors"] = replace(kernel.form, takes_descriptors=True)
        for task in original.launches:
            work.append((result, lab, task, {name: Run(form, task.name) for name, form in forms.items()}))
    # All compiling comes first, since a busy machine would spoil the CPU times.
    pending = [(lab, run) for _, lab, _, runs in work for run in runs.values()]
    side_by_side(lambda item: item[0].compile(item[1]), pending, labs[0].threads, partial(progress, "Compiling"))
    for done, (result, lab, task, runs) in enumerate(work):
        progress("Timing", done, len(work))
        result.comparisons.append(lab.compare(task, runs))
    return results
