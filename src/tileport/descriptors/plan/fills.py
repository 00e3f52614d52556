"""What a descriptor's zero fill makes needless: a `tl.where` that repeats it, and another fill that nothing sees."""

import ast

from tileport.analysis.masks import conjuncts, read_mask
from tileport.analysis.wraparound import data_flow, is_unobserved
from tileport.descriptors.plan.model import AccessPlan, KernelPlan, RedundantWhere
from tileport.ir.atoms import Kind, Op, is_defined
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.trace import Evaluated
from tileport.ir.values import BlockPtr, Flow, Num, is_zero_fill, literal


def drop_needless_fills(plan: KernelPlan) -> None:
    loads: dict[Num | None, list[AccessPlan]] = {}
    for access in (access for access in plan.accesses if not access.access.writes):
        access.drops_fill = _is_fill_unseen(plan, access)
        loads.setdefault(access.access.result, []).append(access)
    zeros = _Zeros({value: variants[0] for value, variants in loads.items() if len(variants) == 1})
    plan.redundant_wheres = [where for found in plan.trace.expressions if (where := _redundant(plan, zeros, found))]


def _is_fill_unseen(plan: KernelPlan, load: AccessPlan) -> bool:
    """Whether the lanes that it fills reach only lanes that every store masks off."""
    fill, condition = load.access.arguments.get("other"), load.tile.variant.mask
    if is_zero_fill(fill) or load.keeps_mask or not isinstance(condition, Num):
        return False
    mask = read_mask(condition.poly)
    is_plain = isinstance(fill, Num) and fill.const and not mask.gates and not mask.residual
    return is_plain and all(bound.is_upper and is_unobserved(plan.trace, load.access, bound) for bound in mask.bounds)


class _Zeros:
    """Which values are +0 in every lane where a condition fails."""

    def __init__(self, loads: dict[Num | None, AccessPlan]) -> None:
        self.loads = loads

    def is_zero_unless(self, value: Num, condition: Poly) -> bool:
        """Both factors of a product must be: zero times another number may be -0.0 or NaN."""
        values = [value]
        for one in values:
            if _is_conversion(one) or _is_product(one):
                values += [operand for operand in dict.fromkeys(one.inputs) if operand not in values]
            elif one not in self.loads or not _pads_with_zero(self.loads[one], condition):
                return False
        return True


def _redundant(plan: KernelPlan, zeros: _Zeros, found: Evaluated) -> RedundantWhere | None:
    """`tl.where(mask, x, 0)`, where `x` is zero there already."""
    result = found.value
    if not isinstance(found.node, ast.Call) or len(found.node.args) != 3 or not isinstance(result, Num):
        return None
    condition, value, fill = result.inputs if len(result.inputs) == 3 else (result,) * 3
    if not is_zero_fill(fill) or not fill.const or value.shape is None or value.shape != result.shape:
        return None
    if not zeros.is_zero_unless(value, condition.poly):
        return None
    inner = value
    while _is_conversion(inner):
        inner = inner.inputs[0]
    # Beside an addition, a product may be fused into it. Only the rounding of a reduction is the compiler's to choose.
    users = data_flow(plan.trace).get(result, [])
    if _is_product(inner) and not all(is_defined(user.poly.symbol, Kind.REDUCTION) for user in users):
        return None
    if value.is_float:
        return RedundantWhere(found)
    if isinstance(literal(fill), float):  # which makes floats of integers
        return RedundantWhere(found, makes_floats=True) if _is_product(value) else None
    loads = [zeros.loads.get(operand) for operand in (value.inputs if _is_product(value) else [value])]
    is_never_bool = any(load and (load.is_never_bool or load.tile.is_block_pointer) for load in loads)
    return RedundantWhere(found) if is_never_bool else None  # beside a 0, a bool becomes an int32


def _pads_with_zero(load: AccessPlan, condition: Poly) -> bool:
    variant = load.tile.variant
    if isinstance(variant.mask, Num):
        is_covered = set(conjuncts(condition)) <= set(conjuncts(variant.mask.poly))
        return is_covered and is_zero_fill(load.access.arguments.get("other"))
    if not isinstance(pointer := variant.pointer, BlockPtr) or load.tile.pads_with_nan:
        return False
    mask, last = read_mask(condition), len(pointer.block) - 1
    checked = {
        (last - position, size, pointer.shape[position] - pointer.offsets[position])
        for position, size in enumerate(pointer.block)
        if position in load.access.checked_axes
    }
    is_covered = all(one.is_upper and (one.lane.axis, one.lane.size, one.limit) in checked for one in mask.bounds)
    return is_covered and not mask.gates and not mask.residual


def _is_conversion(value: Num) -> bool:
    return is_defined(value.poly.symbol, Kind.CONVERSION) and value.flow is Flow.LANEWISE and len(value.inputs) == 1


def _is_product(value: Num) -> bool:
    if len(value.inputs) != 2 or value.flow is not Flow.LANEWISE:
        return False
    if is_defined(atom := value.poly.symbol, Kind.OTHER):
        return isinstance(node := atom.definition.node, ast.BinOp) and isinstance(node.op, ast.Mult)
    a, b = (operand.poly for operand in value.inputs)
    return value.poly in (a * b, Op(Ops.MUL, (a, b)).poly)
