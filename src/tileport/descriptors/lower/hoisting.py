"""How far up its block a new statement can move, and where an early return stands."""

import ast
import bisect
import itertools
from collections.abc import Iterable

from tileport.descriptors.plan.empty_extents import exit_position
from tileport.descriptors.plan.model import KernelPlan
from tileport.ir.poly import Poly
from tileport.ir.trace import Block, Point
from tileport.ir.values import shape_of
from tileport.source.nodes import global_statements


class Slide:
    def __init__(self, block: Block) -> None:
        self._points = block.points
        self._changes: dict[str, list[int]] = {}  # the points at which a name has just been set
        self._after_returns: list[int] = []
        # The statements before the first loop or tensor work out where the program is, and stay first.
        self.top = len(block.points)
        for point, following in itertools.pairwise(block.points):
            changed = {name for name, _ in _identities(point) ^ _identities(following)}
            made = (following.names[name] for name in changed if name in following.names)
            if isinstance(point.statement, ast.For | ast.While) or any(shape_of(value) != () for value in made):
                self.top = min(self.top, point.index)
            if point.unsure is not following.unsure:
                changed |= {name for name, _ in point.unsure.items() ^ following.unsure.items()}
            for name in changed:
                self._changes.setdefault(name, []).append(following.index)
            if point.statement and any(isinstance(s, ast.Return) for s in global_statements([point.statement])):
                self._after_returns.append(following.index)

    def highest(self, point: Point, names: Iterable[str], clock: int) -> Point:
        """The first point, at this clock or later, from which the names hold still and nothing returns."""
        barriers = (self._after_returns, *(self._changes.get(name, []) for name in names))
        nearest = (indices[n - 1] for indices in barriers if (n := bisect.bisect_right(indices, point.index)))
        index = max(self.top, bisect.bisect_left(self._points, clock, key=lambda other: other.clock), *nearest)
        return self._points[index] if index < point.index else point


def exit_point(plan: KernelPlan, gate: Poly) -> Point:
    """Under a switch it joins the constructors, below the author's scalars, whose names it can then use."""
    kernel = plan.trace.kernel
    position = max(exit_position(plan, gate) or 0, kernel.start.index)
    if plan.options.switched:
        accesses = ([*one.access.point.ancestors()][-1].index for one in plan.accesses)
        position = max(position, min(Slide(kernel.body).top, *accesses))
    return kernel.body.points[position]


def _identities(point: Point) -> set[tuple[str, int]]:
    return set(zip(point.names, map(id, point.names.values()), strict=True))
