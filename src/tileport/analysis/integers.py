"""Whether a value is an integer. Arguments and loaded data have no type until the kernel is launched."""

from collections.abc import Iterable

from tileport.ir.atoms import Atom, Constant, Defined, Global, Kind, Op, Param, atoms, deep_atoms
from tileport.ir.base_pointer import base_candidates
from tileport.ir.operators import BITWISE, CONDITIONS, Ops
from tileport.ir.poly import Poly

# Only ever a reason to assume less: arguments with these words in their names are not taken for integers.
_FLOAT_WORDS = frozenset({"scale", "scales", "scaling", "ratio", "eps", "epsilon", "alpha", "prob", "temperature"})


def integer_sources(poly: Poly, seen: frozenset[Atom] = frozenset()) -> set[Param] | None:
    """The arguments, scalars or tensors, that must be integers for this to be one. None if it may not be anyway."""
    return _union(_sources(atom, seen | {atom}) for atom in atoms(poly) if atom not in seen)


def is_condition(poly: Poly) -> bool:
    atom = poly.symbol
    if isinstance(atom, Op):
        return atom.name in CONDITIONS or (atom.name in BITWISE and any(map(is_condition, atom.operands)))
    return isinstance(atom, Defined) and atom.definition.dtype == "int1"


def depends_on_memory(poly: Poly) -> bool:
    """Whether the value may come from loaded data, and not only from arguments, the grid and loop counters."""
    return any(
        isinstance(atom, Defined)
        and (atom.definition.kind is not Kind.ITERATION or any(map(depends_on_memory, atom.definition.operands)))
        for atom in deep_atoms(poly)
    )


def _sources(atom: Atom, seen: frozenset[Atom]) -> set[Param] | None:
    if isinstance(atom, Param):
        words = set(atom.name.lower().split("_"))
        looks_real = "float" in atom.annotation or (
            bool(words & _FLOAT_WORDS) and not any("stride" in w for w in words)
        )
        return None if looks_real else {atom}
    if isinstance(atom, Constant) or (isinstance(atom, Global) and atom.literal is None):
        return None
    if isinstance(atom, Op) and atom.name not in CONDITIONS | {
        Ops.CDIV,
        Ops.DIV,
        Ops.BIT_AND,
        Ops.BIT_OR,
        Ops.BIT_XOR,
        Ops.SHL,
        Ops.SHR,
        Ops.ITEM,
    }:
        operands = atom.operands[1:] if atom.name in (Ops.SELECT, Ops.WHERE) else atom.operands
        return _union(integer_sources(operand, seen) for operand in operands)
    if not isinstance(atom, Defined) or atom.definition.kind is Kind.ITERATION:
        return set()
    definition = atom.definition
    if definition.dtype is not None:
        # Short and unsigned integers wrap around when the terms of a comparison change sides.
        return set() if definition.dtype in ("int1", "int32", "int64") else None
    if definition.kind is Kind.LOAD:
        bases = base_candidates(definition.operands[0])
        return {bases[0]} if bases and isinstance(bases[0], Param) else None
    if definition.kind is Kind.JOIN and definition.alternatives:
        return _union(integer_sources(value, seen) for _, value in definition.alternatives)
    if definition.kind is Kind.REDUCTION and not is_condition(definition.operands[0]):  # whose sum is unsigned
        return integer_sources(definition.operands[0], seen)
    return None


def _union(sources: Iterable[set[Param] | None]) -> set[Param] | None:
    total: set[Param] = set()
    for source in sources:
        if source is None:
            return None
        total |= source
    return total
