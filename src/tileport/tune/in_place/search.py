"""The search for one kernel of a library: its switch, its loop over tiles, its blocks and its options."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tileport.harness.timing.runs import LaunchOptions
from tileport.port.policy import Placement
from tileport.tune.search import PROMISING, WORTHWHILE, Measure, Search
from tileport.tune.space import ORIGINAL, Design, Space, Trial

TILE_LOOPS = ("persistent", "persistent, flattened")
_PROGRAMS_PER_SM = (1, 2, 4)


@dataclass(frozen=True, order=True)
class Setting(LaunchOptions):
    """What one group of launches gets."""

    blocks: tuple[tuple[str, int], ...] = ()  # all that may change
    programs_per_sm: int = 1  # for a design with a loop over tiles

    def resized(self, factors: Mapping[str, float]) -> "Setting":
        return replace(self, blocks=tuple((name, int(size * factors.get(name, 1))) for name, size in self.blocks))


class KernelSearch(Search):
    def __init__(
        self,
        space: Space,
        measure: Measure,
        has_time: Callable[[], bool],
        is_suspect: Callable[[Design], bool],
        weights: Sequence[float],
        ranges: Sequence[Mapping[str, range]],
        can_loop: bool,
    ) -> None:
        """`weights` are the groups' times in the workload, and `ranges` the sizes that their blocks may have."""
        super().__init__(space, measure, has_time, is_suspect)
        self._weights, self._ranges, self._can_loop = weights, ranges, can_loop
        self.pointers = space.uniform(Placement.POINTER)

    def run(self) -> None:
        """Pointers get every step that descriptors get, so that the two can be compared."""
        seeds = self._seeds()
        self.try_out("Trying each form", [ORIGINAL, *seeds])
        hopeful = sorted((seed for seed in seeds if seed.has_descriptors), key=self.score)[:1]
        leaders = [self.pointers, *(one for one in hopeful if not PROMISING < self.score(one) < math.inf)]
        self.tune_options(leaders)
        if self._can_loop:
            loops = [[replace(leader, tile_loop=loop) for loop in TILE_LOOPS] for leader in leaders]
            trials = [
                Trial(design, group, replace(self.setting(leader, group), programs_per_sm=programs))
                for leader, designs in zip(leaders, loops, strict=True)
                for design, group, programs in itertools.product(designs, self._groups, _PROGRAMS_PER_SM[:2])
            ]
            self._try("Looping over tiles", trials)
            limit = PROMISING * min(map(self.score, leaders))
            leaders += [best for best in (min(one, key=self.score) for one in loops) if self.score(best) < limit]
            self.tune_options(leaders)
        for leader in [design for design in self.ranking() if design.has_descriptors][:1]:
            self._move_tensors(leader)
            self.tune_options([*leaders, *self.ranking()[:1]])

    def score(self, design: Design) -> float:
        """Its share of the original's time in the workload."""
        trials = [None if self._is_suspect(design) else self.best(design, group) for group in self._groups]
        times = [self.times[trial] if trial else math.inf for trial in trials]
        return sum(time * weight for time, weight in zip(times, self._weights, strict=True)) / sum(self._weights)

    def setting(self, design: Design, group: int) -> Setting:
        setting = self.options(design, group)
        assert isinstance(setting, Setting)
        return setting

    def with_own_blocks(self, design: Design, group: int) -> Setting:
        """The best setting that changes only the launch options."""
        own = self.space.own_options[group]
        assert isinstance(own, Setting)
        times = {trial.options: self.times[trial] for trial in self._sound.get((self._measured_as(design), group), ())}
        alike = (one for one in times if isinstance(one, Setting) and one.blocks == own.blocks)
        return min(alike, key=lambda one: times[one] * WORTHWHILE ** (one != own), default=own)

    def tune_options(self, designs: Sequence[Design]) -> None:
        """All climb at once, and each also tries what is best for the others."""
        while self._try("Climbing", [trial for group in self._groups for trial in self._steps(designs, group)]):
            designs = [design for design in designs if not self._is_suspect(design)]

    def _steps(self, designs: Sequence[Design], group: int) -> Iterator[Trial]:
        """Blocks come first, since time may run out and their author has mostly tried the options."""
        bests = {design: self.setting(design, group) for design in designs}
        for design, best in bests.items():
            borrowed = (replace(other, programs_per_sm=best.programs_per_sm) for other in bests.values())
            yield from (Trial(design, group, one) for one in (*borrowed, *self._other_blocks(best, group)))
        for design, best in (*bests.items(), (ORIGINAL, self.with_own_blocks(ORIGINAL, group))):
            programs = (replace(best, programs_per_sm=count) for count in _PROGRAMS_PER_SM if design.tile_loop)
            yield from (Trial(design, group, one) for one in (*self.space.around(best), *programs))

    def _other_blocks(self, best: Setting, group: int) -> Iterable[Setting]:
        """A tile twice as large may need twice the warps, or fewer stages to fit."""
        ranges, free, found = self._ranges[group], self.space.free_options, []
        for name in ranges:
            larger, smaller = best.resized({name: 2}), best.resized({name: 0.5})
            found += [larger, smaller, *(best.resized({name: 2, other: 0.5}) for other in ranges if other != name)]
            if "num_warps" in free:
                found += [replace(larger, num_warps=2 * best.num_warps)] * (best.num_warps <= 8)
                found += [replace(smaller, num_warps=best.num_warps // 2)] * (best.num_warps >= 2)
            if "num_stages" in free and best.num_stages > 2:
                found.append(replace(larger, num_stages=max(2, best.num_stages * 2 // 3)))
        return [setting for setting in found if all(size in ranges[name] for name, size in setting.blocks)]
