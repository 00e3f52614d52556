"""Times a kernel's finalists beside its original on the workload's launches, and says which of them gain."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tileport.harness.session import Task
from tileport.harness.timing.comparisons import ORIGINAL, Comparison
from tileport.harness.timing.lab import Lab
from tileport.harness.timing.runs import Run, Timing
from tileport.tune.in_place.candidates import Candidate, Candidates
from tileport.tune.in_place.grids import Doubt
from tileport.tune.search import handicapped

_MOST_LAUNCHES = 12  # the heaviest. The others count as unchanged
_LEAST_GAIN = 1.02  # less does not pay for a change to a file
_MOST_LOSS = 1.02  # in any one launch, which is as close as two timings of one kernel agree
# Microseconds of CPU time, roughly, for `tuned` to find a case and to test a grid. A replay goes in below it.
_LOOKUP, _GRID_TEST = 4.0, 6.0


@dataclass
class Race:
    labels: dict[Candidate, str]
    lookups: dict[Candidate, float]
    comparisons: list[tuple[Comparison, int]] = field(default_factory=list)  # each with the number of its launches
    rest: float = 0.0  # the time of the launches that were not raced
    options_only: Candidate | None = None  # the original with its best `num_warps` and `num_stages`

    def total(self, candidate: Candidate | None) -> float:
        """On the card, over the workload. None is the original, whose time a candidate has where it failed."""
        pairs = ((self._timing(each, candidate) or self._timing(each, None), n) for each, n in self.comparisons)
        return self.rest + sum(timing.median * count for timing, count in pairs if timing)

    def cpu(self, candidate: Candidate | None) -> float | None:
        """Of the heaviest launch."""
        timing = self._timing(self.comparisons[0][0], candidate)
        return timing.cpu if timing else None

    def standings(self) -> Iterator[tuple[Candidate, str]]:
        """Those that are faster on the card, the best first, each with what speaks against it."""
        gaining = [one for one in self.labels if self.total(one) * _LEAST_GAIN <= self.total(None)]
        for candidate in sorted(gaining, key=lambda one: handicapped(one.design, self._cost(one))):
            yield candidate, next(self._objections(candidate), "")

    def _objections(self, candidate: Candidate) -> Iterator[str]:
        for comparison, _ in self.comparisons:
            row, original = comparison.row(self.labels[candidate]), self._timing(comparison, None)
            if row.timing is None or original is None:
                yield row.check.outcome.reason
            elif row.timing.median > original.median * _MOST_LOSS:
                yield f"it is slower for {comparison.task.launch.describe()}"
        if self._cost(candidate) * _LEAST_GAIN > self._cost(None):
            yield "its launches take more from the CPU than it saves on the card"

    def _cost(self, candidate: Candidate | None) -> float:
        """Half-way between a CUDA graph, where only the card counts, and eager code, where the slower one does."""
        lookup = self.lookups[candidate] if candidate else 0
        pairs = ((self._timing(each, candidate), count) for each, count in self.comparisons)
        return self.rest + sum(
            n * (one.median + max(one.median, (one.cpu or 0) + lookup)) / 2 for one, n in pairs if one
        )

    def _timing(self, comparison: Comparison, candidate: Candidate | None) -> Timing | None:
        return comparison.row(self.labels[candidate] if candidate else ORIGINAL).timing


def race(
    lab: Lab,
    candidates: Candidates,
    finalists: Sequence[Candidate],
    counts: Mapping[Task, int],
    times: Mapping[str, float],
) -> Race:
    """`counts` has the heaviest launch first. Raises Doubt."""
    labels = {one: f"finalist {number}" for number, one in enumerate(dict.fromkeys(finalists), start=1)}
    lookups = {one: _lookup(candidates, one) for one in labels}
    result = Race(labels, lookups, rest=sum(counts[task] * times[task.name] for task in [*counts][_MOST_LAUNCHES:]))
    for task in [*counts][:_MOST_LAUNCHES]:
        group = next(group for group in candidates.groups if task in group.tasks)
        runs = {labels[one]: candidates.run(one.design, group, candidates.setting(one, group), task) for one in labels}
        comparison = lab.compare(task, {ORIGINAL: Run(lab.original.form, task.name), **runs})
        if comparison.row(ORIGINAL).timing is None:
            raise Doubt(f"it cannot be timed: {comparison.row(ORIGINAL).check.outcome.reason}")
        result.comparisons.append((comparison, counts[task]))
    return result


def _lookup(candidates: Candidates, candidate: Candidate) -> float:
    pairs = [(group, setting) for group in candidates.groups if (setting := candidates.setting(candidate, group))]
    changes_grid = any(group.freedom.cutting & group.changed_blocks(setting).keys() for group, setting in pairs)
    return _LOOKUP * bool(pairs) + _GRID_TEST * changes_grid
