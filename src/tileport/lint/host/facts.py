"""What is known about a kernel's arguments in one way of launching it."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from tileport.algebra.poly import ONE, ZERO, Poly, Symbol
from tileport.analysis.atoms import Global, Guard, Guards, Op, Param, atoms, is_op, rewrite
from tileport.analysis.operators import apply
from tileport.analysis.signs import as_inequality
from tileport.analysis.values import implied

ALIGNMENT = 16  # bytes
Known = tuple[Guards, Guard]  # a condition that holds wherever the guards do


@dataclass(frozen=True)
class _Multiple:
    value: Poly
    of: int  # elements; a whole 16 stands for 16 bytes too
    tensor: Poly | None = None  # whose element size it was stated with


@dataclass(frozen=True, eq=False)
class Facts:
    known: list[Known] = field(default_factory=list)
    arguments: dict[str, Poly] | None = None  # in the host's terms; None if `known` is in the kernel's own
    dtypes: dict[Poly, str] = field(default_factory=dict)  # by tensor
    # A generated check names every tensor. People state a row's size once, for tensors that share a type.
    is_complete: bool = False

    def translate(self, poly: Poly) -> Poly:
        def given(atom: Symbol) -> Poly | None:
            if self.arguments is None or not isinstance(atom, Param):
                return None
            return self.arguments.get(atom.name, symbol(f"argument {atom.name}"))

        return canonical(rewrite(poly, given))

    def factor(self, count: Poly, tensor: Poly, guards: Guards) -> tuple[int, bool]:
        """A number that divides `count`, and whether someone's statement that it does went into that."""
        tensor = self.translate(tensor)
        usable = [
            multiple
            for multiple in self._multiples(guards)
            if not self.is_complete or multiple.tensor in (None, tensor)
        ]
        return _factor(self.translate(count), usable)

    def host_factor(self, count: Poly, guards: Guards) -> tuple[int, bool]:
        """The same for a count that is in the host's terms already."""
        return _factor(count, self._multiples(guards))

    def lower_bounds(self, guards: Guards) -> list[Poly]:
        """Polynomials that are not negative, in the host's terms."""
        return [slack for guard in self._holding(guards, raw=True) if (slack := as_inequality(guard)) is not None]

    def holds(self, condition: Poly, guards: Guards) -> bool:
        return implied(Guard(self.translate(condition), True))[0] in self._holding(guards)

    def excludes(self, guards: Guards) -> bool:
        """Whether this launch never reaches a place with these guards."""
        conditions = ((self.translate(guard.condition).constant, guard.holds) for guard in guards)
        return any(value is not None and bool(value) != holds for value, holds in conditions)

    @cached_property
    def _canonical(self) -> list[tuple[set[Guard], Guard, Guard]]:
        return [(_canonical_guards(where), _canonical_guard(guard), guard) for where, guard in self.known]

    def _holding(self, guards: Guards, raw: bool = False) -> list[Guard]:
        here = _canonical_guards(tuple(Guard(self.translate(guard.condition), guard.holds) for guard in guards))
        found = [original if raw else guard for where, guard, original in self._canonical if where <= here]
        return found if raw else [*found, *here]

    def _multiples(self, guards: Guards) -> list[_Multiple]:
        return [multiple for guard in self._holding(guards) for multiple in _stated_by(guard)]


def symbol(text: str) -> Poly:
    """A value of the host that is known only by how it is written."""
    return Param(text, -1, False, "").poly


def canonical(poly: Poly) -> Poly:
    """One spelling for what the host and a kernel write differently."""

    def respell(atom: Symbol) -> Poly | None:
        if isinstance(atom, Global):
            return symbol(atom.variable.name) if atom.literal is None else Poly.of(atom.literal)
        if not isinstance(atom, Op):
            return None
        name, operands = atom.name, tuple(map(canonical, atom.operands))
        if name == "cdiv":
            return apply("//", operands[0] + operands[1] - 1, operands[1])
        if name in ("==", "!="):
            difference = max(operands[0] - operands[1], operands[1] - operands[0], key=repr)
            return _negated(apply("==", difference, ZERO), name == "!=")
        if name in ("<", "<="):
            return _negated(apply("<", (operands[0] - operands[1]) * (1 if name == "<" else -1), ZERO), name == "<=")
        if name == "not":
            return _negated(operands[0], True)
        if name in ("//", "%", "min", "max"):
            return apply(name, operands[0], operands[1])
        return Op(name.replace("where", "select"), operands).poly

    return poly.substitute(respell)


def _negated(condition: Poly, negate: bool) -> Poly:
    if not negate:
        return condition
    if condition.constant is not None:
        return Poly.of(int(not condition.constant))
    return condition.symbol.operands[0] if is_op(condition.symbol, "not") else Op("not", (condition,)).poly


def _canonical_guard(guard: Guard) -> Guard:
    return implied(Guard(canonical(guard.condition), guard.holds))[0]


def _canonical_guards(guards: Guards) -> set[Guard]:
    return {_canonical_guard(inner) for guard in guards for inner in implied(guard) if len(implied(inner)) == 1}


def _stated_by(guard: Guard) -> list[_Multiple]:
    """What a canonical guard says about divisibility."""
    atom = guard.condition.symbol
    if is_op(atom, "not"):
        return _stated_by(Guard(atom.operands[0], not guard.holds))
    if is_op(atom, "==") and guard.holds:
        difference = atom.operands[0]
        constant = difference.terms.get((), 0)
        value = difference - constant
        value = -value if all(coefficient < 0 for coefficient in value.terms.values()) else value
        return [_Multiple(value, math.gcd(constant, ALIGNMENT))] if constant else _stated_by(Guard(value, False))
    if is_op(atom, "&") and not guard.holds and (mask := atom.operands[1].constant) and not mask & (mask + 1):
        return _in_elements(atom.operands[0], Poly.of(mask + 1))
    if is_op(atom, "%") and not guard.holds:
        return _in_elements(*atom.operands)
    if not is_op(atom, "and", "&", "or", "|"):
        return []
    first, second = (_stated_by(Guard(operand, guard.holds)) for operand in atom.operands)
    if (atom.name in ("and", "&")) == guard.holds:
        return first + second
    return [_Multiple(a.value, math.gcd(a.of, b.of), a.tensor) for a in first for b in second if a.value == b.value]


def _in_elements(value: Poly, modulus: Poly) -> list[_Multiple]:
    if (tensor := _sixteen_bytes_of(modulus)) is not None:
        return [_Multiple(value, ALIGNMENT, tensor)]
    if not modulus.constant:
        # Whole blocks, or whole groups: whatever divides those divides this.
        return [_Multiple(value, ALIGNMENT)] if _is_tile_size(modulus) else []
    size = next((atom for atom in atoms(value) if is_op(atom, "element_size")), None)
    count = value if size is None else value.exact_quotient(size.poly) or value
    scale = count.common_factor(lambda _: False) if count.constant is None else ONE
    step = modulus.constant // math.gcd(modulus.constant, scale.constant or 1)
    if size is not None and count.constant is not None and step > ALIGNMENT:  # counted in bits
        scale, step = Poly.of(8), step // 8
    tensor = size.operands[0] if isinstance(size, Op) else None
    # `2 * n` may be aligned where `n` is not, so both are kept.
    whole = [_Multiple(count, math.gcd(modulus.constant, ALIGNMENT), tensor)] if modulus.constant <= ALIGNMENT else []
    return [*whole, _Multiple(count.divmod(scale)[0], math.gcd(step, ALIGNMENT), tensor)]


def _is_tile_size(value: Poly) -> bool:
    return isinstance(value.symbol, Param) and value.symbol.const


def _sixteen_bytes_of(count: Poly) -> Poly | None:
    """The tensor, if this is `16 // its element size`."""
    atom = count.symbol
    if not is_op(atom, "//") or not atom.operands[0].constant or len(sizes := atoms(atom.operands[1])) != 1:
        return None
    if is_op(sizes[0], "max"):  # bool counts as a byte
        return _sixteen_bytes_of(Op("//", (atom.operands[0], max(sizes[0].operands, key=lambda x: x.degree))).poly)
    scale = atom.operands[1].exact_quotient(sizes[0].poly)
    if is_op(sizes[0], "element_size") and scale and scale.constant:
        return sizes[0].operands[0] if atom.operands[0].constant % (ALIGNMENT * scale.constant) == 0 else None
    return None


def _factor(count: Poly, multiples: list[_Multiple]) -> tuple[int, bool]:
    best = (1, False)
    for multiple in multiples:  # a sum, or a literal, that was stated whole
        if count.exact_quotient(multiple.value) is not None:
            best = max(best, (multiple.of, True))
    parts = [_term_factor(term, multiples) for term in count.summands()]
    by_terms = math.gcd(ALIGNMENT, *(factor for factor, _ in parts))
    return max(best, (by_terms, all(stated for factor, stated in parts if factor < ALIGNMENT // 2)))


def _term_factor(term: Poly, multiples: list[_Multiple]) -> tuple[int, bool]:
    if any(_sixteen_bytes_of(atom.poly) is not None for atom in atoms(term)):
        return ALIGNMENT, True
    found = [(math.gcd(ALIGNMENT, *term.terms.values()), False)]
    for multiple in multiples:
        if (rest := term.exact_quotient(multiple.value)) is not None and multiple.of > 1:
            found.append((math.gcd(ALIGNMENT, multiple.of * math.gcd(*rest.terms.values())), True))
    return max(found)
