"""Where in a kernel the loads of a window may be repeated, and still read what they read."""

from collections.abc import Iterable, Iterator

from tileport.ascend.analysis.aliases import Aliases
from tileport.ascend.analysis.column_ranges import Strip, Window
from tileport.ir.atoms import Kind, born, is_const, is_defined
from tileport.ir.base_pointer import find_base, origins
from tileport.ir.poly import ONE, Poly
from tileport.ir.trace import Access, Block, Point, Trace
from tileport.ir.values import leaves


class LoadPoints:
    def __init__(self, trace: Trace, aliases: Aliases) -> None:
        self.trace, self.aliases = trace, aliases

    def places(self, window: Window) -> Iterator[Point]:
        """The points at which both loads could be made, from the window's own statement upwards."""
        for around in window.site.point.ancestors():
            for point in reversed(around.block.points[: around.index + 1]):
                if self.allows(point, window):
                    yield point

    def allows(self, point: Point, window: Window) -> bool:
        for strip in window.strips:
            load = strip.operand.load
            left = [loop for loop in load.point.loops() if loop not in point.loops()]
            if not set(load.guards) <= set(point.guards) or not all(map(_is_counted, left)):
                return False
            if not known_at(point, strip.polys) or not self.is_unchanged(point, strip):
                return False
        return dominates(point, window.site.point)

    def is_unchanged(self, point: Point, strip: Strip) -> bool:
        """Whether no store to the strip's tensor can run between the point and its load, in either order."""
        load = strip.operand.load
        start, end = sorted((point.clock, load.clock))
        repeating = set(point.loops()) ^ set(load.point.loops())
        return not any(
            start < store.clock < end or repeating & set(store.point.loops())
            for store in self.trace.accesses
            if store.writes and self._may_write(store, strip)
        )

    def _may_write(self, store: Access, strip: Strip) -> bool:
        arithmetic = self.trace.arithmetic
        bases = [find_base(leaf.poly, arithmetic) for leaf in leaves(store.arguments["pointer"])]
        written = [tensor for base in bases if base is not None for tensor in origins(base, arithmetic)]
        read = origins(strip.operand.base, arithmetic)
        if None in bases or not all(tensor.on_host for tensor in (*written, *read)):
            return True
        shared = {one.parameters for one in self.aliases if not any(g.negated() in store.guards for g in one.guards)}
        return any(a == b or frozenset((a, b)) in shared for a in written for b in read)


def known_at(point: Point, polys: Iterable[Poly]) -> bool:
    return all(born(poly) < point.clock for poly in polys)


def dominates(point: Point, later: Point) -> bool:
    return any(around.block is point.block and around.index >= point.index for around in later.ancestors())


def _is_counted(loop: Block) -> bool:
    """Whether the loop's counter takes every value between two that are known at compile time."""
    counter = loop.iteration
    if not is_defined(counter, Kind.ITERATION):
        return False
    return all(map(is_const, counter.definition.operands)) and counter.definition.operands[2] in (ONE, -ONE)
