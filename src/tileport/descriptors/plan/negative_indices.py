"""Indices from memory, which may pick rows before a view's first. A descriptor would clip those.

So the descriptor starts earlier: at the lowest live row, or as far back as the tensor's storage goes.
"""

import functools
from dataclasses import replace

from tileport.analysis.operators import apply
from tileport.backends.tma import MAX_RANK
from tileport.descriptors.plan.coordinates import indices_by_stride, loaded_atoms
from tileport.descriptors.plan.model import AccessPlan, Dimension, Form
from tileport.descriptors.plan.obligations import Obligations
from tileport.descriptors.plan.strides import is_argument
from tileport.ir.atoms import Op, Param, atoms, axes, born, born_since, is_op, packed
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly


def is_negative_only_by_data(index: Poly, obligations: Obligations) -> bool:
    return bool(loaded := loaded_atoms(index)) and obligations.prover.nonnegative(index, loaded)


def steps_before(plan: AccessPlan, stride: Poly, offset: Poly = ZERO) -> Poly:
    """How many whole steps the storage holds before an offset into the tensor. No valid index is further below zero."""
    tensor = plan.tile.base.poly
    if not offset:
        return Op(Ops.STEPS_BEFORE, (tensor, stride)).poly
    before, step = offset + Op(Ops.STEPS_BEFORE, (tensor, ONE)).poly, apply(Ops.MAX, stride, ONE)
    if _may_shift_back(offset):
        before = Op(Ops.WHERE, (apply(Ops.LT, before, ZERO), before - step + 1, before)).poly  # to round down
    return Op(Ops.DIV, (before, step)).poly


def may_leave_its_row(plan: AccessPlan) -> bool:
    """Whether an argument, and no mask, says how far a coordinate goes. That may make up for a negative row."""
    unmasked = (dimension for dimension in plan.dimensions if dimension.axis is not None and not dimension.clips)
    others = (one for one in unmasked if not any(is_op(atom, Ops.STEPS_BEFORE) for atom in atoms(one.origin)))
    return any(is_argument(atom) for one in others for atom in {*atoms(one.origin)} - {*atoms(one.block)})


def _may_shift_back(offset: Poly) -> bool:
    return any(is_argument(term.symbol) or min(term.terms.values()) < 0 for term in offset.summands())


def admit_negative_indices(access: AccessPlan, obligations: Obligations) -> AccessPlan:
    """For a descriptor that is built on the device. One that a loop would build in each pass is worth a parameter."""
    plan = replace(access, dimensions=[*access.dimensions])
    loops = [loop.parent.clock for loop in access.access.point.loops() if loop.parent]
    fixed = max(map(born, [plan.tile.base.poly, *plan.layout]))
    since = (
        min((clock for clock in loops if fixed < clock), default=None) if isinstance(plan.tile.base, Param) else None
    )
    if plan.rows_may_be_negative:
        _shift_rows(plan, since is not None and born(plan.base) < loops[0] and not may_leave_its_row(plan))
    elif since is not None and (plan.form is Form.TILE or (plan.form is Form.COLUMN and not plan.access.writes)):
        _split_off_index(plan, plan.base.having(born_since(since)), obligations)
    plan.requirements = (
        [*access.requirements, *obligations.requirements] if plan.base != access.base else access.requirements
    )
    return plan


def _shift_rows(plan: AccessPlan, is_hoisted: bool) -> None:
    stride = plan.dimensions[0].stride
    if is_hoisted:
        shift = steps_before(plan, stride, plan.base - plan.tile.base.poly)
    else:
        live = functools.reduce(lambda a, b: Op(Ops.BIT_AND, (a, b)).poly, plan.live_rows or [ONE])
        rows = Op(Ops.WHERE, (live, plan.rows, ZERO)).poly if plan.live_rows else plan.rows
        shift = -Op(Ops.LOWEST, (packed(rows, axes(rows)),)).poly
    plan.rows, plan.base = plan.rows + shift, plan.base - shift * stride


def _split_off_index(plan: AccessPlan, moving: Poly, obligations: Obligations) -> None:
    indices = indices_by_stride(moving)
    if len(indices) != 1 or len(plan.dimensions) + (plan.form is Form.COLUMN) >= MAX_RANK:
        return
    ((stride, index),) = indices.items()
    if stride.constant is not None or not is_negative_only_by_data(index, obligations):
        return
    offset = plan.base - moving - plan.tile.base.poly
    if may_leave_its_row(plan) or (_may_shift_back(offset) and any(one.origin for one in plan.dimensions[:-1])):
        return  # it may be another coordinate that brings the row back into the storage
    if obligations.is_aligned(stride, plan.requirements) and obligations.prover.nonnegative(stride):
        shift = steps_before(plan, stride, offset)
        plan.dimensions.insert(0, Dimension(ONE, stride, index + shift))
        plan.base -= moving + shift * stride
