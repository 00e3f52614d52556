"""A load that is wholly out of range reads at its descriptor's base, which a shift may have put outside the tensor."""

import functools

from tileport.analysis.integers import depends_on_memory
from tileport.analysis.operators import apply
from tileport.analysis.tiles import prover_for
from tileport.descriptors.plan.coordinates import loaded_atoms
from tileport.descriptors.plan.model import AccessPlan, Form, Tail
from tileport.descriptors.plan.obligations import Obligations
from tileport.descriptors.plan.strides import Strides, strides_of
from tileport.ir.atoms import Kind, Lane, Op, Param, atoms, axes, deep_atoms, is_const, is_defined, is_op, lone, on_host
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly


def skip_loads_outside(plan: AccessPlan, obligations: Obligations) -> None:
    if not _loads(plan) or _has_valid_base(plan, strides_of(obligations.trace)):
        return
    for dimension in plan.dimensions[:-1] if plan.form is Form.WINDOW else plan.dimensions:
        if dimension.clips and dimension.extent is not None:
            plan.gates.append(apply(Ops.LT, dimension.origin, dimension.extent))
        if dimension.axis is not None and plan.tile.mask.limits(dimension.axis, upper=False):
            plan.gates.append(apply(Ops.LT, ZERO, dimension.origin + dimension.block))


def allow_dead_rows(plan: AccessPlan, obligations: Obligations) -> bool:
    """`desc.gather` reads a masked row out of range. Says whether that can be made safe."""
    offset = plan.base - plan.tile.base.poly
    if not plan.live_rows or not _loads(plan):
        return True
    if not obligations.prover.nonnegative(offset, loaded_atoms(offset)):
        plan.tail = Tail.MASKED if plan.access.writes else plan.tail  # which loads nothing
        return plan.access.writes
    is_shifted = any(on_host(term) and not is_const(term) for term in offset.summands())
    if depends_on_memory(offset) or is_shifted:  # either may put the base anywhere, and then no row is live
        live = functools.reduce(lambda a, b: Op(Ops.BIT_AND, (a, b)).poly, plan.live_rows)
        axis = min(axes(plan.rows))
        plan.gates.append(apply(Ops.LT, ZERO, Op(Ops.END_OF_LIVE, (live, Lane(axis, plan.tile.size(axis)).poly)).poly))
    return True


def _loads(plan: AccessPlan) -> bool:
    return not plan.access.writes or plan.tail is Tail.BLEND  # blending loads the old bytes


def _has_valid_base(plan: AccessPlan, strides: Strides) -> bool:
    offset = plan.base - plan.tile.base.poly
    if not prover_for(plan.tile.variant).nonnegative(offset, loaded_atoms(offset)):
        return False
    bounded = {atom for dimension in plan.dimensions if dimension.clips for atom in atoms(dimension.origin)}
    if any(atom in bounded and not atom.on_host for atom in atoms(offset)):
        return False  # an index past its bound moves the base too, perhaps past the tensor
    # That proof took arguments for sizes, but one that is added on its own may be a shift of either sign.
    layout = {atom for d in plan.dimensions for part in (d.extent or ZERO, d.stride, d.block) for atom in atoms(part)}
    constants = (atom for term in offset.summands() if (atom := lone(term, Param)) is not None and atom.const)
    if any(atom not in layout and not strides.is_size_or_stride(atom) for atom in constants) and not _is_touched(plan):
        return False
    passed_in = [term for term in offset.summands() if on_host(term) and not is_const(term)]
    if any(not bound.is_upper for bound in plan.tile.mask.bounds):
        return not passed_in
    factors = (atom for term in passed_in for atom in atoms(term) if not atom.const)
    return all(map(strides.is_size_or_stride, factors)) or _is_touched(plan)


def _is_touched(plan: AccessPlan) -> bool:
    """Whether the original reads at this very base in its first program or pass, so that it must be valid."""
    tile = plan.tile
    if plan.form is Form.ROWS or tile.mask.residual:
        return False
    conditions = [*tile.mask.gates, *(guard.condition for guard in tile.variant.guards)]
    fixed = [plan.base, *conditions, *(dimension.extent or ZERO for dimension in plan.dimensions if dimension.clips)]
    mentioned = {atom for part in fixed for atom in deep_atoms(part)}
    terms = (term for dimension in plan.dimensions for term in dimension.origin.summands())
    return all(any(_starts_at_zero(atom.poly) and atom not in mentioned for atom in atoms(term)) for term in terms)


def _starts_at_zero(index: Poly) -> bool:
    atom = index.symbol
    return is_op(atom, Ops.PROGRAM_ID) or (is_defined(atom, Kind.ITERATION) and not atom.definition.operands[0])
