"""Descriptors reject bool tensors, so those that may be bool are found and addressed as bytes."""

from tileport.analysis.integers import is_condition
from tileport.analysis.masks import conjuncts
from tileport.descriptors.plan.model import KernelPlan
from tileport.ir.atoms import Defined, Kind, is_defined, is_op
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly, Symbol
from tileport.ir.trace import Evaluated
from tileport.ir.values import Num, leaves


def note_booleans(plan: KernelPlan) -> None:
    """Those that a kernel treats as conditions."""
    conditions = [leaf.poly for access in plan.trace.accesses for leaf in leaves(access.arguments.get("mask"))]
    conditions += [atom.operands[0] for found in plan.trace.expressions if is_op(atom := _symbol(found), Ops.WHERE)]
    tested = {
        atom.definition for condition in conditions for part in conjuncts(condition) for atom in _tested_atoms(part)
    }
    for access in plan.accesses:
        stored = leaves(access.access.arguments.get("value"))
        result = access.access.result.poly.symbol if access.access.result else None
        access.may_be_bool = (
            any(is_condition(leaf.poly) for leaf in stored)
            or (isinstance(result, Defined) and result.definition in tested)
            or "mask" in access.tile.base.lower().split("_")
        ) and not access.access.operation.startswith("atomic")


def _tested_atoms(condition: Poly) -> list[Defined]:
    atom = condition.symbol
    if is_op(atom, Ops.NOT, Ops.INVERT, Ops.BIT_OR, Ops.OR):
        return [inner for operand in atom.operands for inner in _tested_atoms(operand)]
    if is_defined(atom, Kind.CAST) and atom.definition.dtype == "int1":
        return _tested_atoms(atom.definition.operands[0])
    return [atom] if isinstance(atom, Defined) else []


def _symbol(found: Evaluated) -> Symbol | None:
    return found.value.poly.symbol if isinstance(found.value, Num) else None
