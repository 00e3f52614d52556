"""Which of a kernel's block-pointer accesses become descriptor accesses, and why the others do not."""

from tileport.descriptors.plan.mixtures import conflicts
from tileport.descriptors.plan.model import AccessPlan, Form, KernelPlan, Need, Options
from tileport.descriptors.plan.pipelining import may_be_pipelined
from tileport.descriptors.plan.planning import complete, plan_access
from tileport.diagnostics.messages import Diagnostic, Refusal
from tileport.diagnostics.rules import migration, unsupported
from tileport.ir.atoms import is_const
from tileport.ir.poly import ONE
from tileport.ir.trace import Access, Trace
from tileport.ir.values import BlockPtr, Choice, Value

_NOT_PLAIN = {
    Form.ROWS: "its rows are picked by indices",
    Form.SCALAR: "it is a single element",
    Form.COLUMN: "it has no contiguous axis",
    Form.WINDOW: "its last axis may be short, or start off a 16-byte boundary",
    Form.ELEMENTS: "its elements do not form a box",
}

Fallbacks = dict[Access, Diagnostic]


def plan_mixture(trace: Trace, fallbacks: Fallbacks, options: Options) -> KernelPlan:
    """Plans the accesses that are not in `fallbacks` yet, and adds those that must stay with pointers."""
    while True:
        plan = _plan(trace, fallbacks, options)
        gated = [
            variant.access
            for variant in plan.accesses
            if variant.gates and not variant.access.writes and may_be_pipelined(trace, variant.access.point)
        ]
        if not gated:
            return plan
        message = "its extent may be empty, and a test for that would slow its loop"
        fallbacks.update({access: Diagnostic(migration.NEEDS_A_GATE, access.location, message) for access in gated})


def _plan(trace: Trace, fallbacks: Fallbacks, options: Options) -> KernelPlan:
    plans: dict[Access, list[AccessPlan]] = {}
    for access in trace.accesses:
        if is_block_pointer(access.arguments["pointer"]) and access not in fallbacks:
            try:
                plans[access] = _plain_tiles(trace, access)
            except Refusal as refusal:
                fallbacks[access] = Diagnostic(refusal.rule, access.location, refusal.message)
    while mixed := conflicts(trace, plans):
        for access, message in mixed.items():
            fallbacks[access] = Diagnostic(migration.MIXED_ACCESS, access.location, message)
            del plans[access]
    others = [access for access in trace.accesses if access not in plans]
    plan = KernelPlan(trace, options, [variant for variants in plans.values() for variant in variants], others)
    complete(plan)
    plan.redundant_wheres = []
    return plan


def is_block_pointer(value: Value) -> bool:
    if isinstance(value, Choice):
        return is_block_pointer(value.then) or is_block_pointer(value.otherwise)
    return isinstance(value, BlockPtr)


def _plain_tiles(trace: Trace, access: Access) -> list[AccessPlan]:
    if access.point.frame is not trace.kernel:
        raise Refusal(migration.IN_A_HELPER, f"it is in the helper `{access.point.frame.function.name}`")
    if access.writes and not access.is_statement:
        raise Refusal(unsupported.LAYOUT, "the store is part of a larger statement")
    plans = plan_access(trace, access, Options())
    for plan in plans:
        unit_strides = [r.value for r in plan.requirements if r.need is Need.EQUALS and r.bound == ONE]
        # A lone stride, or one that is a size, is there because it is not always 1.
        if unit_strides and (len(plan.tile.shape) == 1 or any(map(is_const, unit_strides))):
            raise Refusal(migration.NOT_A_PLAIN_TILE, _NOT_PLAIN[Form.COLUMN])
        if plan.form is not Form.TILE:
            raise Refusal(migration.NOT_A_PLAIN_TILE, _NOT_PLAIN[plan.form])
        if plan.keeps_mask or plan.assumptions:
            reason = f"no launch check can test that {plan.assumptions[0]}" if plan.assumptions else "it needs a mask"
            raise Refusal(migration.NOT_A_PLAIN_TILE, reason)
    return plans
