"""Which names may hold which polynomials, indexed so that a look-up does not cost more in a longer kernel."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from tileport.ir.poly import Poly, Symbol
from tileport.ir.trace import Point
from tileport.ir.values import Choice, Num, Value


class PolyIndex:
    """Polynomials by their symbols."""

    def __init__(self, polys: Iterable[Poly] = ()) -> None:
        self._ranks: dict[Poly, int] = {}
        self._groups: dict[frozenset[Symbol], list[Poly]] = {}
        for poly in polys:
            self.add(poly)

    def add(self, poly: Poly) -> None:
        if poly not in self._ranks:
            self._ranks[poly] = len(self._ranks)
            self._groups.setdefault(frozenset(poly.symbols()), []).append(poly)

    def made_of(self, symbols: set[Symbol]) -> list[Poly]:
        """Those with no other symbol, in the order in which they were added."""
        return self._in_order(filter(symbols.issuperset, self._groups))

    def having(self, symbol: Symbol) -> list[Poly]:
        return self._in_order([symbols for symbols in self._groups if symbol in symbols])

    def _in_order(self, groups: Iterable[frozenset[Symbol]]) -> list[Poly]:
        return sorted((poly for symbols in groups for poly in self._groups[symbols]), key=self._ranks.__getitem__)


@dataclass
class ValueIndex:
    """Of one kernel and its helpers, at the points that it has been shown."""

    polys: PolyIndex = field(default_factory=PolyIndex)
    names: dict[Poly, set[str]] = field(default_factory=dict)
    _points: set[Point] = field(default_factory=set)
    _seen: set[tuple[str, int]] = field(default_factory=set)  # the points keep those values alive

    def learn(self, point: Point) -> None:
        if point in self._points:
            return
        self._points.add(point)
        new = set(zip(point.names, map(id, point.names.values()), strict=True)) - self._seen
        self._seen |= new
        for name, _ in sorted(new):
            for number in _alternatives(point.names[name]):
                self.polys.add(number.poly)
                self.names.setdefault(number.poly, set()).add(name)

    def candidates(self, point: Point, polys: Iterable[Poly]) -> Collection[str]:
        """The names at a point that hold one of the polynomials there or somewhere else, in the point's order."""
        names = {name for poly in polys for name in self.names.get(poly, ()) if name in point.names}
        return names if len(names) < 2 else list(filter(names.__contains__, point.names))


def _alternatives(value: Value) -> Iterator[Num]:
    if isinstance(value, Choice):
        yield from _alternatives(value.then)
        yield from _alternatives(value.otherwise)
    elif isinstance(value, Num):
        yield value
