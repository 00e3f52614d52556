"""The names and expressions of the author's that hold a value at one point of a kernel."""

import ast
from collections.abc import Collection

from tileport.analysis.integers import is_condition
from tileport.codegen.host_terms import in_reading_order
from tileport.codegen.workspace import Workspace
from tileport.ir.atoms import Atom, Defined, axes, is_const
from tileport.ir.dtypes import IntType
from tileport.ir.poly import ONE, Poly
from tileport.ir.terms import Name, Source, Term, Use
from tileport.ir.trace import Evaluated, Point, Reach
from tileport.ir.values import Num, settle
from tileport.source.kernels import calls
from tileport.source.nodes import called_name
from tileport.source.operations import INDEX_ARITHMETIC


class AuthorNames:
    def __init__(self, workspace: Workspace, point: Point, reach: Reach) -> None:
        self._workspace, self._point, self._reach, self._guards = workspace, point, reach, reach.guards
        workspace.values.learn(point)

    def find(self, poly: Poly, is_static: bool) -> Term | None:
        """A name that holds exactly this, or an expression that still computes it."""
        named = [(name, value) for name, value in self._holders([poly]).get(poly, []) if self._suits(value, is_static)]
        if named:
            name, value = min(named, key=lambda item: (not item[1].type.is_narrow, item[0] != poly.symbol))
            return self._workspace.typed(self._name(name), poly, _type_of(value))
        for found in self._workspace.expressions.get(self._point.frame, {}).get(poly, []):
            assert isinstance(found.value, Num)
            if found.value.shape == () and self._suits(found.value, is_static) and self._can_repeat(found):
                is_tensor = found.value.const and not is_static and any(calls(found.node))  # as `tl.maximum` makes
                held_in = IntType.ARGUMENT if is_tensor else _type_of(found.value)
                return self._workspace.typed(Source(found.node, Use.REPEATED), poly, held_in)
        return None

    def largest_part(self, poly: Poly, is_static: bool) -> tuple[Term, Poly] | None:
        """A sum or a product that can be taken whole, and what it is multiplied by."""
        symbols = set(poly.symbols())
        named = self._holders(self._workspace.values.polys.made_of(symbols))
        written = self._workspace.written(self._point.frame).made_of(symbols)
        parts = [part for part in dict.fromkeys([*named, *written]) if part.symbol is None and part.degree]
        for part in sorted(parts, key=lambda part: (-len(part.terms), -part.degree)):
            factor = next(iter(in_reading_order(poly.divmod(part)[0])), None)
            if factor is not None and (term := self.find(part, is_static)) is not None:
                return term, factor
        return None

    def nearest_pointer(self, address: Poly, base: Atom) -> tuple[Poly, Term] | None:
        """The one to which the least must be added."""
        parts = self._workspace.values.polys.made_of(set(address.symbols()))
        starts = self._holders([part for part in parts if part.terms.get((base,)) == 1 and address.contains(part)])
        start = max(starts, key=lambda part: (len(part.terms), starts[part][0][0] == base), default=None)
        return None if start is None else (start, self._name(starts[start][0][0], start))

    def pointer_like(self, base: Atom) -> Term | None:
        """Any scalar pointer of the same type."""
        pointers = [value for value in self._workspace.values.polys.having(base) if value.terms.get((base,)) == 1]
        names = [found[0][0] for value, found in self._holders(pointers).items() if not axes(value)]
        return self._name(min(names, key=lambda name: name != base)) if names else None

    def views_of(self, tensor: Defined) -> list[Defined]:
        views = {
            poly: other
            for poly in self._workspace.values.names
            if isinstance(other := poly.symbol, Defined) and other.definition is tensor.definition
        }
        return [views[poly] for poly in self._holders(views)]

    def _holders(self, polys: Collection[Poly]) -> dict[Poly, list[tuple[str, Num]]]:
        """The names that hold those polynomials here, with a shape no larger than their value needs."""
        names: dict[Poly, list[tuple[str, Num]]] = {}
        point, compact, wanted = self._point, self._workspace.is_compact, set(polys)
        for name in self._workspace.values.candidates(point, polys):
            value = settle(point.names[name], self._guards)
            if not isinstance(value, Num) or value.poly not in wanted:
                continue
            if value not in compact:
                compact[value] = value.poly.constant is None and _is_compact(value)
            if compact[value] and self._exists(name):
                names.setdefault(value.poly, []).append((name, value))
        return names

    def _exists(self, name: str) -> bool:
        return all(guard in self._guards and is_const(guard.condition) for guard in self._point.unsure.get(name, ()))

    def _suits(self, value: Num, is_static: bool) -> bool:
        if value.const or is_static or value.poly.symbol is not None:
            return value.const or not is_static
        # Where the author computes it in int64 too, it may well overflow in int32.
        is_wide_too = self._workspace.ranges.computed_in(value.poly) is IntType.INT64
        return value.type is not IntType.UNSIGNED and not (is_wide_too and value.type is not IntType.INT64)

    def _can_repeat(self, found: Evaluated) -> bool:
        is_arithmetic = isinstance(found.value, Num) and not found.value.const and found.value.poly.symbol is None
        if is_arithmetic and not self._reach.implies(Reach(found.point.guards, found.point)):
            return False  # it may overflow where it does not run
        names = (node.id for node in ast.walk(found.node) if isinstance(node, ast.Name))
        is_same = all(
            self._point.names.get(name) is found.point.names.get(name) and self._exists(name) for name in names
        )
        helpers = self._workspace.calls_with_accesses
        return is_same and all(
            called_name(call) in INDEX_ARITHMETIC and call not in helpers for call in calls(found.node)
        )

    def _name(self, name: str, value: Poly | None = None) -> Name:
        counter = self._workspace.counter_name(self._point) if name == "_" else None
        return Name(name, value=value) if counter is None else Name(counter, set_at=0, value=value)


def _type_of(value: Num) -> IntType:
    return IntType.CONSTANT if value.const else IntType.DATA if is_condition(value.poly) else value.type


def _is_compact(value: Num) -> bool:
    if value.shape is None:
        return value.poly.symbol is not None
    varying = axes(value.poly)
    spanned = {axis for axis, size in enumerate(reversed(value.shape)) if size != ONE}
    atom = value.poly.symbol
    is_as_defined = (
        isinstance(atom, Defined) and atom == Defined(atom.definition) and value.shape == atom.definition.shape
    )
    return is_as_defined or (spanned == varying and len(value.shape) == max(varying, default=-1) + 1)
