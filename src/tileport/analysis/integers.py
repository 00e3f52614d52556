"""What a value needs of the arguments' types. Arguments and loaded data have none until the kernel is launched."""

from collections.abc import Iterable
from typing import TypeVar

from tileport.ir.atoms import Atom, Constant, Defined, Global, Kind, Op, Param, atoms, deep_atoms, is_op
from tileport.ir.base_pointer import base_candidates
from tileport.ir.dtypes import INT1, IntType
from tileport.ir.operators import BITWISE, CONDITIONS, Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.requirements import Need, Requirement
from tileport.ir.trace import Trace

# Only ever a reason to assume less: arguments with these words in their names are not taken for integers.
_FLOAT_WORDS = frozenset({"scale", "scales", "scaling", "ratio", "eps", "epsilon", "alpha", "prob", "temperature"})
_ONLY_OF_INTEGERS = BITWISE | {Ops.CDIV, Ops.DIV, Ops.SHL, Ops.SHR}
_FROM_DATA = (IntType.DATA, IntType.PROMOTED)
_Need = TypeVar("_Need")


def all_of(needs: Iterable[Iterable[_Need] | None]) -> list[_Need] | None:
    """What several proofs need together. None, as soon as one of them is None and so has failed."""
    total: list[_Need] = []
    for need in needs:
        if need is None:
            return None
        total += need
    return total


def integer_sources(poly: Poly, seen: frozenset[Atom] = frozenset()) -> set[Param] | None:
    """The arguments, scalars or tensors, that must be plain integers for this to compare as one.

    None if it may not anyway. Floats do not, and neither do uint32 and uint64, beside which -1 is large.
    """
    return _union(_sources(atom, seen | {atom}) for atom in atoms(poly) if atom not in seen)


def integer_requirements(trace: Trace, sources: Iterable[Param]) -> list[Requirement]:
    return [
        Requirement(Need.HOLDS_INDICES, element=source)
        if source in trace.tensors
        else Requirement(Need.INTEGER, value=source.poly)
        for source in sorted(sources)
    ]


def loaded_from(trace: Trace, integers: Iterable[Poly]) -> set[Param]:
    """The tensors whose type they may have."""
    return {source for source in _loaded_sources(integers, frozenset()) if source in trace.tensors}


def data_sources(poly: Poly, seen: frozenset[Atom] = frozenset()) -> set[Param] | None:
    """The tensors whose elements must have 32 bits or more for this to have. None if it may be short anyway."""
    data = (atom for atom in atoms(poly) if atom.type is IntType.DATA and atom not in seen)
    return _union(_data_sources(atom, seen | {atom}) for atom in data)


def is_condition(poly: Poly) -> bool:
    atom = poly.symbol
    if isinstance(atom, Op):
        return atom.name in CONDITIONS or (atom.name in BITWISE and any(map(is_condition, atom.operands)))
    return isinstance(atom, Defined) and atom.definition.dtype == INT1


def as_test(poly: Poly) -> Poly:
    """In one bit. An integer holds if any bit is set, so `&` can neither split it nor join it to a condition."""
    return poly if _is_one_bit(poly) else Op(Ops.NE, (poly, ZERO)).poly


def _is_one_bit(poly: Poly) -> bool:
    atom = poly.symbol
    return all(map(_is_one_bit, atom.operands)) if is_op(atom, *BITWISE, Ops.AND, Ops.OR) else is_condition(poly)


def depends_on_memory(poly: Poly) -> bool:
    """Whether the value may come from loaded data, and not only from arguments, the grid and loop counters."""
    return any(
        isinstance(atom, Defined)
        and (atom.definition.kind is not Kind.ITERATION or any(map(depends_on_memory, atom.definition.operands)))
        for atom in deep_atoms(poly)
    )


def _sources(atom: Atom, seen: frozenset[Atom]) -> set[Param] | None:
    if atom.type is IntType.UNSIGNED or isinstance(atom, Constant):
        return None
    if isinstance(atom, Param):
        return _parameter_sources(atom)
    if isinstance(atom, Global):
        return None if atom.literal is None else set()
    if isinstance(atom, Op) and atom.name in _ONLY_OF_INTEGERS:
        return _loaded_sources(atom.operands, seen)
    if isinstance(atom, Op) and atom.name not in CONDITIONS | {Ops.ITEM}:
        return _union(integer_sources(operand, seen) for operand in _values_of(atom))
    if not isinstance(atom, Defined):
        return set()
    definition = atom.definition
    if definition.kind is Kind.ITERATION:
        return _loaded_sources(definition.operands, seen)
    if definition.dtype is not None:
        return set() if definition.dtype.is_integer else None
    if definition.kind is Kind.LOAD:
        return _tensor_of(atom)
    if definition.kind is Kind.JOIN and definition.alternatives:
        return _union(integer_sources(value, seen) for _, value in definition.alternatives)
    if definition.kind is Kind.REDUCTION and not is_condition(definition.operands[0]):  # whose sum is unsigned
        return integer_sources(definition.operands[0], seen)
    return None


def _parameter_sources(parameter: Param) -> set[Param] | None:
    if parameter.dtype is not None and not parameter.is_pointer:
        return set() if parameter.dtype.is_integer else None
    words = set(parameter.name.lower().split("_"))
    sounds_real = bool(words & _FLOAT_WORDS) and not any("stride" in word for word in words)
    return None if sounds_real or "float" in parameter.annotation else {parameter}


def _loaded_sources(integers: Iterable[Poly], seen: frozenset[Atom]) -> set[Param]:
    """Of values that Triton takes only as integers, which may yet be unsigned."""
    data = (atom for poly in integers for atom in atoms(poly) if atom.type in _FROM_DATA)
    return {source for atom in data for source in integer_sources(atom.poly, seen) or ()}


def _data_sources(atom: Atom, seen: frozenset[Atom]) -> set[Param] | None:
    if isinstance(atom, Op):
        return _union(data_sources(operand, seen) for operand in _values_of(atom))
    if not isinstance(atom, Defined) or atom.definition.dtype is not None:
        return None
    definition = atom.definition
    if definition.kind is Kind.LOAD:
        return _tensor_of(atom)
    if definition.kind is Kind.JOIN and definition.alternatives:
        return _union(data_sources(value, seen) for _, value in definition.alternatives)
    return data_sources(definition.operands[0], seen) if definition.kind is Kind.REDUCTION else None


def _values_of(operation: Op) -> tuple[Poly, ...]:
    return operation.operands[1:] if operation.name in (Ops.SELECT, Ops.WHERE) else operation.operands


def _tensor_of(load: Defined) -> set[Param] | None:
    bases = base_candidates(load.definition.operands[0])
    return {bases[0]} if bases and isinstance(bases[0], Param) else None


def _union(sources: Iterable[set[Param] | None]) -> set[Param] | None:
    return None if (total := all_of(sources)) is None else set(total)
