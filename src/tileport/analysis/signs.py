"""Proofs that a polynomial is not negative."""

from collections.abc import Iterable, Iterator

from tileport.analysis.integers import all_of, integer_sources, is_condition
from tileport.ir.atoms import (
    Atom,
    Defined,
    Global,
    Guard,
    Guards,
    Kind,
    Lane,
    Op,
    alternatives,
    atoms,
    is_const,
    is_defined,
    is_op,
    on_host,
    rewrite,
)
from tileport.ir.operators import CONDITIONS, LIVE_RANGE, Ops
from tileport.ir.poly import Poly
from tileport.ir.trace import Point

Assumption = tuple[Guards, Atom]  # a size or stride, known on the host, that a proof took to be at least zero
_Proof = list[Assumption] | None
_MAX_DEPTH, _MAX_ATTEMPTS = 3, 400


def as_inequality(guard: Guard, of_integers: bool = False) -> Poly | None:
    """`p` such that the guard says `p >= 0`, if it compares integers by order. `of_integers` takes them to be."""
    atom = guard.condition.symbol
    if is_op(atom, Ops.NOT):
        return as_inequality(Guard(atom.operands[0], not guard.holds), of_integers)
    if not is_op(atom, Ops.LT, Ops.LE) or (not of_integers and None in map(integer_sources, atom.operands)):
        return None
    left, right = atom.operands
    slack = right - left - (atom.name == Ops.LT)
    return slack if guard.holds else -slack - 1


def direction(iteration: Defined) -> int:
    """1 for a loop that counts up, -1 for one that counts down, 0 if that is not plain from its step."""
    signs = {1 if coefficient > 0 else -1 for coefficient in iteration.definition.operands[2].terms.values()}
    return signs.pop() if len(signs) == 1 else 0


def _counted(iteration: Defined) -> tuple[Poly, Poly, list[Poly]] | None:
    """The lowest and highest value of a loop's counter, provided that the polynomials in the list are not negative."""
    start, stop, step = iteration.definition.operands
    # Triton counts down only for a step that is negative at compile time.
    if direction(iteration) > 0:
        return start, stop - 1, [step] if is_const(step) else []
    return (stop + 1, start, [-step]) if is_const(step) else None


class Prover:
    """Knows the guards and loops around one point. What its proofs assumed is gathered in `assumed`."""

    def __init__(self, guards: Guards, point: Point | None = None, sizes: Iterable[Poly] = ()) -> None:
        self.guards = guards
        self.assumed: list[Assumption] = []
        self._sizes = set(sizes)
        self._facts = [fact for guard in guards if (fact := as_inequality(guard)) is not None]
        self._facts += [size - 1 for size in self._sizes if size.constant is None]
        self._loops = [
            loop.iteration for loop in (point.loops() if point else []) if is_defined(loop.iteration, Kind.ITERATION)
        ]
        self._trusted: frozenset[Atom] = frozenset()
        self._attempts = 0

    def nonnegative(self, poly: Poly, trusting: Iterable[Atom] = ()) -> bool:
        self._attempts, self._trusted = 0, frozenset(trusting)
        proof = self._prove(poly, _MAX_DEPTH)
        self.assumed += proof or []
        return proof is not None

    def is_sure(self, poly: Poly) -> bool:
        """That it is not negative, with nothing assumed of the arguments."""
        self._attempts, self._trusted = 0, frozenset()
        return self._prove(poly, _MAX_DEPTH) == []

    def extreme(self, poly: Poly, highest: bool, since: int | None = None) -> Poly | None:
        """A bound on `poly` in which loop counters born since a clock, or all counters and program ids, are gone."""
        for _ in range(2 * _MAX_DEPTH):
            moving = [
                atom
                for atom in atoms(poly)
                if (is_defined(atom, Kind.ITERATION) and atom.born >= (since or 0))
                or (since is None and is_op(atom, Ops.PROGRAM_ID))
            ]
            if not moving:
                return poly
            atom = max(moving, key=lambda atom: atom.born)
            slope, rest = poly.divmod(atom.poly)
            ends = self._ends(atom)
            if ends is None or atom in atoms(slope):
                return None
            if self.nonnegative(slope):
                poly = rest + slope * ends[highest]
            elif self.nonnegative(-slope):
                poly = rest + slope * ends[not highest]
            else:
                return None
        return None

    def _ends(self, atom: Atom) -> tuple[Poly, Poly] | None:
        if is_op(atom, Ops.PROGRAM_ID):
            return Poly.of(0), Op(Ops.NUM_PROGRAMS, atom.operands).poly - 1
        assert isinstance(atom, Defined)
        if not direction(atom) or (counted := _counted(atom)) is None:
            return None
        lowest, highest, premises = counted
        return (lowest, highest) if all(self.nonnegative(premise, self._trusted) for premise in premises) else None

    def _prove(self, poly: Poly, depth: int) -> _Proof:
        self._attempts += 1
        if poly.constant is not None or self._attempts > _MAX_ATTEMPTS:
            return [] if (poly.constant or 0) >= 0 and poly.constant is not None else None
        if poly in self._facts:
            return []
        if all(coefficient > 0 for coefficient in poly.terms.values()):
            proof = all_of(self._prove_atom(atom, depth) for atom in atoms(poly))
            if proof is not None:
                return proof
        if depth == 0:
            return None
        for fact, premises in self._facts_about(poly):
            for atom in atoms(fact):
                sign = fact.terms.get((atom,))
                weight = poly.divmod(atom.poly)[0] * (sign or 0)
                if sign in (1, -1) and weight and all(coefficient > 0 for coefficient in weight.terms.values()):
                    goals = [poly - weight * fact, weight, *premises]
                    if (proof := all_of(self._prove(goal, depth - 1) for goal in goals)) is not None:
                        return proof
        for atom in atoms(poly):
            if is_op(atom, Ops.MIN, Ops.MAX):
                cases = (rewrite(poly, {atom: operand}.get) for operand in atom.operands)  # type: ignore[arg-type]
                return all_of(self._prove(case, depth - 1) for case in cases)
        return None

    def _facts_about(self, poly: Poly) -> Iterator[tuple[Poly, list[Poly]]]:
        """Polynomials that are not negative, each provided that its premises are not."""
        yield from ((fact, []) for fact in self._facts)
        counters = [atom for atom in atoms(poly) if is_defined(atom, Kind.ITERATION)]
        for counter in dict.fromkeys([*counters, *self._loops]):
            if direction(counter) and (counted := _counted(counter)):
                lowest, highest, premises = counted
                ends = [counter.poly - lowest, highest - counter.poly]
                yield from ((fact, premises) for fact in ends[:: direction(counter)])
                if is_op(blocks := (highest + 1).symbol, Ops.CDIV):
                    length, block = blocks.operands
                    yield length - 1 - counter.poly * block, [*premises, lowest, block]
        for atom in atoms(poly):
            if is_op(atom, Ops.MIN, Ops.MAX):
                sign = 1 if atom.name == Ops.MAX else -1
                yield from (((atom.poly - operand) * sign, []) for operand in atom.operands)
            elif is_op(atom, Ops.NUM_PROGRAMS):
                yield atom.poly - 1 - Op(Ops.PROGRAM_ID, atom.operands).poly, []
            elif is_op(atom, Ops.MOD):
                yield atom.operands[1] - 1 - atom.poly, [atom.operands[1]]
            elif is_op(atom, Ops.DIV):
                yield atom.operands[0] - atom.poly * atom.operands[1], list(atom.operands)

    def _prove_atom(self, atom: Atom, depth: int) -> _Proof:
        if isinstance(atom, Lane) or atom in self._trusted or atom.poly in self._sizes or atom.poly in self._facts:
            return []
        if is_op(atom, Ops.PROGRAM_ID, Ops.NUM_PROGRAMS, Ops.STEPS_BEFORE, *LIVE_RANGE, *CONDITIONS):
            return []
        if isinstance(atom, Global) and atom.literal is not None:
            return [] if atom.literal >= 0 else None
        if choices := alternatives(atom):
            return all_of(self._prove_alternative(atom, guards, value) for guards, value in choices)
        if is_op(atom, Ops.DIV) and is_op(group := atom.operands[1].symbol, Ops.MIN) and _is_group_size(group):
            return all_of(self._prove(part, depth) for part in (atom.operands[0], *filter(on_host, group.operands)))
        if is_op(
            atom, Ops.DIV, Ops.CDIV, Ops.MIN, Ops.SHL, Ops.BIT_OR, Ops.BIT_XOR, Ops.MOD, Ops.SHR, Ops.NEXT_POWER_OF_2
        ):
            needed = atom.operands[:1] if atom.name in (Ops.MOD, Ops.SHR) else atom.operands
            return all_of(self._prove(operand, depth) for operand in needed)
        if is_op(atom, Ops.MAX, Ops.BIT_AND):
            proofs = (self._prove(operand, depth) for operand in atom.operands)
            return min((proof for proof in proofs if proof is not None), key=len, default=None)
        if is_defined(atom, Kind.ITERATION) and (counted := _counted(atom)):
            lowest, _, premises = counted
            return all_of(self._prove(goal, depth) for goal in (lowest, *premises))
        if is_defined(atom, Kind.CAST) and is_condition(atom.definition.operands[0]):
            return []
        return [(self.guards, atom)] if atom.on_host and integer_sources(atom.poly) is not None else None

    def _prove_alternative(self, atom: Atom, guards: Guards, value: Poly) -> _Proof:
        """By induction, and without the facts of this point, which need not have held in an earlier pass."""
        if len(self._trusted) > 24:
            return None
        inner = Prover(guards, sizes=self._sizes)
        inner._trusted, inner._attempts = self._trusted | {atom}, self._attempts
        proof = inner._prove(value, _MAX_DEPTH - 1)
        self._attempts = inner._attempts
        return None if proof is None else [(self.guards + where, size) for where, size in proof]


def _is_group_size(minimum: Op) -> bool:
    """As in `pid // min(tiles - first, GROUP)`. It is taken to be positive, since only a surplus program has less."""
    for left, group in (minimum.operands, minimum.operands[::-1]):
        if on_host(group) and any(is_op(groups.symbol, Ops.DIV) for groups in (-left).divmod(group)[0].summands()):
            return True
    return False
