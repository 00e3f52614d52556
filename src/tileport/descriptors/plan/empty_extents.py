"""An access through an empty extent crashes the card: early returns, gates and requirements that prevent it."""

from tileport.analysis.masks import read_mask
from tileport.analysis.operators import apply
from tileport.analysis.ranges import ranges_of
from tileport.analysis.signs import Prover, as_inequality
from tileport.analysis.tiles import prover_for
from tileport.descriptors.plan.mixtures import is_idle_unless
from tileport.descriptors.plan.model import AccessPlan, Dimension, Form, KernelPlan
from tileport.descriptors.plan.obligations import sign_requirements
from tileport.descriptors.plan.pipelining import may_be_pipelined
from tileport.ir.atoms import Atom, Defined, Guard, Kind, atoms, born, deep_atoms, is_const, is_defined, is_op, on_host
from tileport.ir.operators import LIVE_RANGE, Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.requirements import Need, Requirement
from tileport.ir.values import Num


def avoid_empty_extents(plan: KernelPlan) -> None:
    """Best is one early return, if the kernel then writes nothing. Otherwise the access gets a gate."""
    doubtful: list[tuple[AccessPlan, Dimension, Poly]] = []
    sections = _ends_of_sections(plan)
    for access in plan.accesses:
        prover = prover_for(access.tile.variant)
        for dimension in access.dimensions[:-1] if access.form is Form.WINDOW else access.dimensions:
            extent = dimension.extent
            if dimension.clips and extent is not None and not prover.nonnegative(extent - 1):
                may_be_zero = any(is_op(atom, Ops.MIN) or atom in sections for atom in atoms(extent))
                if on_host(extent) and (plan.options.switched or (is_const(extent) and not may_be_zero)):
                    _require_positive(access, extent)
                else:
                    doubtful.append((access, dimension, apply(Ops.LT, ZERO, extent)))
        access.requirements += sign_requirements(prover)
    writes = [access for access in plan.accesses if access.access.writes]
    has_other_effects = any(name not in ("debug_barrier",) for name, _ in plan.trace.effects)
    other_writes = [access for access in plan.with_pointers if access.writes]
    if (writes or other_writes) and not has_other_effects and not plan.refusals:
        candidates = [gate for _, _, gate in doubtful] + [
            gate for access in plan.accesses for gate in _range_gates(access)
        ]
        candidates = [gate for gate in candidates if all(is_idle_unless(one, gate) for one in other_writes)]
        plan.exits = [gate for gate in dict.fromkeys(candidates) if _can_exit_on(plan, gate, writes)]
    # The width of the rows that are written; failing that, the one width that is read.
    widths = {
        access.dimensions[-1].extent for access in plan.accesses if access.dimensions and access.dimensions[-1].clips
    }
    written = {write.dimensions[-1].extent for write in writes if write.dimensions}
    row_widths = widths if len(widths) == 1 else widths & written
    gated = []
    for access, dimension, gate in doubtful:
        assert dimension.extent is not None
        if gate in plan.exits:
            continue
        # A gate for rows of no width would only clutter every access. One around a load would stop its pipelining.
        is_row_width = dimension is access.dimensions[-1] and dimension.extent in row_widths
        is_row_width = is_row_width and ranges_of(plan.trace).is_sized(dimension.extent)  # a mere limit may well be 0
        is_pipelined = not access.access.writes and may_be_pipelined(plan.trace, access.access.point)
        if (is_row_width or is_pipelined) and on_host(dimension.extent):
            _require_positive(access, dimension.extent)
        else:
            gated.append((access, dimension, gate))
    positive = {(r.value, r.guards) for a in plan.accesses for r in a.requirements if _is_positive(r)}
    for access, dimension, gate in gated:  # unless another access has made it a requirement
        guards = set(access.tile.variant.guards)
        if not any(value == dimension.extent and guards.issuperset(where) for value, where in positive):
            dimension.may_be_empty = True
            access.gates.append(gate)
            access.base_gates = [other for other in access.base_gates if other != gate]
    for access in plan.accesses:
        access.gates = [gate for gate in dict.fromkeys(access.gates) if gate not in plan.exits and gate != ONE]
        access.base_valid_if = [condition for condition in access.base_valid_if if condition not in plan.exits]
        _drop_settled_gates(plan, access)


def _drop_settled_gates(plan: KernelPlan, access: AccessPlan) -> None:
    """After `if i < 0: return`, block `i` cannot lie before the start."""
    top, clock = plan.trace.kernel.body.points, access.access.clock
    passed = [Guard(gate, True) for gate in plan.exits if top[exit_position(plan, gate) or 0].clock < clock]
    slacks = {gate: as_inequality(Guard(gate, True)) for gate in _range_gates(access) if passed}
    blocks = [size for other in plan.accesses if _is_always_compiled(other) for size in other.tile.shape]
    prover = Prover(tuple(passed if slacks else ()), sizes=[*access.tile.shape, *blocks])
    settled = {gate for gate, slack in slacks.items() if slack is not None and prover.is_sure(slack)}
    access.gates = [gate for gate in access.gates if gate not in settled]
    access.base_valid_if = [gate for gate in access.base_valid_if if gate not in settled]


def _ends_of_sections(plan: KernelPlan) -> set[Atom]:
    """The constexprs in `(FIRST <= columns) & (columns < SECOND)`. Such a section may well be empty."""
    conditions = (mask.poly for access in plan.accesses if isinstance(mask := access.tile.variant.mask, Num))
    masks = [read_mask(condition) for condition in dict.fromkeys(conditions)]
    starts = [(mask, bound) for mask in masks for bound in mask.bounds if not bound.is_upper and is_const(bound.limit)]
    ends = (end for mask, start in starts for end in (start.limit, *mask.limits(start.lane.axis, upper=True)))
    return {atom for end in ends for atom in atoms(end)}


def _require_positive(access: AccessPlan, extent: Poly) -> None:
    access.requirements.append(Requirement(Need.AT_LEAST, value=extent, bound=ONE).under(access.tile.variant.guards))


def _is_positive(requirement: Requirement) -> bool:
    return requirement.need is Need.AT_LEAST and requirement.bound == ONE


def _range_gates(access: AccessPlan) -> list[Poly]:
    return [gate for gate in (*access.gates, *access.base_valid_if) if gate not in access.tile.mask.gates]


def exit_position(plan: KernelPlan, gate: Poly) -> int | None:
    """The first statement of the kernel before which the gate is known."""
    clock = born(gate)
    for atom in _definitions(gate):
        if any(point.block.condition is not None or point.block.is_loop for point in atom.definition.point.ancestors()):
            return None
    return next((point.index for point in plan.trace.kernel.body.points if point.clock > clock), None)


def _definitions(poly: Poly) -> list[Defined]:
    return [atom for atom in deep_atoms(poly) if isinstance(atom, Defined)]


def _can_exit_on(plan: KernelPlan, gate: Poly, writes: list[AccessPlan]) -> bool:
    position = exit_position(plan, gate)
    if position is None or any(
        is_defined(atom, Kind.ITERATION) or atom.definition.label for atom in _definitions(gate)
    ):
        return False
    if any(is_op(atom, *LIVE_RANGE) for atom in deep_atoms(gate)):
        return False
    known_from = plan.trace.kernel.body.points[position].clock
    needs = [access for access in plan.accesses if gate in _conditions(access)]
    # The gate must be computable on every path, and be known before any access that depends on it.
    return (
        all(gate in _conditions(write) for write in writes)
        and all(access.access.clock > known_from for access in needs)
        and any(map(_is_always_compiled, needs))
    )


def _is_always_compiled(access: AccessPlan) -> bool:
    """In this form or in its twin."""
    return not any(is_const(guard.condition) for guard in access.tile.variant.guards if guard not in access.chosen_if)


def _conditions(access: AccessPlan) -> list[Poly]:
    """Without any one of these, the access touches nothing."""
    clipped = [(d.origin, d.extent) for d in access.dimensions if d.clips and d.extent is not None]
    return [*access.gates, *(apply(Ops.LT, start, extent) for origin, extent in clipped for start in (ZERO, origin))]
