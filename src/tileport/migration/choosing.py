"""Which of a kernel's block-pointer accesses become descriptor accesses, and why the others do not."""

from tileport.algebra.poly import ZERO, Poly
from tileport.analysis.atoms import Atom, is_const
from tileport.analysis.operators import apply
from tileport.analysis.roots import find_base, origins
from tileport.analysis.trace import Access, Trace
from tileport.analysis.values import BlockPtr, Choice, Items, Value, leaves, literal
from tileport.legality.plan import AccessPlan, Form, KernelPlan, Need, Options
from tileport.legality.planning import complete, may_be_pipelined, plan_access
from tileport.report.diagnostics import Diagnostic, Refusal
from tileport.report.rules import migration, unsupported

_NOT_PLAIN = {
    Form.ROWS: "its rows are picked by indices",
    Form.SCALAR: "it is a single element",
    Form.COLUMN: "it has no contiguous axis",
    Form.WINDOW: "its last axis may be short, or start off a 16-byte boundary",
    Form.ELEMENTS: "its elements do not form a box",
}

Fallbacks = dict[Access, Diagnostic]


def plan_mixture(trace: Trace, fallbacks: Fallbacks) -> KernelPlan:
    """Plans the accesses that are not in `fallbacks` yet, and adds those that must stay with pointers."""
    while True:
        plan = _plan(trace, fallbacks)
        gated = [
            variant.access
            for variant in plan.accesses
            if variant.gates and not variant.access.writes and may_be_pipelined(trace, variant.access.point)
        ]
        if not gated:
            return plan
        message = "its extent may be empty, and a test for that would slow its loop"
        fallbacks.update({access: Diagnostic(migration.NEEDS_A_GATE, access.location, message) for access in gated})


def _plan(trace: Trace, fallbacks: Fallbacks) -> KernelPlan:
    plans: dict[Access, list[AccessPlan]] = {}
    for access in trace.accesses:
        if is_block_pointer(access.arguments["pointer"]) and access not in fallbacks:
            try:
                plans[access] = _plain_tiles(trace, access)
            except Refusal as refusal:
                fallbacks[access] = Diagnostic(refusal.rule, access.location, refusal.message)
    while mixed := _mixed(trace, set(plans)):
        for access, message in mixed.items():
            fallbacks[access] = Diagnostic(migration.MIXED_ACCESS, access.location, message)
            del plans[access]
    plan = KernelPlan(trace, Options(), [variant for variants in plans.values() for variant in variants])
    others = [access for access in trace.accesses if access.writes and access not in plans]
    if others:
        needs = [_needed_extents(write.arguments["pointer"], write.arguments.get("boundary_check")) for write in others]
        plan.other_writes_need = set.intersection(*needs)
    complete(plan)
    plan.redundant_wheres = []
    return plan


def _needed_extents(pointer: Value, checked: Value | None) -> set[Poly]:
    """That each checked extent is positive. Otherwise the access touches nothing."""
    if isinstance(pointer, Choice):
        return _needed_extents(pointer.then, checked) & _needed_extents(pointer.otherwise, checked)
    if not isinstance(pointer, BlockPtr) or not isinstance(checked, Items):
        return set()
    axes = [literal(item) for item in checked.items]
    return {apply("<", ZERO, extent) for axis, extent in enumerate(pointer.shape) if axis in axes}


def is_block_pointer(value: Value) -> bool:
    if isinstance(value, Choice):
        return is_block_pointer(value.then) or is_block_pointer(value.otherwise)
    return isinstance(value, BlockPtr)


def tensors_of(trace: Trace, pointer: Value) -> set[Atom] | None:
    """The arguments that it may point into; None if that cannot be told."""
    bases = [find_base(leaf.poly, trace.arithmetic) for leaf in leaves(pointer) if not leaf.const]
    found = {tensor for base in bases if base is not None for tensor in origins(base, trace.arithmetic)}
    return found if None not in bases and found <= set(trace.parameters) else None


def _plain_tiles(trace: Trace, access: Access) -> list[AccessPlan]:
    if access.point.frame is not trace.kernel:
        raise Refusal(migration.IN_A_HELPER, f"it is in the helper `{access.point.frame.function.name}`")
    if access.writes and not access.is_statement:
        raise Refusal(unsupported.LAYOUT, "the store is part of a larger statement")
    plans = plan_access(trace, access, Options())
    for plan in plans:
        unit_strides = [requirement.value for requirement in plan.requirements if requirement.need is Need.EQUALS]
        # A lone stride, or one that is a size, is there because it is not always 1.
        if unit_strides and (len(plan.tile.shape) == 1 or any(map(is_const, unit_strides))):
            raise Refusal(migration.NOT_A_PLAIN_TILE, _NOT_PLAIN[Form.COLUMN])
        if plan.form is not Form.TILE:
            raise Refusal(migration.NOT_A_PLAIN_TILE, _NOT_PLAIN[plan.form])
        if plan.keeps_mask or plan.assumptions:
            reason = f"no launch check can test that {plan.assumptions[0]}" if plan.assumptions else "it needs a mask"
            raise Refusal(migration.NOT_A_PLAIN_TILE, reason)
    return plans


def _mixed(trace: Trace, planned: set[Access]) -> dict[Access, str]:
    """The planned accesses that the card might reorder with a pointer access."""
    writes = [access for access in trace.accesses if access.writes]
    for name, barrier in trace.effects:
        loops = set(barrier.point.loops())
        # It may order two arguments that are one tensor.
        if name == "debug_barrier" and any(
            w.clock < barrier.point.clock or loops & set(w.point.loops()) for w in writes
        ):
            return dict.fromkeys(planned, "a barrier follows a store, so memory may be read back under any name")
    tensors = {access: tensors_of(trace, access.arguments["pointer"]) for access in trace.accesses}
    mixed = {}
    for access in (access for access in trace.accesses if access in planned):
        for other in trace.accesses:
            mine, theirs = tensors[access], tensors[other]
            if other not in planned and (access.writes or other.writes) and (not mine or not theirs or mine & theirs):
                action = "writes" if other.writes else "reads"
                mixed[access] = f"line {other.location.line} {action} the same tensor through pointers"
                break
    return mixed
