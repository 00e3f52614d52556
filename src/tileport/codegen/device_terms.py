"""Polynomials as typed terms at one point of a kernel, in the author's own names and expressions where possible."""

import contextlib
import enum
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tileport.analysis.integers import integer_requirements, integer_sources, is_condition
from tileport.analysis.ranges import MAX_BLOCK
from tileport.codegen import materialize, widening
from tileport.codegen.author_names import AuthorNames
from tileport.codegen.host_terms import HostTerms, in_reading_order, is_negative
from tileport.codegen.vocabulary import local_names
from tileport.codegen.workspace import Workspace
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import (
    Atom,
    Constant,
    Defined,
    Global,
    Guard,
    Guards,
    Kind,
    Lane,
    Op,
    Param,
    atoms,
    deep_atoms,
    is_const,
    is_defined,
    is_op,
)
from tileport.ir.base_pointer import find_base, origins
from tileport.ir.dtypes import IntType, at_run_time, either, promoted
from tileport.ir.intervals import INT32_RANGE, TRUTH_RANGE
from tileport.ir.operators import COMPARISONS, CONDITIONS, GRID, OPPOSITE, OVER_LANES, RING, ROUNDED, Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.requirements import Need
from tileport.ir.terms import (
    Apply,
    Builtin,
    Call,
    Cast,
    Evidence,
    List,
    Literal,
    Name,
    Narrowed,
    Offset,
    Reason,
    Subscript,
    Support,
    Term,
    arithmetic,
    call,
    common_type,
    listed,
    number,
    support,
    tl,
)
from tileport.ir.trace import Point, Reach
from tileport.source.modules import Function

_AT_RUN_TIME = frozenset({Ops.MIN, Ops.MAX, Ops.CDIV, Ops.WHERE})  # Triton's functions make tensors of constants
_OF_INTEGERS = ROUNDED | {Ops.MIN, Ops.MAX, Ops.SELECT, Ops.WHERE}


class Mode(enum.Enum):
    EXACT = enum.auto()
    STATIC = enum.auto()  # known at compile time, and so exact
    ADDRESS = enum.auto()  # modulo 2**64
    INT32 = enum.auto()  # modulo 2**32


class DeviceTerms(HostTerms):
    def __init__(
        self, workspace: Workspace, point: Point, guards: Guards | None = None, use: Point | None = None
    ) -> None:
        """`use` is where the terms are needed, if that is in a loop which they have left."""
        self.workspace, self.point, self.guards_here = workspace, point, guards or point.guards
        self._reach = Reach(self.guards_here, use or point)
        self.names = AuthorNames(workspace, point, self._reach)
        self._mode = Mode.EXACT

    def at(self, point: Point, guards: Guards | None = None) -> "DeviceTerms":
        return type(self)(self.workspace, point, guards)

    def size(self, poly: Poly) -> Term:
        """A value that Triton must know at compile time."""
        with self._computing(Mode.STATIC):
            return self.poly(poly)

    def sizes(self, polys: Iterable[Poly]) -> List:
        return listed(map(self.size, polys))

    def test(self, *guards: Guard) -> Term:
        """A condition that is decided at compile time if the original's was."""
        with self._computing(Mode.STATIC if all(is_const(guard.condition) for guard in guards) else Mode.EXACT):
            return self.guards(guards)

    def narrowed(self, poly: Poly, evidence: Evidence, is_extent: bool = False) -> Term:
        """A value that the evidence puts within int32."""
        with self._computing(Mode.INT32):
            term = self.poly(poly)
        if is_extent:  # which Triton casts itself
            is_ready = common_type([term]).is_narrow or (term.type is IntType.INT64 and not term.children)
        else:
            bounded = {requirement.value for requirement in evidence.requirements if requirement.need is Need.BELOW}
            are_bounded = all(atom.poly in bounded for atom in self.workspace.ranges.run_time_arguments(poly))
            are_bounded &= all(map(self.workspace.ranges.is_sized, _constants_as_tensors(poly)))
            is_ready = common_type([term]).is_narrow and (are_bounded or evidence.reason is Reason.AS_WRITTEN)
        held_in = term.type if is_ready else IntType.INT32
        limits = term.range.clipped(INT32_RANGE)
        return Narrowed((term,), evidence, not is_ready, type=held_in, range=limits, value=poly)

    def address(self, poly: Poly, base: Atom) -> Term:
        """Terms are added to the pointer one by one, so that no sum of them can overflow."""
        start, pointer = self.names.nearest_pointer(poly, base) or (base.poly, self.pointer(base))
        with self._computing(Mode.ADDRESS):
            for sign, term in self._summands(poly - start):
                # Triton negates an offset in its own type.
                term = widening.as_signed(term) if is_negative(sign) or term.range.is_within(TRUTH_RANGE) else term
                pointer = Offset((pointer, term), Ops.SUB if is_negative(sign) else Ops.ADD)
        return pointer

    def pointer(self, base: Atom) -> Term:
        return replace(self.atom(base), type=None)

    def pointer_like(self, base: Atom) -> Term:
        """Any pointer of the same type."""
        return self.names.pointer_like(base) or self.pointer(base)

    def poly(self, poly: Poly) -> Term:
        if poly.constant is not None:
            return number(poly.constant)
        if poly.symbol is not None:
            return self.atom(atoms(poly)[0])
        return self._named(poly) or self.total(sorted(self._summands(poly), key=lambda item: is_negative(item[0])))

    def product(self, factors: list[Term]) -> Term:
        return super().product(sorted(factors, key=lambda factor: factor.type is not IntType.INT64))

    def arithmetic(self, operation: Ops, *operands: Term) -> Term:
        if self._mode is Mode.STATIC:
            return arithmetic(operation, *operands)
        if self._mode is Mode.INT32:
            return widening.modulo_int32(operation, operands)
        return widening.exact(self.workspace.ranges, operation, operands, self._reach, self._mode is Mode.ADDRESS)

    def atom(self, atom: Atom) -> Term:
        if isinstance(atom, Defined) and atom.definition.shape and not atom.axes:  # a tensor of one element
            tensor = self._atom(Defined(atom.definition))
            return self._like(tl("reshape", tensor, listed([])), atom, tensor)
        return self._atom(atom)

    def _atom(self, atom: Atom) -> Term:
        if (known := self._named(atom.poly)) is not None:
            return known
        if isinstance(atom, Constant):
            return super().atom(atom)
        if isinstance(atom, Global) and _is_visible_in(self.point.frame.function, atom):
            return self.workspace.typed(Name(atom.variable.name, set_at=0), atom.poly, atom.type)
        if isinstance(atom, Global) and atom.literal is not None:
            return replace(number(atom.literal), value=atom.poly)
        if isinstance(atom, Lane):
            lanes = self._named(Lane(0, atom.size).poly) or tl("arange", number(0), self.size(atom.size))
            return self.workspace.typed(_with_axes(lanes, (atom.axis,)), atom.poly, lanes.type or IntType.INT32)
        if isinstance(atom, Op) and self._mode is not Mode.STATIC and (wanted := self.name_to_keep(atom)):
            return materialize.computed_once(self, atom, wanted, lambda: self._typed_operation(atom))
        if isinstance(atom, Op) and atom.name not in (Ops.STEPS_BEFORE, Ops.AT_LAUNCH):
            return self._typed_operation(atom)
        if isinstance(atom, Defined) and atom != Defined(atom.definition):
            return self._viewed(atom)
        return materialize.reach(self, atom)

    def name_to_keep(self, atom: Op) -> str | None:
        """For a bound that tileport makes. It is needed in a base, an extent and a test, so it gets a variable."""
        if atom.name in OVER_LANES:
            return str(atom.name)
        if atom.name is Ops.DIV and any(is_op(inner, Ops.STEPS_BEFORE) for inner in deep_atoms(atom.operands[0])):
            return "rows_before"
        if atom.name not in (Ops.MIN, Ops.MAX) or atom.computed_in is not None or atom.axes:
            return None
        first, second = atom.operands
        if 2**30 < (second.constant or 0) <= INT32_RANGE.high:  # saturated
            return f"{first.symbol}_extent" if isinstance(first.symbol, Param) else "extent"
        if all(operand.symbol is not None or operand.constant is not None for operand in atom.operands):
            return None
        return "limit" if atom.name is Ops.MIN else "first"

    def _typed_operation(self, atom: Op) -> Term:
        term = self.operation(atom)
        if isinstance(term, Apply) and term.operation in (Ops.MIN, Ops.MAX):  # whose operands may have been cut
            a, b = (operand.range for operand in term.operands)
            term = replace(term, range=a.minimum(b) if term.operation is Ops.MIN else a.maximum(b))
        return self.workspace.typed(term, atom.poly, self._result_type(atom, term))

    def operation(self, atom: Op) -> Term:
        name = atom.name
        if name in OVER_LANES:
            return self._over_lanes(atom)
        if name is Ops.ELEMENTS_IN_16_BYTES:
            return support("_elements_in_16_bytes", self.pointer_like(atoms(atom.operands[0])[0]))
        if name is Ops.NE and not atom.operands[1] and atom.operands[0].constant is not None:
            return Literal(bool(atom.operands[0]), type=IntType.CONSTANT)
        if name is Ops.NEXT_POWER_OF_2:
            return call(Builtin(str(name), package="triton"), self.size(atom.operands[0]))
        # Not of arguments alone: one that is 1 is a constant, and `~True` is -2.
        if name is Ops.NOT and (atom.axes or not (atom.const or atom.on_host)) and is_condition(atom.operands[0]):
            return Apply((self.operand(atom, atom.operands[0]),), Ops.INVERT)
        if name in COMPARISONS | {Ops.NOT, Ops.ITEM} or (name in _AT_RUN_TIME and self._mode is Mode.STATIC):
            with self._computing(Mode.STATIC if self._mode is Mode.STATIC else Mode.EXACT):
                return super().operation(atom)
        operands = [self.operand(atom, operand) for operand in atom.operands]
        if name in (Ops.AND, Ops.OR) and atom.axes:
            name = Ops.BIT_AND if name is Ops.AND else Ops.BIT_OR
        evidence = None if atom.computed_in is None else Evidence(Reason.AS_WRITTEN)
        return Apply(tuple(self._fitted(atom, operands)), name, evidence)

    def operand(self, operation: Op, operand: Poly) -> Term:
        name, trace = operation.name, self.workspace.trace
        base = find_base(operand, trace.arithmetic) if name is Ops.SELECT and operand.symbol is None else None
        if base is not None and trace.tensors.issuperset(origins(base, trace.arithmetic)):
            return self.address(operand, base)
        is_static = name is not Ops.IS_NONE and (
            self._mode is Mode.STATIC
            or (name in (Ops.SELECT, Ops.NOT, Ops.AND, Ops.OR) and is_const(operand))
            or (name in ROUNDED and operation.const and _rounds_as_constants(operation))
        )
        with self._computing(Mode.STATIC if is_static else Mode.EXACT):
            term = self.poly(operand)
        if name in COMPARISONS and operation.computed_in is not None and not is_static and _is_regrouped(term):
            self._require_integers(operand)
        return term

    def comparison(self, atom: Op, name: Ops) -> Apply:
        if atom.computed_in is not None or self._mode is Mode.STATIC:
            return replace(super().comparison(atom, name), evidence=Evidence(Reason.AS_WRITTEN))
        if atom.name in (Ops.LT, Ops.LE) and not all(map(self._is_at_hand, atom.operands)):
            balanced = _balanced(atom)
            atom, name = balanced, balanced.name if name is atom.name else OPPOSITE[balanced.name]
        term = super().comparison(atom, name)
        return replace(term, operands=tuple(widening.operands_for(name, term.operands)))

    def _fitted(self, atom: Op, operands: list[Term]) -> list[Term]:
        """The author's own operation keeps its type. One of tileport's gets a type in which it is exact."""
        tests, values = (operands[:1], operands[1:]) if atom.name in (Ops.SELECT, Ops.WHERE) else ([], operands)
        if self._mode is Mode.STATIC or atom.name not in _OF_INTEGERS | {Ops.SHL}:
            return operands
        if atom.computed_in is None:
            return tests + widening.operands_for(atom.name, values)
        is_narrower = common_type(values).is_narrow and atom.computed_in in (IntType.PROMOTED, IntType.INT64)
        if atom.name in (Ops.SHL, Ops.CDIV) and is_narrower:
            return [widening.widened(operands[0]), operands[1]]
        return operands

    def _result_type(self, atom: Op, term: Term) -> IntType:
        if self._mode is Mode.STATIC or atom.name in (Ops.IS_NONE, Ops.NEXT_POWER_OF_2):
            return IntType.CONSTANT
        if atom.name is Ops.ITEM or not isinstance(term, Apply) or atom.name in GRID:
            return term.type or atom.type
        types = [operand.type or IntType.DATA for operand in term.operands]
        if set(types) == {IntType.CONSTANT} and atom.name not in _AT_RUN_TIME:
            return IntType.CONSTANT
        if atom.name in CONDITIONS or is_condition(atom.poly):
            return IntType.DATA
        values = term.operands[1:] if atom.name in (Ops.SELECT, Ops.WHERE) else term.operands
        if atom.name in (Ops.MIN, Ops.MAX) and common_type(values) is IntType.DATA:
            return IntType.DATA
        if atom.name in (Ops.MIN, Ops.MAX, Ops.SELECT) or common_type(values) is IntType.CONSTANT:
            types = [_as_tensor(value) for value in values]
            return either(*types) if atom.name is Ops.SELECT else promoted(*types)
        return common_type(values)

    def _over_lanes(self, atom: Op) -> Term:
        with self._computing(Mode.EXACT):
            operands = [self.poly(operand) for operand in atom.operands]
            if atom.name is Ops.LOWEST:
                held_in = promoted(operands[0].type or IntType.DATA, IntType.INT32)
                return self.workspace.typed(tl("minimum", tl("min", *operands), number(0)), atom.poly, held_in)
            condition, lane = operands
            if atom.name is Ops.FIRST_LIVE:
                return self._like(tl("min", tl("where", condition, lane, number(MAX_BLOCK))), atom, lane)
            end = self.arithmetic(Ops.ADD, lane, number(1))
            return self._like(tl("max", tl("where", condition, end, number(0))), atom, end)

    def _summands(self, poly: Poly) -> Iterator[tuple[Poly, Term]]:
        """Sign and magnitude of each, with the author's larger sums and products taken whole."""
        while poly and (found := self.names.largest_part(poly, self._mode is Mode.STATIC)) is not None:
            known, factor = found
            assert known.value is not None
            yield factor, self.product([known] if factor.constant in (1, -1) else [known, *self.factors(factor)])
            poly -= known.value * factor
        for term in in_reading_order(poly):
            yield term, self.product(self.factors(term))

    def _named(self, poly: Poly) -> Term | None:
        return self.names.find(poly, self._mode is Mode.STATIC)

    def _is_at_hand(self, poly: Poly) -> bool:
        return poly.symbol is not None or is_const(poly) or self._named(poly) is not None

    def _require_integers(self, poly: Poly) -> None:
        """Floats would round otherwise in another order, and lose their fraction in a cast."""
        sources = integer_sources(poly)
        if sources is None:
            raise Refusal(unsupported.OUT_OF_REACH, "a condition would be computed anew, and may not be of integers")
        unknown = (source for source in sources if source.poly not in self.workspace.ranges.blocks)
        needed = integer_requirements(self.workspace.trace, unknown)
        self.workspace.requirements += [requirement.under(self.guards_here) for requirement in needed]

    def _viewed(self, atom: Defined) -> Term:
        """A tensor with its axes moved, from the tensor as it was defined, or from any name that holds a view."""
        views = self.names.views_of(atom)
        source = min(views, key=lambda view: max(view.axes, default=0), default=Defined(atom.definition))
        tensor = self.atom(source)
        moves = {old: new for old, new in zip(source.view, atom.view, strict=True) if old in source.axes}
        targets = [moves[old] for old in sorted(moves)]
        if targets != sorted(targets):
            raise Refusal(unsupported.OUT_OF_REACH, "the indices are transposed on their way to the address")
        shape = atom.definition.shape or ()
        if source.axes == frozenset(range(len(targets))) and len(shape) == len(targets):
            return self._like(_with_axes(tensor, tuple(targets)), atom, tensor)
        sizes = {new: size for new, size in zip(atom.view, reversed(shape), strict=True) if new in targets}
        layout = [sizes.get(axis, ONE) for axis in reversed(range(max(targets, default=0) + 1))]
        return self._like(tl("reshape", tensor, self.sizes(layout)), atom, tensor)

    def _like(self, term: Term, atom: Atom, other: Term) -> Term:
        return self.workspace.typed(term, atom.poly, other.type or IntType.DATA)

    @contextlib.contextmanager
    def _computing(self, mode: Mode) -> Iterator[None]:
        before, self._mode = self._mode, mode
        try:
            yield
        finally:
            self._mode = before


def _constants_as_tensors(poly: Poly) -> Iterator[Poly]:
    """Each is int64 if it is large, as an argument is."""
    calls = (atom for atom in deep_atoms(poly) if is_op(atom, *_AT_RUN_TIME))
    return (operand for atom in calls for operand in atom.operands if is_const(operand))


def _rounds_as_constants(division: Op) -> bool:
    """The author's would round the other way otherwise. In one of tileport's, Triton may have made a tensor."""
    inside = (atom for operand in division.operands for atom in deep_atoms(operand))
    is_tensor = any(is_op(atom, *_AT_RUN_TIME) or is_defined(atom, Kind.DIVISION) for atom in inside)
    return division.computed_in is not None or not is_tensor


def _balanced(comparison: Op) -> Op:
    """The same test of integers, with no subtraction on either side."""
    slack = comparison.operands[1] - comparison.operands[0] - (comparison.name is Ops.LT)
    constant = slack.terms.get((), 0)
    name, slack = (Ops.LT, slack + 1) if constant < 0 else (Ops.LE, slack)
    smaller = Poly.total(-term for term in slack.summands() if is_negative(term))
    return Op(name, (smaller, slack + smaller))


def _is_regrouped(term: Term) -> bool:
    """One operation on the author's own values is the same for any types. More, or a cast, may not be."""
    return _is_added(term) and any(map(_is_added, term.children))


def _is_added(term: Term) -> bool:
    if isinstance(term, Apply):
        return term.operation in RING and term.evidence != Evidence(Reason.AS_WRITTEN)
    return isinstance(term, Cast) or (isinstance(term, Call) and isinstance(term.operands[0], Support))


def _as_tensor(term: Term) -> IntType:
    if term.type is not IntType.CONSTANT:
        return term.type or IntType.DATA
    return IntType.INT32 if term.range.is_within(INT32_RANGE) else at_run_time((term.value or ZERO).constant or None)


def _is_visible_in(function: Function, atom: Global) -> bool:
    variable = atom.variable
    return variable.module is function.module and variable.name.partition(".")[0] not in local_names(function.node)


def _with_axes(tensor: Term, targets: tuple[int, ...]) -> Term:
    if targets == tuple(range(len(targets))):
        return tensor
    entries = [Literal(... if axis in targets else None) for axis in reversed(range(max(targets) + 1))]
    return Subscript((tensor, *entries))
