"""The search, which knows nothing of GPUs: it proposes batches of trials, and a measurer gives their times."""

import itertools
import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from tileport.harness.timing.runs import LaunchOptions
from tileport.port.policy import Placement
from tileport.tune.space import ORIGINAL, Design, Space, Trial

# Takes what the search is doing, and trials. Gives the time of those that were right, over the original's as recorded.
Measure = Callable[[str, Sequence[Trial]], Mapping[Trial, float]]

FINALISTS = 3
WORTHWHILE = 1.01  # a smaller gain may be noise, and does not pay for more code
PROMISING = 1.25  # times the leader's time: beyond that, other options will not make up the difference
_CLOSE = 1.1
_EACH_DESCRIPTOR = 1.001  # it costs CPU time at every launch
_MOST_TO_COMBINE = 6  # tensors
_SPECIALIZED = (LaunchOptions(4, 2), LaunchOptions(4, 3))  # Hopper takes one warp group, and adds two more itself


def handicapped(design: Design, time: float) -> float:
    """Of two designs that are about as fast, the plainer one wins."""
    descriptors = len(design.placements) - len(design.tensors(Placement.POINTER))
    extras = design.has_descriptors + design.warp_specialize + bool(design.tile_loop)
    return time * WORTHWHILE**extras * _EACH_DESCRIPTOR**descriptors


class Search:
    def __init__(
        self, space: Space, measure: Measure, has_time: Callable[[], bool], is_suspect: Callable[[Design], bool]
    ) -> None:
        """A suspect design is given up, whatever its times."""
        self.space, self._measure, self._has_time, self._is_suspect = space, measure, has_time, is_suspect
        self.times: dict[Trial, float] = {}  # infinite for one that failed
        self._sound: dict[tuple[Design, int], list[Trial]] = {}
        self._groups = range(len(space.own_options))

    def run(self) -> None:
        """The likeliest gains come first, since time may run out."""
        seeds = self._seeds()
        self.try_out("Trying each form", [ORIGINAL, *seeds])
        self.tune_options([ORIGINAL, *self._within(PROMISING, seeds)])
        for design in self._within(_CLOSE, seeds)[:2]:
            self._move_tensors(design)
        self._combine()
        leader = None
        while (leaders := self.ranking()[:FINALISTS]) and leaders[0] != leader:
            leader = leaders[0]
            self.tune_options(leaders)
            self._move_tensors(leader)
        self._specialize()

    def note(self, times: Mapping[Trial, float]) -> None:
        self.times |= times
        for trial in (trial for trial, time in times.items() if math.isfinite(time)):
            self._sound.setdefault((trial.design, trial.group), []).append(trial)

    def ranking(self) -> list[Design]:
        """The designs that were right in every group, the best first."""
        designs = dict.fromkeys(trial.design for trial in self.times if trial.design != ORIGINAL)
        designs |= {} if self.space.is_strict else {self.space.uniform(Placement.POINTER): None}
        sound = [design for design in designs if math.isfinite(self.score(design))]
        return sorted(sound, key=lambda design: handicapped(design, self.score(design)))

    def score(self, design: Design) -> float:
        trials = [None if self._is_suspect(design) else self.best(design, group) for group in self._groups]
        times = [self.times[trial] for trial in trials if trial]
        return statistics.geometric_mean(times) if len(times) == len(trials) else math.inf

    def best(self, design: Design, group: int) -> Trial | None:
        """The launch's own options stay unless others are worth the change."""
        design, own = self._measured_as(design), self.space.own_options[group]
        sound = self._sound.get((design, group), ())
        return min(sound, key=lambda trial: self.times[trial] * WORTHWHILE ** (trial.options != own), default=None)

    def options(self, design: Design, group: int) -> LaunchOptions:
        best = self.best(design, group)
        return best.options if best else self.space.own_options[group]

    def try_out(self, step: str, designs: Iterable[Design], like: Design = ORIGINAL) -> None:
        """With the best options of another design. The first step runs however little time there is."""
        trials = [Trial(design, group, self.options(like, group)) for design in designs for group in self._groups]
        self._try(step, trials, is_needed=not self.times)

    def tune_options(self, designs: Sequence[Design]) -> None:
        """Climb from the best options of each design until none nearby is better. All climb at once."""
        while self._try(
            "Tuning launch options",
            [
                Trial(design, group, options)
                for design in designs
                for group in self._groups
                for options in (*self.space.around(self.options(design, group)), self.options(ORIGINAL, group))
            ],
        ):
            designs = [design for design in designs if not self._is_suspect(design)]

    def level_with_original(self, designs: Sequence[Design]) -> None:
        """A gain that the options alone would give must not be put down to a design."""
        trials = [Trial(ORIGINAL, group, self.options(design, group)) for design in designs for group in self._groups]
        self._try("Tuning launch options", trials, is_needed=True)
        self.tune_options([ORIGINAL])

    def _seeds(self) -> list[Design]:
        space = self.space
        if space.is_strict:
            return [space.uniform(Placement.HOST), space.uniform(Placement.DEVICE)]
        # A branch that no launch took cannot be checked, so its tensors stay as they are.
        kept = (space.unused, space.unused | space.awkward)
        seeds = [space.uniform(placement, pointers) for placement in Placement for pointers in kept]
        return list(dict.fromkeys(seeds))

    def _within(self, factor: float, designs: Sequence[Design]) -> list[Design]:
        """Those near the leader, the best first. The best with descriptors is always among them, as is any that failed.

        A failure may be for lack of shared memory, which other options mend.
        """
        ordered = sorted(designs, key=self.score)
        hopeful = next((design for design in ordered if design.has_descriptors), None)
        limit = factor * self.score(ordered[0])
        return [d for d in ordered if d == hopeful or self.score(d) <= limit or math.isinf(self.score(d))]

    def _move_tensors(self, design: Design) -> None:
        """Try each tensor in each other form, then all the moves that gained together, and go on from the best."""
        movable = [name for name in self.space.tensors if name not in self.space.unused]
        while math.isfinite(self.score(design)):
            moves = {design.moving({name: to}): (name, to) for name in movable for to in self._destinations()}
            self.try_out("Moving tensors", moves, like=design)
            wanted = self.score(design) / WORTHWHILE
            gains = sorted((moved for moved in moves if self.score(moved) < wanted), key=self.score, reverse=True)
            if not gains:
                return
            together = design.moving(dict(moves[moved] for moved in gains))
            self.try_out("Moving tensors", [together], like=design)
            design = min([gains[-1], together], key=self.score)

    def _combine(self) -> None:
        """Around a dot, tensors compete for registers and shared memory, so moves that lose alone can gain together."""
        space = self.space
        left = space.unused | space.awkward
        free = [name for name in space.tensors if name not in left]
        if space.has_dot_loop and not space.is_strict and len(free) <= _MOST_TO_COMBINE:
            subsets = (some for count in range(len(free)) for some in itertools.combinations(free, count))
            designs = [space.uniform(Placement.HOST, left | set(some)) for some in subsets]
            for like in self.ranking()[:1]:
                self.try_out("Combining forms", designs, like)

    def _destinations(self) -> list[Placement]:
        """Where device descriptors are far behind the host's as a whole, they are not tried tensor by tensor."""
        host, device = (
            min((self.score(seed) for seed in self._seeds() if seed.tensors(placement)), default=math.inf)
            for placement in (Placement.HOST, Placement.DEVICE)
        )
        return [to for to in self.space.placements if to is not Placement.DEVICE or device <= _CLOSE * host]

    def _specialize(self) -> None:
        """What is fastest without it may not compile with it: on Hopper, a host descriptor's store does not."""
        if not self.space.has_dot_loop:
            return
        bases = [design for design in self.ranking() if design.has_descriptors][:1]
        for placement in (Placement.HOST, Placement.DEVICE):
            bases += sorted((seed for seed in self._seeds() if seed.tensors(placement)), key=self.score)[:1]
        stores = dict.fromkeys(self.space.outputs, Placement.DEVICE if self.space.is_strict else Placement.POINTER)
        trials = [
            Trial(replace(design, warp_specialize=True), group, options)
            for base in bases
            for design in (base.moving(stores), base)
            if design.has_descriptors
            for group in self._groups
            for options in _SPECIALIZED
        ]
        self._try("Specialising warps", trials)
        designs = dict.fromkeys(trial.design for trial in trials)
        limit = PROMISING * min(map(self.score, self.ranking()), default=0)
        self.tune_options([design for design in designs if self.score(design) <= limit])

    def _measured_as(self, design: Design) -> Design:
        return design if design.has_descriptors or design.tile_loop or self.space.has_block_pointers else ORIGINAL

    def _try(self, step: str, trials: Iterable[Trial], *, is_needed: bool = False) -> bool:
        """Returns whether anything new was tried."""
        proposed = dict.fromkeys(replace(trial, design=self._measured_as(trial.design)) for trial in trials)
        new = [trial for trial in proposed if trial not in self.times]
        if not new or not (is_needed or self._has_time()):
            return False
        times = self._measure(step, new)
        self.note({trial: times.get(trial, math.inf) for trial in new})
        return True
