"""One kernel on its way through `tune --in-place`: weighed, searched, raced against its original, then verified."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tileport.harness.kernels import Kernel
from tileport.harness.outcomes import Outcome
from tileport.harness.recording import RecordedLaunch, Recording
from tileport.harness.session import Task
from tileport.harness.timing.forms import analysing
from tileport.harness.timing.lab import Lab
from tileport.harness.timing.runs import ROUGH, Run, Timing
from tileport.tune.in_place.candidates import Candidate, Candidates, LaunchGroup
from tileport.tune.in_place.decorators import Decorators
from tileport.tune.in_place.freedom import find_freedom, trace_with
from tileport.tune.in_place.grids import Doubt
from tileport.tune.in_place.journal import Progress
from tileport.tune.in_place.racing import Race, race
from tileport.tune.in_place.reruns import check_can_be_rerun
from tileport.tune.in_place.rewriting import Edit, Rewritten, pointer_arm, switchable_tensors
from tileport.tune.in_place.search import TILE_LOOPS, KernelSearch, Setting
from tileport.tune.in_place.verifying import Verifier
from tileport.tune.measuring import Measurer
from tileport.tune.space import ORIGINAL, Design, Space, Trial
from tileport.tune.writing import Unwritable

_MOST_GROUPS, _MOST_STEERING = 4, 2  # the latter of each group
_LEAST_GROUP = 0.05  # of the kernel's time
_WORTH_A_RACE = 0.985  # of the original's time, as the search saw it
_LONGEST_COMPILE = 30  # seconds. One that takes longer is spilling, and will not win
NO_GAIN = "nothing was faster"


@dataclass(frozen=True)
class Wishes:
    blocks: bool
    persistent: bool
    budget: float


@dataclass
class Result:
    """Times are in microseconds, summed over the workload."""

    kernel: Kernel
    launches: int = 0
    before: float = 0.0
    race: Race | None = None
    winner: Candidate | None = None
    edit: Edit | None = None
    text: Rewritten | None = None
    reason: str = ""  # why it is left as it is
    kept: dict[str, str] = field(default_factory=dict)  # why a block, or the grid, was not searched
    trials: Mapping[Trial, float | Outcome] = field(default_factory=dict)
    passed_over: dict[Candidate, str] = field(default_factory=dict)
    verified: int = 0  # launches, with the probes
    is_bit_for_bit: bool = True

    @property
    def after(self) -> float:
        return self.race.total(self.winner) if self.race and self.winner else self.before


class KernelTuner:
    """Each step raises Doubt where the kernel is to be left as it is."""

    def __init__(self, lab: Lab, recording: Recording, wishes: Wishes, progress: Progress) -> None:
        self._lab, self._recording, self._wishes, self._progress = lab, recording, wishes, progress
        self._tasks = lab.original.launches
        self._weights: dict[Task, float] = {}  # one for those that differ only in their tensors' contents
        self._counts: dict[Task, int] = {}
        self.result = Result(lab.original.kernel, trials=progress.trials)

    def weigh(self, counts: Mapping[str, int]) -> None:
        """`counts` says how often the workload makes a launch, by its `form_of`."""
        firsts = {form_of(task.launch): task for task in reversed(self._tasks)}
        self._counts = {task: counts[form] for form, task in firsts.items()}
        self.result.launches = sum(self._counts.values())
        for task, count in self._counts.items():
            if task.name not in self._progress.times:
                (timing,) = self._lab.time([Run(self._lab.original.form, task.name)], ROUGH)
                if not isinstance(timing, Timing):
                    raise Doubt(f"it cannot be timed: {timing.reason}")
                self._progress.times[task.name] = timing.median
            self._weights[task] = count * self._progress.times[task.name]
        self.result.before = sum(self._weights.values())
        for why in self._lab.original.unrecorded:  # a launch that was missed cannot be verified
            raise Doubt(f"a launch of it could not be recorded: {why}")

    def search(self, seconds: float, save: Callable[[], None]) -> None:
        if seconds <= 0 and not self._progress.trials:
            raise Doubt("the budget ran out before its turn")
        deadline = time.monotonic() + seconds * (not self._progress.is_searched)
        space = self._prepare()
        groups = self._candidates.groups[: len(space.own_options)]
        tasks = {task.name: task for task in self._tasks}

        def run_of(trial: Trial, launch: str) -> Run:
            assert isinstance(trial.options, Setting)
            return self._candidates.run(trial.design, groups[trial.group], trial.options, tasks[launch])

        def seconds_left() -> float:
            return min(deadline - time.monotonic(), _LONGEST_COMPILE) if self._search.times else _LONGEST_COMPILE

        def measure(step: str, trials: Sequence[Trial]) -> Mapping[Trial, float]:
            times = measurer(step, trials)
            self._progress.trials.update({**measurer.failures, **times})
            save()
            return times

        steering = [[task.name for task in group.tasks if task in self._weights][:_MOST_STEERING] for group in groups]
        measurer = Measurer(self._lab, run_of, steering, seconds_left, lambda _: None)
        weights, ranges = [*map(self._weight, groups)], [group.freedom.ranges for group in groups]
        self._search = KernelSearch(
            space, measure, lambda: time.monotonic() < deadline, measurer.is_suspect, weights, ranges, self._can_loop()
        )
        for trial, known in self._progress.trials.items():
            if isinstance(known, Outcome):
                measurer.fail(trial, known)
            if trial.group < len(groups) and _fits(trial, space):
                self._search.note({trial: math.inf if isinstance(known, Outcome) else known})
        self._search.run()
        self._progress.is_searched = True
        save()
        if not any(self._search.score(design) < _WORTH_A_RACE for design in self._search.ranking()):
            raise Doubt(NO_GAIN)

    def race(self) -> None:
        """The search's times are rough, and the best of many is partly luck. So the best are timed again."""
        search, ranking = self._search, self._search.ranking()
        groups = range(len(search.space.own_options))

        def best(design: Design) -> Candidate:
            return Candidate(design, tuple(search.setting(design, group) for group in groups))

        def with_own_blocks(design: Design) -> Candidate:
            return Candidate(design, tuple(search.with_own_blocks(design, group) for group in groups))

        pointers = best(next((design for design in ranking if not design.has_descriptors), search.pointers))
        plain = [design for design in ranking if not design.tile_loop][:1]
        options_only = with_own_blocks(search.pointers)
        # The plainer ones stand by, in case a launch turns the best down.
        finalists = [*map(best, (*ranking[:2], *plain)), pointers, *map(with_own_blocks, ranking[:1]), options_only]
        counts = {task: self._counts[task] for task in sorted(self._weights, key=lambda task: -self._weights[task])}
        self.result.race = race(self._lab, self._candidates, finalists, counts, self._progress.times)
        self.result.race.options_only = options_only
        self.result.before = self.result.race.total(None)

    def verify(self) -> None:
        """The fastest that is right on every launch wins."""
        result = self.result
        assert result.race is not None
        for candidate, objection in result.race.standings():
            try:
                if objection:
                    raise Doubt(objection)
                edit, text = self._candidates.finished(candidate)
                result.verified, result.is_bit_for_bit = self._verifier.verify(candidate, text)
            except (Doubt, Unwritable) as reason:
                result.passed_over[candidate] = str(reason)
            else:
                result.winner, result.edit, result.text = candidate, edit, text
                return
        raise Doubt("what was faster was passed over" if result.passed_over else NO_GAIN)

    def _prepare(self) -> Space:
        lab, kernel, chip = self._lab, self.result.kernel.function, f"sm_{self._lab.card.capability}"
        decorators = Decorators(kernel)
        chips = {getattr(one, "value", None) for one in decorators.chips.elts} if decorators.chips else set()
        if decorators.is_tuned or chips & {chip, "cuda", str(lab.card.capability)}:
            raise Doubt("it is tuned already, or its switch is on for this chip")
        checks = lab.check_all([Run(lab.original.form, task.name) for task in self._tasks])
        for check in (check for check in checks if check.outcome.verdict != "equal"):
            raise Doubt(f"nothing can be checked against it: {check.outcome.reason}")
        if isinstance(supplied := lab.supplied(), Outcome):
            raise Doubt(supplied.reason)
        # A launch that wrote nothing to compare goes last, and steers nothing.
        telling = {task for task, check in zip(self._tasks, checks, strict=True) if check.is_evidence}
        tasks = sorted(self._tasks, key=lambda task: -self._weights.get(task, 0) * (task in telling))
        with analysing:
            self._candidates = candidates = Candidates(lab, tasks, supplied)
            heavy = (self._weight(one) >= _LEAST_GROUP * self.result.before for one in candidates.groups)
            pairs = zip(candidates.groups, heavy, strict=True)
            groups = [
                one for at, (one, is_heavy) in enumerate(pairs) if one.tasks[0] in telling and (is_heavy or not at)
            ]
            if not (groups := groups[:_MOST_GROUPS]):
                raise Doubt("it wrote nothing but NaN, or nothing at all")
            candidates.groups.sort(key=lambda one: all(one is not searched for searched in groups))
            readable = pointer_arm(kernel) if decorators.switch else kernel
            for group in groups if decorators.autotuner else []:
                assert decorators.autotuner is not None
                launched = [task.launch for task in group.tasks]
                check_can_be_rerun(trace_with(readable, group.constants), decorators.autotuner, launched)
            tensors, outputs = switchable_tensors(kernel, chip, candidates.contiguous)
            for group in groups if self._wishes.blocks or self._wishes.persistent else []:
                launches = [(task.launch, self._recording.grids(task.name)) for task in group.tasks]
                group.freedom = find_freedom(readable, group.constants, launches)
                group.freedom.ranges = group.freedom.ranges if self._wishes.blocks else {}
        self._verifier = Verifier(lab, candidates, self._recording)
        for group in groups if self._wishes.blocks else []:
            self._verifier.vet_blocks(group)
            self.result.kept |= group.freedom.kept
        owns = tuple(group.own for group in groups)
        return Space(tuple(tensors), owns, free_options=candidates.free_options, awkward=frozenset(outputs))

    def _can_loop(self) -> bool:
        if not self._wishes.persistent:
            return False
        try:
            for doubt in self._loop_doubts():
                raise Unwritable(doubt)
            self._candidates.bare(replace(ORIGINAL, tile_loop=TILE_LOOPS[0]))
        except Unwritable as reason:
            self.result.kept["its grid"] = str(reason)
        return "its grid" not in self.result.kept

    def _loop_doubts(self) -> Iterator[str]:
        return (group.freedom.loop_doubt for group in self._candidates.groups if group.freedom.loop_doubt)

    def _weight(self, group: LaunchGroup) -> float:
        return sum(self._weights.get(task, 0) for task in group.tasks)


def form_of(launch: RecordedLaunch) -> str:
    """All but its tensors' contents."""
    return repr((launch.file, launch.kernel, launch.grid, launch.arguments))


def _fits(trial: Trial, space: Space) -> bool:
    """A block that passed its first trial in an earlier run may have failed it in this one."""
    own = space.own_options[trial.group]
    assert isinstance(own, Setting) and isinstance(trial.options, Setting)
    return dict(trial.options.blocks).keys() == dict(own.blocks).keys()
