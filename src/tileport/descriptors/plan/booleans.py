"""Descriptors reject bool tensors, so those that may be bool are found and addressed as bytes."""

import functools

from tileport.analysis.integers import is_condition
from tileport.analysis.masks import conjuncts
from tileport.descriptors.plan.model import KernelPlan
from tileport.descriptors.plan.obligations import Obligations
from tileport.ir.atoms import Defined, Kind, is_defined, is_op
from tileport.ir.dtypes import INT1
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly, Symbol
from tileport.ir.requirements import Need, Requirement
from tileport.ir.trace import Evaluated
from tileport.ir.values import Num, leaves, with_inputs


def note_booleans(plan: KernelPlan) -> None:
    """Those that a kernel treats as conditions. The others are required not to be bool, where that would matter."""
    conditions = [leaf.poly for access in plan.trace.accesses for leaf in leaves(access.arguments.get("mask"))]
    conditions += [atom.operands[0] for found in plan.trace.expressions if is_op(atom := _symbol(found), Ops.WHERE)]
    tested = {
        atom.definition for condition in conditions for part in conjuncts(condition) for atom in _tested_atoms(part)
    }
    accesses = [access for access in plan.accesses if not access.access.operation.startswith("atomic")]
    has_floats = functools.cache(lambda: _computes_floats(plan))
    tensors = set()
    for access in accesses:
        stored = leaves(access.access.arguments.get("value"))
        result = access.access.result.poly.symbol if access.access.result else None
        if (
            any(is_condition(leaf.poly) for leaf in stored)
            or (isinstance(result, Defined) and result.definition in tested)
            or "mask" in access.tile.base.lower().split("_")
            or (access.tile.is_block_pointer and not has_floats())
        ):
            tensors.add(access.tile.base)
    for access in accesses:
        access.may_be_bool = access.tile.base in tensors
        if access.is_never_bool:
            access.requirements += Obligations(plan.trace, access.tile, plan.options).of_elements(
                Requirement(Need.NOT_BOOL)
            )


def _computes_floats(plan: KernelPlan) -> bool:
    values = with_inputs(leaf for access in plan.trace.accesses for leaf in leaves(access.arguments.get("value")))
    return bool(plan.trace.dots) or any(value.is_float and not value.const for value in values)


def _tested_atoms(condition: Poly) -> list[Defined]:
    atom = condition.symbol
    if is_op(atom, Ops.NOT, Ops.INVERT, Ops.BIT_OR, Ops.OR):
        return [inner for operand in atom.operands for inner in _tested_atoms(operand)]
    if is_defined(atom, Kind.CAST) and atom.definition.dtype == INT1:
        return _tested_atoms(atom.definition.operands[0])
    return [atom] if isinstance(atom, Defined) else []


def _symbol(found: Evaluated) -> Symbol | None:
    return found.value.poly.symbol if isinstance(found.value, Num) else None
