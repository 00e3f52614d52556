"""What conditions such as `n % 8 == 0` say about divisibility, and what follows from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tileport.backends.tma import ALIGNMENT
from tileport.ir.atoms import Guard, Op, atoms, is_op
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly

_LARGEST = 2**12  # only powers of two matter, and only small ones


@dataclass(frozen=True)
class Multiple:
    value: Poly
    of: Poly
    tensor: Poly | None = None  # if it was stated in bytes of this tensor


class Factor(NamedTuple):
    number: int
    is_stated: bool = False  # whether someone's assertion went into it


def stated_by(guard: Guard) -> list[Multiple]:
    """The guard must be in the form that `facts.canonical` gives."""
    atom = guard.condition.symbol
    if is_op(atom, Ops.NOT):
        return stated_by(Guard(atom.operands[0], not guard.holds))
    if is_op(atom, Ops.EQ) and guard.holds:
        constant = atom.operands[0].terms.get((), 0)
        value = atom.operands[0] - constant
        value = -value if all(coefficient < 0 for coefficient in value.terms.values()) else value
        return [Multiple(value, Poly.of(abs(constant)))] if constant else stated_by(Guard(value, False))
    if is_op(atom, Ops.BIT_AND) and not guard.holds and (mask := atom.operands[1].constant) and not mask & (mask + 1):
        return _in_elements(atom.operands[0], Poly.of(mask + 1))
    if is_op(atom, Ops.MOD) and not guard.holds:
        return _in_elements(*atom.operands)
    if not is_op(atom, Ops.AND, Ops.BIT_AND, Ops.OR, Ops.BIT_OR):
        return []
    first, second = (stated_by(Guard(operand, guard.holds)) for operand in atom.operands)
    if (atom.name in (Ops.AND, Ops.BIT_AND)) == guard.holds:
        return first + second
    return [
        Multiple(
            a.value, (a.of if a.of == b.of else Poly.of(math.gcd(*a.of.terms.values(), *b.of.terms.values()))), a.tensor
        )
        for a in first
        for b in second
        if a.value == b.value
    ]


def _in_elements(value: Poly, modulus: Poly) -> list[Multiple]:
    if (tensor := _sixteen_bytes_of(modulus)) is not None:
        return [Multiple(value, Poly.of(ALIGNMENT), tensor)]
    if not modulus.constant:
        return [Multiple(value, modulus)]
    size = next((atom for atom in atoms(value) if is_op(atom, Ops.ELEMENT_SIZE)), None)
    count = None if size is None else value.exact_quotient(size.poly)
    tensor = size.operands[0] if isinstance(size, Op) and count else None
    count = count or value
    scale = math.gcd(modulus.constant, *count.terms.values())
    if tensor is not None and modulus.constant >= 8 * ALIGNMENT and scale % 8 == 0:  # counted in bits
        return [Multiple(count.divmod(Poly.of(8))[0], Poly.of(ALIGNMENT), tensor)]
    # `2 * n` may be aligned where `n` is not, so both are kept.
    part = Multiple(count.divmod(Poly.of(scale))[0], Poly.of(modulus.constant // scale), tensor)
    return [Multiple(count, modulus, tensor), *[part] * (scale > 1 and count.constant is None)]


def _sixteen_bytes_of(count: Poly) -> Poly | None:
    """The tensor, if this is `16 // its element size`."""
    atom = count.symbol
    if not is_op(atom, Ops.DIV) or not atom.operands[0].constant or len(sizes := atoms(atom.operands[1])) != 1:
        return None
    if is_op(sizes[0], Ops.MAX):  # bool counts as a byte
        return _sixteen_bytes_of(Op(Ops.DIV, (atom.operands[0], max(sizes[0].operands, key=lambda x: x.degree))).poly)
    scale = atom.operands[1].exact_quotient(sizes[0].poly)
    if is_op(sizes[0], Ops.ELEMENT_SIZE) and scale and scale.constant:
        return sizes[0].operands[0] if atom.operands[0].constant % (ALIGNMENT * scale.constant) == 0 else None
    return None


def known_factor(count: Poly, multiples: Sequence[Multiple], blocks: Sequence[Poly] = ()) -> Factor:
    parts = [_of_product(term, multiples, blocks) for term in count.summands()]
    by_terms = math.gcd(_LARGEST, *(part.number for part in parts))
    found = Factor(by_terms, all(part.is_stated for part in parts if part.number < ALIGNMENT // 2))
    return max(found, _of_product(count, multiples, blocks)) if len(parts) > 1 else found


def _of_product(count: Poly, multiples: Sequence[Multiple], blocks: Sequence[Poly]) -> Factor:
    coefficient = math.gcd(_LARGEST, *count.terms.values())
    # Rounding, as in `n // 4 * 4`, says as much about the type as an assertion does.
    rounds = any(is_op(atom, Ops.DIV) and atom.operands[1].constant == coefficient for atom in atoms(count))
    found = [Factor(coefficient, rounds and len(count.terms) == 1)]
    if any(block.constant is None and count.exact_quotient(block) for block in blocks):
        found.append(Factor(ALIGNMENT))
    for multiple in multiples:
        if multiple.value and (rest := count.exact_quotient(multiple.value)) is not None:
            literal = [other for other in multiples if other.of.constant]
            step = multiple.of.constant or known_factor(multiple.of, literal, blocks).number
            if step % 2 == 0:
                found.append(Factor(math.gcd(_LARGEST, step * math.gcd(*rest.terms.values())), True))
    for atom in atoms(count) if len(count.terms) == 1 else ():
        inner = _of_operation(atom, multiples, blocks) if isinstance(atom, Op) else Factor(1)
        found.append(Factor(math.gcd(_LARGEST, coefficient * inner.number), inner.is_stated))
    return max(found)


def _of_operation(atom: Op, multiples: Sequence[Multiple], blocks: Sequence[Poly]) -> Factor:
    if _sixteen_bytes_of(atom.poly) is not None:
        return Factor(ALIGNMENT, True)
    if atom.name in (Ops.MIN, Ops.MAX, Ops.SELECT):
        return min(known_factor(operand, multiples, blocks) for operand in atom.operands[-2:])
    if atom.name == Ops.DIV and (divisor := atom.operands[1].constant):
        # Half of 16 bytes is not 16 bytes, so only counts of elements can be divided.
        whole = known_factor(atom.operands[0], [m for m in multiples if m.tensor is None])
        return Factor(whole.number // divisor, whole.is_stated) if whole.number % divisor == 0 else Factor(1)
    return Factor(1)
