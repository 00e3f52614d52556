"""A load that is wholly out of range reads at its descriptor's base, which an offset may have put outside the tensor.

The base is valid if it is not before the tensor, and if some lane behind it is live in some program or pass.
"""

import functools

from tileport.analysis.integers import depends_on_memory
from tileport.analysis.operators import apply
from tileport.analysis.tiles import prover_for
from tileport.descriptors.plan.coordinates import loaded_atoms, passed_in
from tileport.descriptors.plan.model import AccessPlan, Dimension, Form, Tail
from tileport.descriptors.plan.obligations import Obligations
from tileport.descriptors.plan.pipelining import may_be_pipelined
from tileport.descriptors.plan.strides import Strides, strides_of
from tileport.ir.atoms import (
    Atom,
    Defined,
    Kind,
    Lane,
    Op,
    Param,
    alternatives,
    atoms,
    axes,
    born,
    deep_atoms,
    is_defined,
    is_op,
    lone,
)
from tileport.ir.base_pointer import uncast_origin
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly, Symbol


def skip_loads_outside(plan: AccessPlan, obligations: Obligations) -> None:
    tile, trace = plan.tile, obligations.trace
    moves_base = plan.form is Form.WINDOW and plan.dimensions[-1].origin  # to the block's first column
    if not _loads(plan) or (isinstance(tile.base, Param) and plan.base == tile.base.poly and not moves_base):
        return
    dimensions = plan.dimensions[:-1] if plan.form is Form.WINDOW else plan.dimensions
    if _is_not_before_tensor(plan, strides_of(trace, obligations.options)):
        dimensions = [dimension for dimension in dimensions if not _reaches_zero(plan, dimension)]
        # A branch around the load would stop its pipelining. A window would move the chosen base on again.
        is_pipelined = may_be_pipelined(trace, plan.access.point) and not moves_base
        if is_pipelined and uncast_origin(tile.base, trace.arithmetic):
            dimensions = [dimension for dimension in dimensions if not _choose_base(plan, dimension)]
    tests = (test for d in dimensions for test in _overlap(plan, d, d.origin, d.origin))
    plan.base_gates = [test for test in tests if test not in plan.gates]
    plan.gates += plan.base_gates


def allow_dead_rows(plan: AccessPlan, obligations: Obligations) -> bool:
    """`desc.gather` reads a masked row out of range. Says whether that can be made safe."""
    offset = plan.base - plan.tile.base.poly
    if not plan.live_rows or not _loads(plan):
        return True
    if not obligations.prover.nonnegative(offset, loaded_atoms(offset)):
        plan.tail = Tail.MASKED if plan.access.writes else plan.tail  # which loads nothing
        return plan.access.writes
    may_be_anywhere = depends_on_memory(offset) or bool(passed_in(offset))
    if may_be_anywhere or (offset and not may_be_pipelined(obligations.trace, plan.access.point)):
        live = functools.reduce(lambda a, b: Op(Ops.BIT_AND, (a, b)).poly, plan.live_rows)
        axis = min(axes(plan.rows))
        plan.gates.append(apply(Ops.LT, ZERO, Op(Ops.END_OF_LIVE, (live, Lane(axis, plan.tile.size(axis)).poly)).poly))
    return True


def _loads(plan: AccessPlan) -> bool:
    return not plan.access.writes or plan.tail is Tail.BLEND  # blending loads the old bytes


def _overlap(plan: AccessPlan, dimension: Dimension, lowest: Poly, highest: Poly) -> list[Poly]:
    """That some block between two origins is not wholly out of range, where that needs a test."""
    sides = [(lowest, dimension.extent)] if dimension.clips and dimension.extent is not None and lowest else []
    if dimension.axis is not None and plan.tile.mask.limits(dimension.axis, upper=False):
        sides.append((ZERO, highest + dimension.block))
    prover = prover_for(plan.tile.variant)
    return [apply(Ops.LT, small, large) for small, large in sides if not prover.is_sure(large - small - 1)]


def _choose_base(plan: AccessPlan, dimension: Dimension) -> bool:
    """Decide before the loop whether any of its passes is in range, if every pass runs the load."""
    loop, prover = plan.access.point.loops()[0], prover_for(plan.tile.variant)
    assert loop.parent is not None
    since = loop.parent.clock
    lowest, highest = (prover.extreme(dimension.origin, highest, since) for highest in (False, True))
    conditions = [*plan.tile.mask.gates, *(guard.condition for guard in plan.tile.variant.guards)]
    if lowest is None or highest is None or (lowest != highest and max(map(born, [ZERO, *conditions])) >= since):
        return False
    if not _overlap(plan, dimension, dimension.origin, dimension.origin):
        return True
    if not _meets_its_range(plan, dimension, lowest, since):
        return False
    tests = _overlap(plan, dimension, lowest, highest)
    is_known = max(map(born, [ZERO, *tests])) < since
    plan.base_valid_if += tests if is_known else []
    return is_known


def _meets_its_range(plan: AccessPlan, dimension: Dimension, lowest: Poly, since: int) -> bool:
    """Whether bounds on the origin that overlap the range mean a live pass. Long steps may stop short, or jump it."""
    origin = dimension.origin
    counters = [atom for atom in atoms(origin) if is_defined(atom, Kind.ITERATION) and atom.born >= since]
    starts: dict[Symbol, Poly] = {counter: counter.definition.operands[0] for counter in counters}
    first = origin
    for _ in counters:  # an inner loop may start at an outer one's counter
        first = first.substitute(starts.get)
    has_floor = dimension.axis is not None and plan.tile.mask.limits(dimension.axis, upper=False)
    is_dense = all(
        counter.definition.operands[2].constant in (1, -1)
        and origin.divmod(counter.poly)[0] in (dimension.block, -dimension.block, ONE, -ONE)
        for counter in counters
    )
    return is_dense or (first == lowest and not (has_floor and not prover_for(plan.tile.variant).is_sure(first)))


def _is_not_before_tensor(plan: AccessPlan, strides: Strides) -> bool:
    offset, prover = plan.base - plan.tile.base.poly, prover_for(plan.tile.variant)
    if not prover.nonnegative(offset, loaded_atoms(offset)):
        return False
    # That proof took arguments for sizes, but one that is added on its own may be a shift of either sign.
    layout = {atom for part in plan.layout if len(part.terms.keys() - {()}) == 1 for atom in atoms(part)}
    alone = [atom for term in offset.summands() if (atom := lone(term, Param)) is not None]
    arguments = [atom for atom in atoms(passed_in(offset)) if not atom.const]
    shifts = [atom for atom in (*alone, *arguments) if atom not in layout and not prover.is_sure(atom.poly)]
    has_lower_bound = any(not bound.is_upper for bound in plan.tile.mask.bounds)
    if all(map(strides.is_size_or_stride, shifts)) and not (has_lower_bound and any(not atom.const for atom in alone)):
        return True
    return all(_reaches_zero(plan, dimension) for dimension in plan.dimensions)  # the original reads at this very base


def _reaches_zero(plan: AccessPlan, dimension: Dimension) -> bool:
    """Whether some program or pass does the same access, but at the start of this dimension."""
    tile = plan.tile
    if plan.form is Form.ROWS and dimension.axis is None:
        return False
    conditions = [*tile.mask.gates, *tile.mask.residual, *(guard.condition for guard in tile.variant.guards)]
    counters = (loop.iteration for loop in plan.access.point.loops() if isinstance(loop.iteration, Defined))
    conditions += [bound for counter in counters for bound in counter.definition.operands]  # a loop may have no pass
    others = [d.origin for d in plan.dimensions if d is not dimension and d.clips]
    fixed = [plan.base, *conditions, *others, *(d.extent or ZERO for d in plan.dimensions if d.clips)]
    mentioned = _dependencies(fixed)
    terms = dimension.origin.summands()
    return all(any(_starts_at_zero(atom.poly) and atom not in mentioned for atom in atoms(term)) for term in terms)


def _dependencies(polys: list[Poly]) -> set[Atom]:
    """All that their values may depend on, through loads and branches too."""
    found: set[Atom] = set()
    for poly in polys:
        for atom in (atom for atom in deep_atoms(poly) if atom not in found):
            found.add(atom)
            polys += [part for guards, value in alternatives(atom) for part in (value, *(g.condition for g in guards))]
            polys += atom.definition.operands if isinstance(atom, Defined) else ()
    return found


def _starts_at_zero(index: Poly) -> bool:
    atom = index.symbol
    return is_op(atom, Ops.PROGRAM_ID) or (is_defined(atom, Kind.ITERATION) and not atom.definition.operands[0])
