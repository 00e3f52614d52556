"""What can be chosen for a kernel."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from tileport.harness.timing.runs import LaunchOptions
from tileport.port.policy import Placement

_MOST_WARPS = 32
_USUAL_STAGES = (1, 2, 3, 4, 5)
_MOST_STAGES = 8


@dataclass(frozen=True)
class Design:
    """One text of the kernel, which all its launches share."""

    placements: tuple[tuple[str, Placement], ...]
    warp_specialize: bool = False
    tile_loop: str = ""  # "persistent" or "persistent, flattened"

    def tensors(self, placement: Placement) -> list[str]:
        return [name for name, placed in self.placements if placed is placement]

    @property
    def has_descriptors(self) -> bool:
        return any(placed is not Placement.POINTER for _, placed in self.placements)

    def moving(self, moves: Mapping[str, Placement]) -> "Design":
        return replace(self, placements=tuple((name, moves.get(name, placed)) for name, placed in self.placements))

    def __str__(self) -> str:
        used = [placement for placement in Placement if self.tensors(placement)]
        parts = [placement.value + f" ({', '.join(self.tensors(placement))})" * (len(used) > 1) for placement in used]
        return (
            ", ".join([*parts, *["warp-specialised"] * self.warp_specialize, *filter(None, [self.tile_loop])])
            or "original"
        )


ORIGINAL = Design(())


@dataclass(frozen=True)
class Trial:
    design: Design
    group: int  # of launches with the same constants and dtypes, which share their options
    options: LaunchOptions


@dataclass(frozen=True)
class Space:
    tensors: tuple[str, ...]
    own_options: tuple[LaunchOptions, ...]  # those that each group was recorded with
    is_strict: bool = False
    free_options: frozenset[str] = frozenset({"num_warps", "num_stages"})
    has_dot_loop: bool = False
    has_block_pointers: bool = False  # without any, the form with pointers is the original
    unused: frozenset[str] = frozenset()  # optional tensors that no launch gave
    awkward: frozenset[str] = frozenset()  # those with an access that is refused, or that is no plain tile
    outputs: frozenset[str] = frozenset()

    @property
    def placements(self) -> list[Placement]:
        return [placement for placement in Placement if not (self.is_strict and placement is Placement.POINTER)]

    def uniform(self, placement: Placement, but_pointers: Collection[str] = ()) -> Design:
        return Design(tuple((name, Placement.POINTER if name in but_pointers else placement) for name in self.tensors))

    def around(self, options: LaunchOptions) -> Iterator[LaunchOptions]:
        """Warps change by one step, since far too few take minutes to compile. Time is not smooth in the stages."""
        for warps in (options.num_warps // 2, options.num_warps * 2):
            if 1 <= warps <= _MOST_WARPS and "num_warps" in self.free_options:
                yield replace(options, num_warps=warps)
        if "num_stages" in self.free_options:
            for stages in sorted({*_USUAL_STAGES, min(options.num_stages + 1, _MOST_STAGES)}):
                yield replace(options, num_stages=stages)
