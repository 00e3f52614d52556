"""The least and greatest value that a polynomial can take in a launch. Masks are ignored, so these are estimates."""

import operator
from collections.abc import Callable, Mapping, Sequence

from tileport.ir.atoms import (
    Atom,
    Constant,
    Defined,
    Global,
    Guards,
    Kind,
    Lane,
    Op,
    Param,
    alternatives,
    atoms,
    on_host,
)
from tileport.ir.operators import CONDITIONS, Ops
from tileport.ir.poly import Poly

Range = tuple[int, int]
_UNKNOWN: Range = (0, 31)
_EXACT: dict[Ops, Callable[..., object]] = {
    **{Ops.LT: operator.lt, Ops.LE: operator.le, Ops.EQ: operator.eq, Ops.NE: operator.ne},
    **{Ops.BIT_AND: operator.and_, Ops.BIT_OR: operator.or_, Ops.BIT_XOR: operator.xor, Ops.MOD: operator.mod},
    Ops.NOT: operator.not_,
    Ops.AND: lambda a, b: a and b,
    Ops.OR: lambda a, b: a or b,
}
# Their extremes lie at the corners.
_MONOTONIC: dict[Ops, Callable[..., int]] = {
    **{Ops.MIN: min, Ops.MAX: max, Ops.INVERT: operator.invert},
    Ops.DIV: lambda a, b: a // (b or 1),
    Ops.CDIV: lambda a, b: -(-a // (b or 1)),
    Ops.SHR: lambda a, b: a >> max(b, 0),
    Ops.SHL: lambda a, b: a << min(max(b, 0), 32),
    Ops.NEXT_POWER_OF_2: lambda a: 1 << (a - 1).bit_length(),
}


class Ranges:
    """Make a new one whenever `values` or `grid` has changed."""

    def __init__(self, values: Mapping[str, object], grid: Sequence[int], loaded: Callable[[Defined], Range]) -> None:
        self._values, self._grid, self._loaded = values, grid, loaded
        self._known: dict[Atom, Range] = {}

    def of(self, poly: Poly) -> Range:
        low = high = 0
        for monomial, coefficient in poly.terms.items():
            least = most = coefficient
            for atom in monomial:
                assert isinstance(atom, Atom)
                corners = [a * b for a in (least, most) for b in self._atom(atom)]
                least, most = min(corners), max(corners)
            low, high = low + least, high + most
        return low, high

    def most(self, poly: Poly) -> int:
        return self.of(poly)[1]

    def allows(self, guards: Guards) -> bool:
        """Whether the host's arguments leave this path open."""
        tests = ((self.of(guard.condition), guard.holds) for guard in guards if on_host(guard.condition))
        return all(low != high or bool(low) == holds for (low, high), holds in tests)

    def _atom(self, atom: Atom) -> Range:
        if atom not in self._known:
            self._known[atom] = (0, 0)  # a loop may define it by itself
            self._known[atom] = self._compute(atom)
        return self._known[atom]

    def _compute(self, atom: Atom) -> Range:
        if isinstance(atom, Param | Constant | Global):
            value = self._literal(atom)
            return (int(value),) * 2 if isinstance(value, int) else (0, 0) if value is None else (1, 1)
        if isinstance(atom, Lane):
            return 0, self.most(atom.size) - 1
        if options := [self.of(value) for guards, value in alternatives(atom) if self.allows(guards)]:
            is_carried = any(atom in atoms(value) for _, value in alternatives(atom))
            return min(low for low, _ in options), max(high for _, high in options) * (8 if is_carried else 1)
        if isinstance(atom, Op):
            return self._operation(atom)
        assert isinstance(atom, Defined)
        definition = atom.definition
        if definition.kind is Kind.LOAD:
            return self._loaded(atom)
        if definition.kind is Kind.CAST:
            return self.of(definition.operands[0])
        if definition.kind is Kind.ITERATION:
            start, stop, step = map(self.of, definition.operands)
            if step[0] <= 0:
                return max(min(start[0], stop[0]), 0), max(start[1], stop[1])
            last = max(stop[1] - 1, start[0])
            return start[0], last - (last - start[0]) % step[0] * (start[0] == start[1])
        return _UNKNOWN

    def _literal(self, atom: object) -> object:
        if isinstance(atom, Param):
            return self._values.get(atom, 0)
        if isinstance(atom, Global):
            return 16 if atom.literal is None else atom.literal
        return atom.value if isinstance(atom, Constant) else ...

    def _operation(self, atom: Op) -> Range:
        name, literals = atom.name, [self._literal(operand.symbol) for operand in atom.operands]
        if name == Ops.IS_NONE:
            return (int(literals[0] is None),) * 2
        if name in (Ops.EQ, Ops.NE) and any(isinstance(value, str) for value in literals):
            return (int((literals[0] == literals[1]) == (name == Ops.EQ)),) * 2
        operands = [self.of(operand) for operand in atom.operands]
        if name in (Ops.PROGRAM_ID, Ops.NUM_PROGRAMS):
            size = self._grid[operands[0][0] % 3]
            return (0, size - 1) if name == Ops.PROGRAM_ID else (size, size)
        if name in _MONOTONIC:
            first, *rest = operands
            corners = [_MONOTONIC[name](a, *[b] * bool(rest)) for a in first for b in (rest or [first])[0]]
            return min(corners), max(corners)
        if name in _EXACT and all(low == high for low, high in operands) and (name != Ops.MOD or operands[1][0]):
            return (int(_EXACT[name](*(low for low, _ in operands))),) * 2  # type: ignore[call-overload]
        if name in CONDITIONS:
            return 0, 1
        if name in (Ops.MOD, Ops.BIT_AND):
            return 0, max(min(operands[0][1], operands[1][1] - (name == Ops.MOD)), 0)
        return (0, max(sum(high for _, high in operands), 0)) if name in (Ops.BIT_OR, Ops.BIT_XOR) else _UNKNOWN
