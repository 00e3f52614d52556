"""Which atom of an address is the pointer. Triton kernels do not say which arguments are pointers."""

import re
from collections.abc import Collection

from tileport.ir.atoms import Atom, Defined, Kind, Param, alternatives, is_defined, is_op
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.source.graphs import reachable

_OFFSET = re.compile(r"(^|_)(off|offset)$")


def base_candidates(address: Poly, seen: frozenset[Atom] = frozenset()) -> list[Atom]:
    """The terms that could be the pointer, in the order written."""
    terms = (term.symbol for term in address.summands())
    return [atom for atom in terms if isinstance(atom, Atom) and _may_point(atom, seen)]


def find_base(address: Poly, arithmetic: Collection[Atom] = ()) -> Atom | None:
    """The pointer. A wrong guess cannot go unnoticed: an integer fails both the launch check and the compiler."""
    candidates = sorted(base_candidates(address), key=lambda atom: bool(_OFFSET.search(atom)))
    return next((atom for atom in candidates if atom not in arithmetic), candidates[0] if candidates else None)


def pointer_sources(base: Atom) -> list[Poly]:
    """The addresses that it was chosen from, or cast from."""
    if is_defined(base, Kind.POINTER_CAST):
        return [base.definition.operands[0]]
    return [value for _, value in alternatives(base)]


def origins(base: Atom, arithmetic: Collection[Atom] = (), seen: frozenset[Atom] = frozenset()) -> list[Atom]:
    """The arguments behind a pointer that was chosen in a branch, carried through a loop or cast."""
    inner = [atom for value in pointer_sources(base) if (atom := find_base(value, arithmetic)) is not None]
    if not inner:
        return [base]
    seen |= {base}
    return list(dict.fromkeys(found for atom in inner if atom not in seen for found in origins(atom, arithmetic, seen)))


def uncast_origin(base: Atom, arithmetic: Collection[Atom]) -> Atom | None:
    """The one argument behind it, if it has that argument's type."""
    found = origins(base, arithmetic)
    is_cast = any(is_defined(pointer, Kind.POINTER_CAST) for pointer in _pointers_behind(base, arithmetic))
    return None if is_cast or found[1:] else found[0]


def steps_to(base: Atom, arithmetic: Collection[Atom]) -> list[Poly]:
    """Each offset that is added on some way from an argument to this pointer."""
    values = (value for pointer in _pointers_behind(base, arithmetic) for value in pointer_sources(pointer))
    return [value - atom.poly for value in values if (atom := find_base(value, arithmetic)) is not None]


def _pointers_behind(base: Atom, arithmetic: Collection[Atom]) -> Collection[Atom]:
    def sources(pointer: Atom) -> list[Atom]:
        return [atom for value in pointer_sources(pointer) if (atom := find_base(value, arithmetic)) is not None]

    return reachable([base], sources)


def _may_point(atom: Atom, seen: frozenset[Atom]) -> bool:
    if isinstance(atom, Param):
        return not atom.const and (atom.is_pointer or (atom.dtype is None and "int" not in atom.annotation))
    if is_op(atom, Ops.ITEM):
        return not atom.const
    if isinstance(atom, Defined) and atom.definition.kind is Kind.POINTER_CAST:
        return True
    if atom in seen:
        return False
    return any(base_candidates(value, seen | {atom}) for _, value in alternatives(atom))
