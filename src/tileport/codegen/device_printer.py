"""Polynomials as Triton code at one point of a kernel, in the user's own names and expressions where possible."""

import ast
import functools
from collections.abc import Callable, Collection, Iterator

from tileport.analysis.integers import is_condition
from tileport.codegen import materialize
from tileport.codegen.code import Binding, Code, binding_of, call, infix, listed
from tileport.codegen.host_printer import Printer, add_up, in_reading_order, is_negative
from tileport.codegen.workspace import Workspace, local_names
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import (
    Atom,
    Constant,
    Defined,
    Global,
    Guard,
    Guards,
    Lane,
    Op,
    Param,
    Width,
    atoms,
    axes,
    is_const,
    is_op,
    move_axes,
)
from tileport.ir.operators import LIVE_RANGE, ROUNDED, Ops
from tileport.ir.poly import ONE, Poly
from tileport.ir.trace import Point
from tileport.ir.values import Num, settle
from tileport.source.kernels import calls
from tileport.source.modules import Function

_PURE_CALLS = frozenset({"cast", "cdiv", "max", "maximum", "min", "minimum", "num_programs", "program_id", "to"})
_LAST_LANE = 2**30


class Speller(Printer):
    """`used` and `earliest` say how far up the spelled code could move."""

    def __init__(self, workspace: Workspace, point: Point, guards: Guards | None = None) -> None:
        self.workspace, self.point, self.guards_here = workspace, point, guards or point.guards
        self.tl = workspace.vocabulary.tl
        workspace.holdings.learn(point)
        self.used: set[str] = set()
        self.earliest = 0  # a clock
        self._needs_const = False
        self._needs_wide = False

    def size(self, poly: Poly) -> Code:
        """A value that Triton must know at compile time."""
        return self.static(lambda: self.poly(poly))

    def static(self, spell: Callable[[], Code]) -> Code:
        before, self._needs_const = self._needs_const, True
        try:
            return spell()
        finally:
            self._needs_const = before

    def test(self, guard: Guard) -> Code:
        """A condition that is decided at compile time if the original's was."""
        return self.static(lambda: self.guard(guard)) if is_const(guard.condition) else self.guard(guard)

    def pointer_like(self, base: Atom) -> Code:
        """Any pointer of the same type."""
        if any(name == base for name, _ in self._holders([base.poly]).get(base.poly, [])[:1]):
            return self._name(f"{base}", Width.NARROW)
        pointers = [value for value in self.workspace.holdings.polys.having(base) if value.terms.get((base,)) == 1]
        names = [name for value, name in self._named(pointers) if not axes(value)]
        return self._name(min(names, key=lambda name: name != base), Width.NARROW) if names else self.atom(base)

    def sizes(self, polys: tuple[Poly, ...] | list[Poly]) -> str:
        return listed(map(self.size, polys))

    def coordinate(self, poly: Poly) -> Code:
        return self.narrowed(self.number(poly))

    def number(self, poly: Poly) -> Code:
        """A condition would be an int1, which is no coordinate and whose sums wrap around."""
        return self._as_number(self.poly(poly), poly)

    def _as_number(self, code: Code, term: Poly) -> Code:
        is_flag = len(term.terms) == 1 and term.degree and all(is_condition(atom.poly) for atom in atoms(term))
        return call(f"{self.tl}.cast", code, f"{self.tl}.int32") if is_flag and not self._needs_const else code

    def narrowed(self, code: Code) -> Code:
        return code if code.width is Width.NARROW else call(f"{self.tl}.cast", code, f"{self.tl}.int32")

    def widened(self, poly: Poly, wide: bool = True) -> Code:
        """With every product taken in 64 bits."""
        before, self._needs_wide = self._needs_wide, wide
        try:
            return self.poly(poly)
        finally:
            self._needs_wide = before

    def address(self, poly: Poly, base: Atom, wide: bool, may_be_wide: bool = False) -> Code:
        """Terms are added to the pointer one by one, so that no sum of them can overflow."""
        parts = self.workspace.holdings.polys.made_of(set(poly.symbols()))
        starts = self._named([value for value in parts if value.terms.get((base,)) == 1 and poly.contains(value)])
        if starts:
            start, name = max(starts, key=lambda named: (len(named[0].terms), named[1] == base))
            pointer = self._name(name, Width.NARROW)
        else:
            start, pointer = base.poly, self.atom(base)
        rest = poly - start
        # A sum that was multiplied out may have larger terms than the original ever computed.
        has_cancelling = any(is_negative(term) and term.degree > 1 for term in rest.summands())
        wide = wide or (may_be_wide and self._has_new_product(rest))
        before, self._needs_wide = self._needs_wide, wide or has_cancelling or self._moves(rest)
        try:
            return add_up([(ONE, pointer), *self._pieces(rest)])
        finally:
            self._needs_wide = before

    def poly(self, poly: Poly) -> Code:
        if poly.constant is not None:
            return Code(str(poly.constant), Binding.UNARY)
        if poly.symbol is not None:
            return self.atom(atoms(poly)[0])
        if (whole := self._known(poly)) is not None:
            return whole
        pieces = list(self._pieces(poly))
        if self._needs_wide and len(pieces) > 1:
            pieces[0] = (pieces[0][0], self._widen(pieces[0][1]))
        return add_up(pieces)

    def atom(self, atom: Atom) -> Code:
        if isinstance(atom, Defined) and atom.definition.shape and not atom.axes:  # a tensor of one element
            code = self._atom(Defined(atom.definition))
            return call(f"{self.tl}.reshape", code, "[]", width=code.width)
        return self._atom(atom)

    def _atom(self, atom: Atom) -> Code:
        if (known := self._known(atom.poly)) is not None:
            return known
        if isinstance(atom, Constant):
            return super().atom(atom)
        if isinstance(atom, Global) and _is_visible_in(self.point.frame.function, atom):
            return Code(atom.variable.name)
        if isinstance(atom, Global) and atom.literal is not None:
            return Code(str(atom.literal), Binding.UNARY)
        if isinstance(atom, Lane):
            along_last = self._known(Lane(0, atom.size).poly) or call(f"{self.tl}.arange", 0, self.size(atom.size))
            return _with_axes(along_last, (atom.axis,))
        if isinstance(atom, Op):
            return self.operation(atom)
        if isinstance(atom, Defined) and atom != Defined(atom.definition):
            return self._viewed(atom)
        assert isinstance(atom, Param | Defined | Global)
        return materialize.reach(self, atom)

    def operation(self, atom: Op) -> Code:
        name, tl = atom.name, self.tl
        if name in LIVE_RANGE:
            return materialize.computed_once(self, atom, str(name), lambda: self._live_range(atom))
        if name == Ops.ELEMENTS_IN_16_BYTES:
            return call(self.workspace.vocabulary.use("_elements_in_16_bytes"), self.poly(atom.operands[0]))
        if name == Ops.NE and not atom.operands[1] and atom.operands[0].constant is not None:
            return Code(str(bool(atom.operands[0])))
        if name == Ops.SELECT:  # only the arm that is taken is compiled
            return super().operation(atom)
        functions = {Ops.MIN: "minimum", Ops.MAX: "maximum", Ops.CDIV: "cdiv", Ops.WHERE: "where"}
        if name in (Ops.PROGRAM_ID, Ops.NUM_PROGRAMS) or (name in functions and not (atom.const and self._needs_const)):
            operands = [self.operand(atom, operand) for operand in atom.operands]
            width = max(operand.width for operand in operands)
            return call(f"{tl}.{functions.get(name, name)}", *operands, width=width)
        if name == Ops.NEXT_POWER_OF_2:
            return call(f"{self.workspace.vocabulary.triton}.{name}", self.size(atom.operands[0]))
        if name == Ops.NOT and (atom.axes or not atom.const) and is_condition(atom.operands[0]):
            return Code(f"~{self.poly(atom.operands[0]).within(Binding.UNARY)}", Binding.UNARY)
        if name in (Ops.AND, Ops.OR) and atom.axes:
            return infix(self.poly(atom.operands[0]), "&" if name == Ops.AND else "|", self.poly(atom.operands[1]))
        return super().operation(atom)

    def operand(self, operation: Op, operand: Poly) -> Code:
        if operation.name == Ops.IS_NONE:
            before, self._needs_const = self._needs_const, False
            code = self.poly(operand)
            self._needs_const = before
            return code
        if operation.name in (Ops.SELECT, Ops.NOT, Ops.AND, Ops.OR) and is_const(operand):
            return self.size(operand)
        if operation.name in ROUNDED and operation.const:  # as constants, or it would round the other way
            return self.static(lambda: self.widened(operand, False))
        return self.widened(operand, operation.operand_width is Width.WIDE and not self._needs_const)

    def _live_range(self, atom: Op) -> Code:
        condition, lane = (self.widened(operand, False) for operand in atom.operands)
        if atom.name == Ops.FIRST_LIVE:
            return call(f"{self.tl}.min", call(f"{self.tl}.where", condition, lane, _LAST_LANE))
        return call(f"{self.tl}.max", call(f"{self.tl}.where", condition, infix(lane, "+", Code("1")), 0))

    def _moves(self, offset: Poly) -> bool:
        """Whether it counts loop passes. The original added such an offset to its pointer step by step."""
        counters = [loop.iteration for loop in self.point.loops()]
        return any(
            atom in counters
            or (isinstance(atom, Defined) and bool(atom.definition.label))
            or (is_op(atom, Ops.MAX) and not atom.operands[1])  # the passes of a loop that has ended
            for atom in atoms(offset)
        )

    def _has_new_product(self, offset: Poly) -> bool:
        """Multiplying out `(loaded + i) * stride` leaves `i * stride` in 32 bits, where the original may have 64."""
        written = self.workspace.expressions.get(self.point.frame, {})
        narrow = (term for term in offset.summands() if all(atom.width is Width.NARROW for atom in atoms(term)))
        is_new = any(term.degree > 1 and not is_const(term) and term not in written for term in narrow)
        return is_new and self._known(offset, record=False) is None

    def _pieces(self, poly: Poly) -> Iterator[tuple[Poly, Code]]:
        """Sign and magnitude of each summand, with the user's larger sums and products taken whole."""
        while poly:
            found = self._largest_known_part(poly)
            if found is None:
                break
            part, factor = found
            known = self._known(part)
            assert known is not None
            factors = [known] if factor.constant in (1, -1) else [known, *self.factors(factor)]
            yield factor, self._product(factors)
            poly -= part * factor
        for term in in_reading_order(poly):
            yield term, self._as_number(self._product(self.factors(term)), term)

    def _product(self, factors: list[Code]) -> Code:
        if self._needs_wide and len(factors) > 1:
            factors = sorted(factors, key=lambda factor: factor.width is not Width.WIDE)
            factors[0] = self._widen(factors[0])
        return functools.reduce(lambda a, b: infix(a, "*", b), factors)

    def _widen(self, code: Code) -> Code:
        return code if code.width is Width.WIDE else call(f"{self.tl}.cast", code, f"{self.tl}.int64", width=Width.WIDE)

    def _largest_known_part(self, poly: Poly) -> tuple[Poly, Poly] | None:
        symbols = set(poly.symbols())
        named = self._holders(self.workspace.holdings.polys.made_of(symbols))
        written = self.workspace.written(self.point.frame).made_of(symbols)
        parts = [part for part in dict.fromkeys([*named, *written]) if part.symbol is None and part.degree]
        parts.sort(key=lambda part: (-len(part.terms), -part.degree))
        for part in parts:
            factor = next(iter(in_reading_order(poly.divmod(part)[0])), None)
            if factor is not None and self._known(part, record=False) is not None:
                return part, factor
        return None

    def _named(self, polys: Collection[Poly]) -> list[tuple[Poly, str]]:
        return [(poly, names[0][0]) for poly, names in self._holders(polys).items()]

    def _holders(self, polys: Collection[Poly]) -> dict[Poly, list[tuple[str, Num]]]:
        """The names that hold those polynomials here, with a shape no larger than their value needs."""
        names: dict[Poly, list[tuple[str, Num]]] = {}
        compact, wanted = self.workspace.is_compact, set(polys)
        for name in self.workspace.holdings.candidates(self.point, polys):
            value = settle(self.point.names[name], self.guards_here)
            if not isinstance(value, Num) or value.poly not in wanted:
                continue
            if value not in compact:
                compact[value] = value.poly.constant is None and _is_compact(value)
            if compact[value] and (name not in self.point.unsure or self._exists(name)):
                names.setdefault(value.poly, []).append((name, value))
        return names

    def _exists(self, name: str) -> bool:
        guards = self.point.unsure.get(name, ())
        return all(guard in self.guards_here and is_const(guard.condition) for guard in guards)

    def _known(self, poly: Poly, record: bool = True) -> Code | None:
        """A name that holds exactly this, or an expression of the user's that still computes it."""
        wanted = Width.WIDE if self._needs_wide else Width.NARROW
        named = [(name, value) for name, value in self._holders([poly]).get(poly, []) if self._suits(value)]
        if named:
            name, value = min(named, key=lambda item: (item[1].width is not wanted, item[0] != poly.symbol))
            return self._name(name, value.width) if record else Code(name)
        for found in self.workspace.expressions.get(self.point.frame, {}).get(poly, []):
            assert isinstance(found.value, Num)
            if found.value.shape != () or not self._suits(found.value):
                continue
            names = [node.id for node in ast.walk(found.node) if isinstance(node, ast.Name)]
            is_same = all(
                self.point.names.get(name) is found.point.names.get(name) and self._exists(name) for name in names
            )
            if is_same and all(_called_name(inner) in _PURE_CALLS for inner in calls(found.node)):
                self.used.update(names if record else ())
                source = self.point.frame.function.module.source
                is_one_line = found.node.lineno == found.node.end_lineno
                text = source.segment(found.node) if is_one_line else ast.unparse(found.node)
                return Code(text, binding_of(found.node), found.value.width)
        return None

    def _suits(self, value: Num) -> bool:
        may_overflow = self._needs_wide and value.width is not Width.WIDE and value.poly.degree > 1
        return (value.const or not self._needs_const) and not (may_overflow and not value.const)

    def _name(self, name: str, width: Width) -> Code:
        self.used.add(name)
        return Code(self.workspace.counter_name(self.point) if name == "_" else name, width=width)

    def _viewed(self, atom: Defined) -> Code:
        """A tensor with its axes moved, from the tensor as it was defined, or from any name that holds a view."""
        of_tensor = {
            poly: other
            for poly in self.workspace.holdings.names
            if isinstance(other := poly.symbol, Defined) and other.definition is atom.definition
        }
        views = [of_tensor[poly] for poly in self._holders(of_tensor)]
        source = min(views, key=lambda view: max(view.axes, default=0), default=Defined(atom.definition))
        code = self.atom(source)
        moves = {old: new for old, new in zip(source.view, atom.view, strict=True) if old in source.axes}
        targets = [moves[old] for old in sorted(moves)]
        if targets != sorted(targets):
            raise Refusal(unsupported.OUT_OF_REACH, "the indices are transposed on their way to the address")
        shape = atom.definition.shape or ()
        sizes = {new: size for new, size in zip(atom.view, reversed(shape), strict=True) if new in targets}
        if source.axes == frozenset(range(len(targets))) and len(shape) == len(targets):
            return _with_axes(code, tuple(targets))
        layout = [sizes.get(axis, ONE) for axis in reversed(range(max(targets, default=0) + 1))]
        return call(f"{self.tl}.reshape", code, self.sizes(layout), width=code.width)


def packed(poly: Poly, kept: frozenset[int]) -> Poly:
    """The same value, with the given axes moved next to each other at the end."""
    return move_axes(poly, {axis: position for position, axis in enumerate(sorted(kept))})


def _is_visible_in(function: Function, atom: Global) -> bool:
    variable = atom.variable
    return variable.module is function.module and variable.name.partition(".")[0] not in local_names(function.node)


def _with_axes(code: Code, targets: tuple[int, ...]) -> Code:
    if targets == tuple(range(len(targets))):
        return code
    entries = [":" if axis in targets else "None" for axis in reversed(range(max(targets) + 1))]
    return Code(code.within(Binding.ATOM) + listed(entries), width=code.width)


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


def _called_name(node: ast.Call) -> str:
    return node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
