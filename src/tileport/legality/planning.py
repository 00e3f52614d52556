"""The plan for a whole kernel: each access on its own, then what depends on all of them."""

import ast
import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace

from tileport.algebra.poly import ONE, ZERO, Poly, Symbol
from tileport.analysis.atoms import (
    LIVE_RANGE,
    Defined,
    Kind,
    atoms,
    born,
    deep_atoms,
    is_const,
    is_defined,
    is_op,
    on_host,
)
from tileport.analysis.integers import is_condition
from tileport.analysis.masks import conjuncts
from tileport.analysis.operators import apply
from tileport.analysis.roots import origins
from tileport.analysis.tiles import infer_tile, prover_for, variants
from tileport.analysis.trace import Access, Evaluated, Point, Trace
from tileport.analysis.values import Flow, Num, is_zero_fill, leaves, literal
from tileport.legality.forms import choose_form
from tileport.legality.hosting import place_descriptors
from tileport.legality.mixtures import needed_extents
from tileport.legality.obligations import host_guards, implies, sign_requirements
from tileport.legality.ordering import order_accesses
from tileport.legality.plan import AccessPlan, Dimension, Form, KernelPlan, Need, Options, Requirement, Tail
from tileport.legality.walls import check_operation
from tileport.report.diagnostics import Refusal
from tileport.report.rules import unsupported


def plan_kernel(
    trace: Trace, options: Options, with_pointers: Sequence[Access] = (), free: frozenset[Poly] = frozenset()
) -> KernelPlan:
    plan = KernelPlan(trace, options, with_pointers=list(with_pointers))
    for access in (access for access in trace.accesses if access not in with_pointers):
        try:
            plan.accesses += plan_access(trace, access, options, free)
        except Refusal as refusal:
            plan.refusals.append((access, refusal.at(access.location)))
    if contradicted := _contradicted_strides(plan) - free:
        return plan_kernel(trace, options, with_pointers, free | contradicted)
    if not plan.refusals:
        complete(plan)
    return plan


def _contradicted_strides(plan: KernelPlan) -> frozenset[Poly]:
    """Those that one access takes to be 1 and another to be a multiple of 16 bytes. No launch could meet both."""
    requirements = {requirement for access in plan.accesses for requirement in access.requirements}
    return frozenset(
        unit.value
        for unit in requirements
        if unit.need is Need.EQUALS and unit.bound == ONE
        for other in requirements
        if other.need is Need.ALIGNED and other.value == unit.value
        if not any(guard.negated() in other.guards for guard in unit.guards)
    )


def plan_access(
    trace: Trace, access: Access, options: Options, free: frozenset[Poly] = frozenset()
) -> list[AccessPlan]:
    """One plan for each variant of the access. Raises Refusal."""
    check_operation(trace, access)
    plans = []
    for variant in variants(access):
        prover = prover_for(variant)
        plan = choose_form(trace, infer_tile(trace, variant, prover), options, free)
        plan.requirements += sign_requirements(prover)
        _check_loop_nest(plan)
        plans.append(plan)
    return plans


def complete(plan: KernelPlan) -> None:
    """Decide what depends on all the planned accesses together."""
    _avoid_empty_extents(plan)
    _share_extents(plan)
    _settle_tails(plan)
    _note_booleans(plan)
    order_accesses(plan)
    plan.redundant_wheres = [found for found in plan.trace.expressions if _is_redundant_where(plan, found)]
    _place(plan)


def as_hosted(plan: KernelPlan) -> KernelPlan:
    """What `--host` would make of a complete plan."""
    trial = replace(plan, accesses=plan.unplaced, options=replace(plan.options, host=True))
    _place(trial)
    return trial


def _place(plan: KernelPlan) -> None:
    top = plan.trace.kernel.body.points
    place_descriptors(plan, {gate: top[exit_position(plan, gate) or 0].clock for gate in plan.exits})


def _check_loop_nest(plan: AccessPlan) -> None:
    """Triton fails to compile a `for` loop around a `while` loop that builds a descriptor."""
    loops = [loop for loop in plan.access.point.loops() if loop.iteration is not None and not loop.iteration.const]
    headers = [loop.parent for loop in loops if loop.parent]
    for inner, outer in itertools.pairwise(headers):
        if isinstance(inner.statement, ast.While) and isinstance(outer.statement, ast.For):
            parts = [plan.base, *(part for d in plan.dimensions for part in (d.extent or ZERO, d.stride))]
            is_plain = plan.form is Form.TILE and not (
                plan.access.writes and (plan.keeps_mask or plan.tail is not Tail.ALIGNED)
            )
            if not is_plain or max(map(born, parts)) > inner.clock:
                raise Refusal(unsupported.LAYOUT, "Triton cannot build its descriptor in a `while` inside a `for`")


def _avoid_empty_extents(plan: KernelPlan) -> None:
    """An access through an empty extent crashes the card.

    Best is one early return, if the kernel then writes nothing. Otherwise the access gets a gate.
    """
    doubtful: list[tuple[AccessPlan, Dimension, Poly]] = []
    for access in plan.accesses:
        prover = prover_for(access.tile.variant)
        for dimension in access.dimensions[:-1] if access.form is Form.WINDOW else access.dimensions:
            extent = dimension.extent
            if dimension.clips and extent is not None and not prover.nonnegative(extent - 1):
                if is_const(extent) and on_host(extent) and not any(is_op(atom, "min") for atom in atoms(extent)):
                    _require_positive(access, extent)
                else:
                    doubtful.append((access, dimension, apply("<", ZERO, extent)))
        access.requirements += sign_requirements(prover)
    writes = [access for access in plan.accesses if access.access.writes]
    has_other_effects = any(name not in ("debug_barrier",) for name, _ in plan.trace.effects)
    other_writes = [needed_extents(access) for access in plan.with_pointers if access.writes]
    if (writes or other_writes) and not has_other_effects and not plan.refusals:
        candidates = [gate for _, _, gate in doubtful] + [gate for write in writes for gate in _range_gates(write)]
        candidates = [gate for gate in candidates if all(gate in needed for needed in other_writes)]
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
    for access in plan.accesses:
        access.gates = [gate for gate in dict.fromkeys(access.gates) if gate not in plan.exits and gate != ONE]


def may_be_pipelined(trace: Trace, point: Point) -> bool:
    """Triton overlaps the passes of a loop that holds a dot, or that asks for it."""
    loops = point.loops()
    headers = (getattr(loop.parent.statement, "iter", None) for loop in loops if loop.parent)
    asks = any(keyword.arg == "num_stages" for header in headers for keyword in getattr(header, "keywords", []))
    return asks or any(loop in loops for dot in trace.dots for loop in dot.loops()[:1])


def _require_positive(access: AccessPlan, extent: Poly) -> None:
    access.requirements.append(Requirement(Need.AT_LEAST, host_guards(access.tile.variant.guards), None, extent, ONE))


def _is_positive(requirement: Requirement) -> bool:
    return requirement.need is Need.AT_LEAST and requirement.bound == ONE


def _range_gates(write: AccessPlan) -> list[Poly]:
    return [gate for gate in write.gates if gate not in write.tile.mask.gates]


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
        and any(not any(is_const(guard.condition) for guard in access.tile.variant.guards) for access in needs)
    )


def _conditions(access: AccessPlan) -> list[Poly]:
    """Without any one of these, the access touches nothing."""
    extents = [dimension.extent for dimension in access.dimensions if dimension.clips]
    return [*access.gates, *(apply("<", ZERO, extent) for extent in extents if extent is not None)]


def _share_extents(plan: KernelPlan) -> None:
    """Accesses that differ only in how far they reach along an unchecked axis can use one descriptor."""
    groups: dict[object, list[AccessPlan]] = {}
    for access in plan.accesses:
        layout = tuple((d.block, d.stride, d.extent if d.clips else None, d.clips) for d in access.dimensions)
        groups.setdefault((access.form, access.base, layout), []).append(access)
    for group in groups.values():
        for dimensions in zip(*(access.dimensions for access in group), strict=True):
            if len({dimension.extent for dimension in dimensions}) > 1:
                for dimension in dimensions:
                    dimension.extent = None


def _settle_tails(plan: KernelPlan) -> None:
    """Blending rewrites the bytes after a row. That is safe while every write starts on a 16-byte boundary.

    Another write to those bytes would then cover the row's own last bytes too, which would be a race in the original.
    """
    writes = [access for access in plan.accesses if access.access.writes]
    aligned = {r for access in plan.accesses for r in access.requirements if r.need is Need.ALIGNED}
    is_required = functools.cache(lambda wanted: any(implies(known, wanted) for known in aligned))
    for write in (write for write in writes if write.tail is Tail.BLEND):
        width, guards = write.dimensions[-1].extent or ZERO, host_guards(write.tile.variant.guards)
        if is_required(Requirement(Need.ALIGNED, guards, write.tile.base, width)):
            write.tail = Tail.ALIGNED  # another access to the tensor has made it a requirement
    has_other_writes = any(access.writes for access in plan.with_pointers)
    if has_other_writes or any(write.form not in (Form.TILE, Form.ROWS) or write.keeps_mask for write in writes):
        for write in writes:
            write.tail = Tail.MASKED if write.tail is Tail.BLEND else write.tail
    kinds = {(w.tile.base, w.tile.variant.guards, tuple(d.extent for d in w.dimensions)): w for w in writes}
    has_other_widths = len({extents[-1:] for _, _, extents in kinds}) > 1
    for write in (write for write in writes if write.tail is Tail.BLEND and has_other_widths):
        if any(_may_reach_further(plan.trace, other, write) for other in kinds.values()):
            write.tail = Tail.MASKED


def _may_reach_further(trace: Trace, other: AccessPlan, write: AccessPlan) -> bool:
    """Another program may store the same values to a longer part of the row, which is no race in the original."""
    mine, theirs = (set(origins(plan.tile.base, trace.arithmetic)) for plan in (write, other))
    guards = other.tile.variant.guards
    never_both = any(on_host(guard.condition) and guard.negated() in guards for guard in write.tile.variant.guards)
    return bool(mine & theirs) and not never_both and other.dimensions[-1].extent != write.dimensions[-1].extent


def _note_booleans(plan: KernelPlan) -> None:
    """Descriptors reject bool tensors. Those that a kernel treats as conditions are addressed as bytes."""
    conditions = [leaf.poly for access in plan.trace.accesses for leaf in leaves(access.arguments.get("mask"))]
    conditions += [atom.operands[0] for found in plan.trace.expressions if is_op(atom := _symbol(found), "where")]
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
    if is_op(atom, "not", "~", "|", "or"):
        return [inner for operand in atom.operands for inner in _tested_atoms(operand)]
    if is_defined(atom, Kind.CAST) and atom.definition.dtype == "int1":
        return _tested_atoms(atom.definition.operands[0])
    return [atom] if isinstance(atom, Defined) else []


def _symbol(found: Evaluated) -> Symbol | None:
    return found.value.poly.symbol if isinstance(found.value, Num) else None


def _is_redundant_where(plan: KernelPlan, found: Evaluated) -> bool:
    """`tl.where(mask, x, 0)`, where `x` was loaded under that mask and has only been cast since."""
    result = found.value
    if not isinstance(found.node, ast.Call) or len(found.node.args) != 3 or not isinstance(result, Num):
        return False
    condition, value, fill = result.inputs if len(result.inputs) == 3 else (result,) * 3
    keeps_type = isinstance(literal(fill), int) or "float" in (value.dtype or "")
    if not is_zero_fill(fill) or not fill.const or not keeps_type or value.shape != result.shape:
        return False
    while is_defined(value.poly.symbol, Kind.CONVERSION) and value.flow is Flow.LANEWISE and len(value.inputs) == 1:
        value = value.inputs[0]
    loads = [access for access in plan.accesses if access.access.result is value]
    other = loads[0].access.arguments.get("other") if loads else None
    mask = loads[0].tile.variant.mask if len(loads) == 1 else None
    return isinstance(mask, Num) and is_zero_fill(other) and set(conjuncts(condition.poly)) <= set(conjuncts(mask.poly))
