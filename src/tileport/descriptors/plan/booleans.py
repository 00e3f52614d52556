"""Descriptors reject bool tensors, so those that may be bool are found and addressed as bytes."""

import functools
import re
from collections.abc import Callable

from tileport.analysis.host.launches import launches_of
from tileport.analysis.integers import is_condition
from tileport.analysis.masks import conjuncts
from tileport.descriptors.plan.model import KernelPlan
from tileport.descriptors.plan.obligations import Obligations
from tileport.ir.atoms import Defined, Definition, Kind, Param, is_defined, is_op, lone
from tileport.ir.dtypes import INT1
from tileport.ir.operators import BITWISE, Ops
from tileport.ir.poly import ONE, Poly, Symbol
from tileport.ir.requirements import Need, Requirement
from tileport.ir.trace import Access, Evaluated, Trace
from tileport.ir.values import Num, is_zero_fill, leaves, with_inputs

_CONDITION_NAME = re.compile(r"(^|_)(masks?|flags?|valid|cond|condition|bools?)(_|$)|^(is|has)_")


def note_booleans(plan: KernelPlan) -> None:
    """Those that a kernel treats as conditions or only moves. Numbers are required not to be bool, where it matters."""
    conditions = [leaf.poly for access in plan.trace.accesses for leaf in leaves(access.arguments.get("mask"))]
    conditions += [atom.operands[0] for found in plan.trace.expressions if is_op(atom := _symbol(found), Ops.WHERE)]
    tested = {
        atom.definition for condition in conditions for part in conjuncts(condition) for atom in _tested_atoms(part)
    }
    accesses = [access for access in plan.accesses if not access.access.operation.startswith("atomic")]
    has_floats = functools.cache(lambda: _computes_floats(plan))
    launches, moved = launches_of(plan.trace.kernel.function), _only_moved(plan.trace)
    tensors = set()
    for access in accesses:
        stored = leaves(access.access.arguments.get("value"))
        result = access.access.result.poly.symbol if access.access.result else None
        dtypes = {launch.facts.dtype_of(access.tile.base.poly) for launch in launches} or {None}
        is_hinted = access.access in moved or _CONDITION_NAME.search(access.tile.base.lower())
        if (
            any(is_condition(leaf.poly) for leaf in stored)
            or (isinstance(result, Defined) and result.definition in tested)
            or "bool" in dtypes
            or (None in dtypes and is_hinted)
            or (access.tile.is_block_pointer and not has_floats())
        ):
            tensors.add(access.tile.base)
    for access in accesses:
        access.may_be_bool = access.tile.base in tensors and not plan.options.switched
        if access.is_never_bool:
            access.requirements += Obligations(plan.trace, access.tile, plan.options).of_elements(
                Requirement(Need.NOT_BOOL)
            )


def _only_moved(trace: Trace) -> set[Access]:
    """The stores of values that meet no arithmetic, and the loads of those, where no number is made of them either."""
    loads = {access.result: access for access in trace.accesses if access.result is not None and not access.writes}
    moved: set[Access] = set()
    numbers = [leaf for access in trace.accesses for leaf in leaves(access.arguments["pointer"])]
    for store in (access for access in trace.accesses if access.writes):
        values = leaves(store.arguments.get("value"))
        sources, is_plain = _sources(values, loads, _passes_bools_on)
        fills = (leaf for load in sources for leaf in leaves(load.arguments.get("other")))
        is_plain = is_plain and all(is_zero_fill(fill) or fill.poly == ONE for fill in fills)
        moved |= {store, *sources} if is_plain and store.operation == "store" else set()
        numbers += [] if is_plain else values
    return moved - _sources(numbers, loads, lambda _: True)[0]


def _sources(values: list[Num], loads: dict[Num, Access], passes: Callable[[Num], bool]) -> tuple[set[Access], bool]:
    """The loads that the values come from, and whether all that lies between passes the test."""
    found, seen = list(values), set(values)
    for value in found:
        if value not in loads and not passes(value):
            return set(), False
        inputs = value.inputs[1:] if is_op(value.poly.symbol, Ops.WHERE) else value.inputs
        fresh = [operand for operand in inputs if operand not in seen and value not in loads]
        seen.update(fresh)
        found += fresh
    return {loads[value] for value in found if value in loads}, True


def _passes_bools_on(value: Num) -> bool:
    atom = value.poly.symbol
    if value.is_float or not value.inputs:
        return not value.is_float and (isinstance(atom, Param) or value.poly.constant in (0, 1))
    is_same = (
        len(value.inputs) == 1 and _definition(value) is not None and _definition(value) is _definition(value.inputs[0])
    )
    is_choice = is_op(atom, Ops.WHERE, Ops.SELECT) or is_defined(atom, Kind.JOIN, Kind.CONVERSION)
    return is_same or is_choice or is_op(atom, *BITWISE, Ops.INVERT, Ops.NOT, Ops.EQ, Ops.NE)


def _definition(value: Num) -> Definition | None:
    """The same for every view of a tensor."""
    return atom.definition if (atom := lone(value.poly, Defined)) is not None else None


def _computes_floats(plan: KernelPlan) -> bool:
    values = with_inputs(leaf for access in plan.trace.accesses for leaf in leaves(access.arguments.get("value")))
    return bool(plan.trace.dots) or any(value.is_float and not value.const for value in values)


def _tested_atoms(condition: Poly) -> list[Defined]:
    atom = condition.symbol
    if is_op(atom, Ops.NOT, Ops.INVERT, Ops.BIT_OR, Ops.OR):
        return [inner for operand in atom.operands for inner in _tested_atoms(operand)]
    if is_op(atom, Ops.NE, Ops.EQ) and not atom.operands[1] and atom.axes:
        return _tested_atoms(atom.operands[0])
    if is_defined(atom, Kind.CAST) and atom.definition.dtype == INT1:
        return _tested_atoms(atom.definition.operands[0])
    return [atom] if isinstance(atom, Defined) else []


def _symbol(found: Evaluated) -> Symbol | None:
    return found.value.poly.symbol if isinstance(found.value, Num) else None
