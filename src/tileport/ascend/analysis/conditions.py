"""Reasoning about the conditions of masks, and about sizes that are known at compile time."""

import functools
from collections.abc import Iterable

from tileport.analysis.masks import conjuncts
from tileport.analysis.signs import Prover, as_inequality
from tileport.ir.atoms import Guard, Guards, Kind, Op, alternatives, atoms, is_const, is_defined, is_op
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly, Symbol


def slack(condition: Poly) -> Poly | None:
    """`p`, if the condition says `p >= 0`."""
    return as_inequality(Guard(condition, True))


def at_least(larger: Poly, smaller: Poly) -> Poly:
    return Op(Ops.LE, (smaller, larger)).poly


def negated(condition: Poly) -> Poly:
    atom = condition.symbol
    return atom.operands[0] if is_op(atom, Ops.NOT) else Op(Ops.NOT, (condition,)).poly


def split(condition: Poly) -> list[Poly]:
    """The conjuncts, with an equality of integers as two bounds."""
    parts = []
    for part in conjuncts(condition):
        atom = part.symbol
        if is_op(atom, Ops.EQ) and slack(at_least(*atom.operands)) is not None:
            parts += [at_least(*atom.operands), at_least(*atom.operands[::-1])]
        elif is_op(atom, Ops.NOT) and is_op(inner := atom.operands[0].symbol, Ops.NOT):
            parts += split(inner.operands[0])
        else:
            parts.append(part)
    return parts


def conditions_of(guards: Iterable[Guard]) -> list[Poly]:
    return [part for guard in guards for part in split(guard.condition if guard.holds else negated(guard.condition))]


def implies(known: Iterable[Poly], goal: Poly) -> bool:
    """Whether one of the conditions is the goal, or a tighter form of it."""
    wanted = slack(goal)
    if wanted is None:
        return goal in known
    differences = [(wanted - have).constant for have in (ZERO, *map(slack, known)) if have is not None]
    return any(difference is not None and difference >= 0 for difference in differences)


def beyond(conditions: Iterable[Poly], known: Iterable[Poly]) -> list[Poly]:
    known = list(known)
    return [condition for condition in conditions if not implies(known, condition)]


def settled(poly: Poly) -> Poly:
    """As a constant, if a branch changes its parts and not their sum. A packed batch does that to two lengths."""
    arms: dict[Symbol, list[tuple[Guards, Poly]]]
    arms = {atom: alternatives(atom) for atom in atoms(poly) if is_defined(atom, Kind.JOIN)}
    tests = {tuple(guards for guards, _ in own) for own in arms.values()}
    if len(tests) != 1 or len(test := tests.pop()) != 2 or not all(test):
        return poly
    first, second = (poly.substitute({atom: own[n][1] for atom, own in arms.items()}.get) for n in (0, 1))
    return first if first == second and is_const(first) else poly


class Sizes:
    """Proofs at one point. They may take a constexpr to be at least zero, because the port then asserts it."""

    def __init__(self, guards: Guards, blocks: Iterable[Poly], may_assert: bool = True) -> None:
        self.guards, self.blocks, self.may_assert = guards, list(blocks), may_assert
        self.asserted: dict[Poly, None] = {}  # each is at least zero

    def nonnegative(self, poly: Poly) -> bool:
        prover = Prover(self.guards, sizes=self.blocks)
        if not prover.nonnegative(poly) or not all(atom.const and self.may_assert for _, atom in prover.assumed):
            return False
        self.asserted.update((atom.poly, None) for _, atom in prover.assumed)
        return True

    def extreme(self, poly: Poly, highest: bool, since: int) -> Poly | None:
        """Over the passes of the loops that start after a clock."""
        prover = Prover(self.guards, sizes=self.blocks)
        found = prover.extreme(poly, highest, since)
        return None if prover.assumed else found

    def largest(self, *polys: Poly) -> Poly:
        kept: list[Poly] = []
        for poly in polys:
            if not any(self.nonnegative(other - poly) for other in kept):
                kept = [*(other for other in kept if not self.nonnegative(poly - other)), poly]
        return functools.reduce(lambda a, b: _choose(Ops.MAX, a, b), kept)

    def smallest(self, *polys: Poly) -> Poly:
        kept: list[Poly] = []
        for poly in polys:
            if not any(self.nonnegative(poly - other) for other in kept):
                kept = [*(other for other in kept if not self.nonnegative(other - poly)), poly]
        return functools.reduce(lambda a, b: _choose(Ops.MIN, a, b), kept)

    def shortened(self, size: Poly, end: Poly) -> Poly:
        """`end`, if it lies within a size. The result is positive either way."""
        if self.nonnegative(end - size):
            return size
        tests = [Op(Ops.LT, (a, b)).poly for a, b in ((ZERO, end), (end, size)) if not self.nonnegative(b - a - 1)]
        if not tests:
            return end
        return Op(Ops.SELECT, (Op(Ops.AND, tuple(tests)).poly if tests[1:] else tests[0], end, size)).poly


def _choose(name: Ops, a: Poly, b: Poly) -> Poly:
    """In triton-ascend 3.2, `min` and `max` give run-time values, so a size is chosen by a conditional."""
    if is_const(a) and is_const(b):
        return Op(Ops.SELECT, (Op(Ops.LT, (a, b) if name == Ops.MIN else (b, a)).poly, a, b)).poly
    return Op(name, (a, b)).poly
