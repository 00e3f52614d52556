"""How far up its block a new statement can move."""

import ast
import bisect
import itertools
from collections.abc import Iterable

from tileport.ir.trace import Block, Point
from tileport.ir.values import shape_of
from tileport.source.nodes import global_statements


class Slide:
    def __init__(self, block: Block) -> None:
        self._points = block.points
        self._changes: dict[str, list[int]] = {}  # the points at which a name has just been set
        self._after_returns: list[int] = []
        # The statements before the first loop or tensor work out where the program is, and stay first.
        self._top = len(block.points)
        for point, following in itertools.pairwise(block.points):
            changed = {name for name, _ in _identities(point) ^ _identities(following)}
            made = (following.names[name] for name in changed if name in following.names)
            if isinstance(point.statement, ast.For | ast.While) or any(shape_of(value) != () for value in made):
                self._top = min(self._top, point.index)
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
        index = max(self._top, bisect.bisect_left(self._points, clock, key=lambda other: other.clock), *nearest)
        return self._points[index] if index < point.index else point


def _identities(point: Point) -> set[tuple[str, int]]:
    return set(zip(point.names, map(id, point.names.values()), strict=True))
