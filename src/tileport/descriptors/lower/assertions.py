"""For a port with no host code: the requirements that the compiler can test, as `tl.static_assert`."""

from collections.abc import Sequence
from dataclasses import replace

from tileport.codegen.device_terms import DeviceTerms
from tileport.codegen.host_terms import python, shown
from tileport.codegen.workspace import Workspace
from tileport.ir.atoms import Atom, Guards, is_const
from tileport.ir.dtypes import IntType
from tileport.ir.intervals import Range
from tileport.ir.lowered import FIRST, Evaluate, If, Stage, Statement
from tileport.ir.operators import Ops
from tileport.ir.requirements import Need, Requirement
from tileport.ir.terms import Apply, Literal, Term, arithmetic, attribute, number, tl
from tileport.ir.trace import Point

_COMPARISONS = {
    Need.EQUALS: (Ops.EQ, "equal"),
    Need.AT_LEAST: (Ops.GE, "be at least"),
    Need.BELOW: (Ops.LT, "be below"),
}


def assert_statically(workspace: Workspace, point: Point, requirements: Sequence[Requirement]) -> list[Requirement]:
    """Returns the others, which are left to the caller."""
    static = [requirement for requirement in requirements if _is_static(requirement)]
    never_bool = [one for one in requirements if one.need is Need.NOT_BOOL]
    terms, by_guards = DeviceTerms(workspace, point), dict[Guards, list[Statement]]()
    for one in static:
        may_be_bool = not any(
            other.element == one.element and set(other.guards) <= set(one.guards) for other in never_bool
        )
        by_guards.setdefault(one.guards, []).append(Evaluate(_assertion(terms, one, may_be_bool)))
    for guards, body in by_guards.items():
        for statement in [If(terms.test(*guards), body)] if guards else body:
            workspace.insert(point, (FIRST, Stage.BOUND), statement)
    return [requirement for requirement in requirements if requirement not in static]


def _is_static(requirement: Requirement) -> bool:
    parts = [requirement.value, requirement.bound, *(guard.condition for guard in requirement.guards)]
    has_test = requirement.need in (*_COMPARISONS, Need.ALIGNED, Need.BLOCK_BYTES)
    return has_test and requirement.unless is None and all(map(is_const, parts))


def _assertion(terms: DeviceTerms, requirement: Requirement, may_be_bool: bool) -> Term:
    value, bound, element = terms.poly(requirement.value), terms.poly(requirement.bound), requirement.element
    if requirement.need in _COMPARISONS:
        operation, words = _COMPARISONS[requirement.need]
        test, rule = Apply((value, bound), operation), f"{words} {shown(requirement.bound)}"
    else:
        size: Term = number(0 if isinstance(element, Atom) else element or 0)
        if isinstance(element, Atom):
            size = attribute(terms.pointer(element), "dtype", "element_ty", "itemsize")
            size = python("max", size, number(1)) if may_be_bool else size
        in_bytes = arithmetic(Ops.MUL, value, replace(size, type=IntType.CONSTANT, range=Range(0, 8)))
        if requirement.need is Need.ALIGNED:
            remainder = Apply((in_bytes, number(16)), Ops.MOD, type=IntType.CONSTANT)
            test, rule = Apply((remainder, number(0)), Ops.EQ), "be a multiple of 16 bytes"
        else:
            test, rule = Apply((in_bytes, bound), Ops.GE), f"cover {shown(requirement.bound)} bytes"
        rule += f" of {element}" if isinstance(element, Atom) else ""
    return tl("static_assert", test, Literal(f"{shown(requirement.value)} must {rule}"))
