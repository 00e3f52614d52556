"""How a kernel uses its values: in addresses, as limits, in conditions, or in arithmetic that needs integers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tileport.analysis.masks import conjuncts
from tileport.analysis.tiles import variants
from tileport.ir.atoms import Atom, Constant, Defined, Guards, Kind, Lane, Op, alternatives, atoms, is_defined, is_op
from tileport.ir.base_pointer import find_base, origins
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.trace import Access, Trace
from tileport.ir.values import BlockPtr, Num, leaves


@dataclass(frozen=True)
class Reach:
    """One variant of an access, whether or not it can be ported."""

    access: Access
    guards: Guards
    tensors: list[Atom]
    offset: Poly  # in elements, from the start of the tensor
    limits: list[tuple[Poly, Poly]]  # `index < limit`, from its mask or its boundary check
    conditions: list[Poly]


def reaches(trace: Trace) -> list[Reach]:
    found = []
    for variant in (variant for access in trace.accesses for variant in variants(access)):
        pointer, limits = variant.pointer, []
        conditions = conjuncts(variant.mask.poly) if isinstance(variant.mask, Num) else []
        if isinstance(pointer, BlockPtr):
            address = pointer.base.poly
            for position, (size, origin) in enumerate(zip(pointer.block, pointer.offsets, strict=True)):
                index = origin + Lane(len(pointer.block) - 1 - position, size).poly
                address += index * pointer.strides[position]
                limits.append((index, pointer.shape[position]))
        elif isinstance(pointer, Num):
            address = pointer.poly
        else:
            continue
        tests = [(part, True) for part in conditions] + [(guard.condition, guard.holds) for guard in variant.guards]
        for test, holds in tests:
            if is_op(atom := test.symbol, Ops.LT, Ops.LE):
                limits.append((atom.operands[not holds], atom.operands[holds]))
        for tensors, offset in _from_arguments(trace, address, frozenset()):
            found.append(Reach(variant.access, variant.guards, tensors, offset, limits, conditions))
    return found


def _from_arguments(trace: Trace, address: Poly, seen: frozenset[Atom]) -> Iterator[tuple[list[Atom], Poly]]:
    """Follow a pointer that was moved in a branch or a loop, or cast, back to the arguments."""
    base = find_base(address, trace.arithmetic)
    if base is None or base in seen or len(seen) > 6:
        return
    sources = [value for _, value in alternatives(base)]
    if is_defined(base, Kind.POINTER_CAST):
        sources = [base.definition.operands[0]]
    if not sources:
        yield [base], address - base.poly
    for source in sources:
        yield from _from_arguments(trace, address - base.poly + source, seen | {base})


def ingredients(polys: Iterable[Poly]) -> list[Atom]:
    """The atoms that integers are made of, through branches, loops and casts, up to the loads that they come from."""
    found: dict[Atom, None] = {}
    pending = list(polys)
    while pending:
        poly = pending.pop()
        if any(isinstance(atom, Constant) and isinstance(atom.value, float) for atom in atoms(poly)):
            continue
        for atom in (atom for atom in atoms(poly) if atom not in found):
            found[atom] = None
            if is_op(atom, Ops.WHERE, Ops.SELECT):
                pending += atom.operands[1:]
            elif isinstance(atom, Op):
                pending += atom.operands
            elif isinstance(atom, Lane):
                pending.append(atom.size)
            elif is_defined(atom, Kind.CAST, Kind.ITERATION):
                pending += atom.definition.operands
            else:
                pending += [value for _, value in alternatives(atom)]
    return list(found)


def loaded_from(trace: Trace, atom: Atom) -> list[Atom]:
    """The tensors that the atom may have been read from."""
    if not isinstance(atom, Defined) or atom.definition.kind is not Kind.LOAD:
        return []
    base = find_base(atom.definition.operands[0], trace.arithmetic)
    return [] if base is None else origins(base, trace.arithmetic)


def operations(trace: Trace) -> list[Op]:
    """Every operation that steers the kernel, or that an address, a mask or a stored value depends on."""
    numbers = [leaf for access in trace.accesses for value in access.arguments.values() for leaf in leaves(value)]
    numbers += trace.observed
    seen = set(numbers)
    for number in numbers:
        fresh = [source for source in dict.fromkeys(number.inputs) if source not in seen]
        seen.update(fresh)
        numbers += fresh
    found: dict[Op, None] = {}
    polys = [number.poly for number in numbers]
    for poly in polys:
        for atom in atoms(poly):
            if isinstance(atom, Op) and atom not in found:
                found[atom] = None
                polys += atom.operands
    return list(found)
