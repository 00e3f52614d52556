"""The plan for a whole kernel: each access on its own, then what depends on all of them."""

from collections.abc import Sequence
from dataclasses import replace

from tileport.analysis.tiles import infer_tile, prover_for, variants
from tileport.descriptors.plan.annotations import annotated_types
from tileport.descriptors.plan.booleans import note_booleans
from tileport.descriptors.plan.empty_extents import avoid_empty_extents, exit_position
from tileport.descriptors.plan.fills import drop_needless_fills
from tileport.descriptors.plan.hosting import place_descriptors
from tileport.descriptors.plan.model import AccessPlan, KernelPlan, Options
from tileport.descriptors.plan.obligations import sign_requirements
from tileport.descriptors.plan.ordering import order_accesses
from tileport.descriptors.plan.pipelining import check_loop_nest, large_enough_to_pipeline
from tileport.descriptors.plan.tails import settle_tails
from tileport.descriptors.plan.tolerance import forms_for_launches
from tileport.descriptors.plan.walls import check_operation
from tileport.diagnostics.messages import Refusal
from tileport.ir.poly import ONE, Poly
from tileport.ir.requirements import Need
from tileport.ir.trace import Access, Trace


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
    """A plan or two for each variant of the access. Raises Refusal."""
    check_operation(access)
    plans = []
    for variant in variants(access):
        prover = prover_for(variant)
        tile = infer_tile(trace, variant, prover)
        for plan in forms_for_launches(trace, tile, options, free):
            plan.requirements += [*sign_requirements(prover), *annotated_types(trace, tile)]
            plan.requirements += large_enough_to_pipeline(trace, plan) if options.switched else []
            check_loop_nest(plan)
            plans.append(plan)
    return plans


def complete(plan: KernelPlan) -> None:
    """Decide what depends on all the planned accesses together."""
    avoid_empty_extents(plan)
    _share_extents(plan)
    settle_tails(plan)
    note_booleans(plan)
    order_accesses(plan)
    drop_needless_fills(plan)
    _place(plan)


def as_hosted(plan: KernelPlan, host: bool = True) -> KernelPlan:
    """What `--host`, or its absence, would make of a complete plan."""
    trial = replace(plan, accesses=plan.unplaced, options=replace(plan.options, host=host))
    _place(trial)
    return trial


def _place(plan: KernelPlan) -> None:
    top = plan.trace.kernel.body.points
    place_descriptors(plan, {gate: top[exit_position(plan, gate) or 0].clock for gate in plan.exits})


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
