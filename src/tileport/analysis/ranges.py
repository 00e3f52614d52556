"""How large each integer of a kernel may be.

An integer that the kernel multiplies, divides by or counts up to is a size. Any other may stand for "no limit", and
lie at the very end of its type.
"""

import ast
import functools
import re
from collections.abc import Iterable

from tileport.analysis.integers import is_condition
from tileport.ir.atoms import (
    Atom,
    Defined,
    Global,
    Kind,
    Lane,
    Op,
    Param,
    alternatives,
    atoms,
    axes,
    is_defined,
    is_op,
    packed,
    varies_by_lane,
)
from tileport.ir.dtypes import INT32, INT64, IntType
from tileport.ir.intervals import INT32_RANGE, INT64_RANGE, SIZE_RANGE, TRUTH_RANGE, Range, of_bits
from tileport.ir.operators import CONDITIONS, Ops
from tileport.ir.poly import Poly
from tileport.ir.trace import Reach, Trace
from tileport.ir.values import shape_of
from tileport.source.graphs import reachable
from tileport.source.launches import LaunchSite, find_launches

MAX_BLOCK = 2**20  # Triton's limit for a tensor
_OF_OPERATIONS = {
    Ops.PROGRAM_ID: Range(0, 2**31 - 2),
    Ops.NUM_PROGRAMS: Range(1, 2**31 - 1),
    Ops.FIRST_LIVE: Range(0, MAX_BLOCK),
    Ops.END_OF_LIVE: Range(0, MAX_BLOCK),
    Ops.ELEMENTS_IN_16_BYTES: Range(2, 16),
    Ops.STEPS_BEFORE: Range(0, SIZE_RANGE.high),
}
_OF_ANY_SIZE = (Ops.MIN, Ops.MAX, Ops.DIV, Ops.CDIV)
_DIMENSION = re.compile(r"^[A-Z]$|(?i:^(n|num)_|numel|elements|(size|dim|len|length|rows|cols|width)$)")
_LIMIT = re.compile(r"(?i)max|limit|window|bound")
_SIZE_QUERIES = frozenset({"numel", "nelement", "shape", "size"})

_Computations = dict[Poly, list[tuple[IntType, Reach]]]


@functools.lru_cache(maxsize=1)
def ranges_of(trace: Trace) -> "Ranges":
    return Ranges(trace)


class Ranges:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._factors = set(map(_identity, trace.factors))
        shapes = (shape_of(access.arguments["pointer"]) or () for access in trace.accesses)
        self.blocks = {size for shape in shapes for size in shape if size.constant is None}
        self._known: dict[tuple[Atom, bool], Range] = {}

    def of(self, poly: Poly, narrow: bool = False) -> Range:
        """With `narrow`, in a launch that keeps `arguments_of` it within int32."""
        if poly in self.blocks:
            return Range(1, MAX_BLOCK)
        total = Range(0, 0)
        for monomial, coefficient in poly.terms.items():
            product = Range(coefficient, coefficient)
            for symbol in monomial:
                assert isinstance(symbol, Atom)
                product *= self._atom(symbol, narrow)
            is_product = len(monomial) + (abs(coefficient) != 1) > 1
            total += product.clipped(SIZE_RANGE) if is_product else product
        return total

    def is_sized(self, poly: Poly) -> bool:
        """Whether no launch is likely to pass "no limit" for it. Only ever a choice between two right ports."""
        return all(term.degree > 1 or all(map(self._is_size, atoms(term))) for term in poly.summands())

    def arguments_of(self, poly: Poly, seen: frozenset[Atom] = frozenset()) -> list[Atom] | None:
        """Those that would make it int64 by being large. None if something else might."""
        found: list[Atom] = []
        for atom in atoms(poly):
            if atom in seen or self._atom(atom, False).is_within(INT32_RANGE):
                continue
            if not atom.type.is_narrow:
                return None
            if isinstance(atom, Param | Global) or is_op(atom, Ops.ITEM):
                found.append(atom)
                continue
            parts = [self.arguments_of(part, seen | {atom}) for part in _parts(atom)]
            if not parts or None in parts:
                return None
            found += [inner for part in parts for inner in part or ()]
        return list(dict.fromkeys(found)) if all(atom.on_host for atom in found) else None

    def run_time_arguments(self, poly: Poly) -> list[Atom]:
        """Those that it is computed from, and whose types it takes."""

        def typed_by_launch(polys: Iterable[Poly]) -> list[Atom]:
            return [atom for part in polys for atom in atoms(part) if atom.type is IntType.ARGUMENT]

        found = reachable(typed_by_launch([poly]), lambda x: typed_by_launch([] if is_op(x, Ops.ITEM) else _parts(x)))
        return [atom for atom in found if isinstance(atom, Param) or is_op(atom, Ops.ITEM)]

    def computed_in(self, poly: Poly, here: Reach | None = None) -> IntType | None:
        """The widest type in which the author computes this very value, whenever `here` runs, or else anywhere."""
        found = self._tensors.get(packed(poly, axes(poly)), []) if axes(poly) else self._scalars.get(poly, [])
        is_reached = any(here is None or here.implies(there) for _, there in found)
        return max(computed_in for computed_in, _ in found) if is_reached else None

    @functools.cached_property
    def _scalars(self) -> _Computations:
        """The first lane of each tensor counts too, unless it only repeats that of an operand."""
        found: _Computations = {}
        for number, reach in (one for one in self._trace.computed if not one[0].const):
            first = _first_lane(number.poly)
            if first is not None and (number.carried_by or all(first != _first_lane(x.poly) for x in number.inputs)):
                found.setdefault(first, []).append((number.type, reach))
        return found

    @functools.cached_property
    def _tensors(self) -> _Computations:
        found: _Computations = {}
        for number, reach in (one for one in self._trace.computed if axes(one[0].poly)):
            found.setdefault(packed(number.poly, axes(number.poly)), []).append((number.type, reach))
        return found

    def _atom(self, atom: Atom, narrow: bool) -> Range:
        if (atom, narrow) not in self._known:
            is_int32 = atom.type is IntType.INT32 or (narrow and atom.type.is_narrow and not isinstance(atom, Op))
            # One of tileport's own operations is exact, so it is as large as a constexpr among its operands makes it.
            is_int32 &= not (is_op(atom, *_OF_ANY_SIZE) and atom.computed_in is None)
            limits = INT32_RANGE if is_int32 else SIZE_RANGE if _identity(atom) in self._factors else INT64_RANGE
            self._known[atom, narrow] = limits  # for a value that a loop makes of itself
            self._known[atom, narrow] = (self._by_kind(atom, narrow) or limits).clipped(limits)
        return self._known[atom, narrow]

    def _by_kind(self, atom: Atom, narrow: bool) -> Range | None:
        if atom.poly in self.blocks or isinstance(atom, Lane):
            return Range(0, MAX_BLOCK - 1) if isinstance(atom, Lane) else Range(1, MAX_BLOCK)
        if isinstance(atom, Global) and atom.literal is not None:
            return Range(atom.literal, atom.literal)
        if is_condition(atom.poly):
            return TRUTH_RANGE
        if isinstance(atom, Defined) and atom.definition.label:
            return SIZE_RANGE
        if choices := alternatives(atom):
            return functools.reduce(Range.hull, (self.of(value, narrow) for _, value in choices))
        if is_defined(atom, Kind.ITERATION):
            start, stop, step = (self.of(operand, narrow) for operand in atom.definition.operands)
            return Range(start.low, max(start.low, stop.high - 1)) if step.low >= 0 else start.hull(stop)
        if isinstance(atom, Op):
            return _OF_OPERATIONS.get(atom.name) or self._operation(atom, narrow)
        dtype = atom.dtype if isinstance(atom, Param) else atom.definition.dtype if isinstance(atom, Defined) else None
        if dtype is not None and dtype.is_integer and dtype not in (INT32, INT64):
            return of_bits(dtype.bits or 64, is_signed=dtype.name.startswith("int"))
        return None

    def _operation(self, atom: Op, narrow: bool) -> Range | None:
        if atom.name is Ops.ITEM:
            return INT32_RANGE if narrow else None
        a, b = self.of(atom.operands[0], narrow), self.of(atom.operands[-1], narrow)
        if atom.name in (Ops.MIN, Ops.MAX, Ops.LOWEST):
            return a.maximum(b) if atom.name is Ops.MAX else a.minimum(Range(0, 0) if atom.name is Ops.LOWEST else b)
        if atom.name in (Ops.ADD, Ops.SUB) and a.is_within(SIZE_RANGE) and b.is_within(SIZE_RANGE):
            return SIZE_RANGE + SIZE_RANGE  # even if it wraps around in a short type
        largest = max(-a.low, a.high)
        if atom.name in (Ops.DIV, Ops.CDIV, Ops.SHR):
            return Range(min(a.low, 0), max(a.high, 0)) if b.low >= 0 else Range(-largest, largest)
        if atom.name is Ops.MOD and not atom.const:
            largest = min(largest, max(-b.low, b.high))
            return Range(0 if a.low >= 0 else -largest, largest)
        return None

    def _is_size(self, atom: Atom) -> bool:
        if _identity(atom) in self._factors or atom.poly in self.blocks or is_op(atom, *CONDITIONS, Ops.MOD):
            return True
        if isinstance(atom, Global) and atom.literal is not None:
            return abs(atom.literal) < 2**30
        if isinstance(atom, Op) and atom.name is not Ops.ITEM:
            return (any if atom.name is Ops.MIN else all)(map(self.is_sized, _parts(atom)))
        if isinstance(atom, Param) and _DIMENSION.search(atom.name) and not _LIMIT.search(atom.name):
            return True
        return bool(self._launches) and all(_is_from_a_shape(launch, atom) for launch in self._launches)

    @functools.cached_property
    def _launches(self) -> list[LaunchSite]:
        return find_launches(self._trace.kernel.function)


def _identity(atom: Atom) -> object:
    """The same for every view of a tensor."""
    return atom.definition if isinstance(atom, Defined) else atom


def _parts(atom: Atom) -> list[Poly]:
    """The integers that it is computed from."""
    if choices := alternatives(atom):
        return [value for _, value in choices]
    if isinstance(atom, Op):
        return list(atom.operands)
    return list(atom.definition.operands) if is_defined(atom, Kind.ITERATION, Kind.DIVISION) else []


def _first_lane(poly: Poly) -> Poly | None:
    varying = poly.having(varies_by_lane)
    is_affine = all(any(isinstance(atom, Lane) for atom in atoms(term)) for term in varying.summands())
    return poly - varying if is_affine else None


def _is_from_a_shape(launch: LaunchSite, atom: Atom) -> bool:
    given = launch.arguments.get(atom.name) if isinstance(atom, Param) else None
    sources: list[ast.AST] = (
        [*launch.definitions(given.id)] if isinstance(given, ast.Name) else [given] if given else []
    )
    return bool(sources) and all(
        any(getattr(node, "attr", "") in _SIZE_QUERIES for node in ast.walk(source)) for source in sources
    )
