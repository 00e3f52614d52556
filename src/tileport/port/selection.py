"""Which of a kernel's accesses a policy gives descriptors, and why some of those cannot have them."""

import ast
from collections.abc import Collection
from dataclasses import replace

from tileport.analysis.dots import around_dots
from tileport.descriptors.plan.aliasing import can_precede
from tileport.descriptors.plan.breaches import breaches_of
from tileport.descriptors.plan.mixtures import conflicts, tensors_of
from tileport.descriptors.plan.model import AccessPlan, Form, KernelPlan, Options, Tail
from tileport.descriptors.plan.pipelining import may_be_pipelined
from tileport.descriptors.plan.planning import plan_access
from tileport.diagnostics.messages import Diagnostic, Refusal
from tileport.diagnostics.rules import migration, unsupported
from tileport.ir.poly import ONE
from tileport.ir.requirements import Need
from tileport.ir.trace import Access, Trace
from tileport.ir.values import is_block_pointer
from tileport.port.policy import Accesses, Placement, Policy

_NOT_PLAIN = {
    Form.ROWS: "its rows are picked by indices",
    Form.SCALAR: "it is a single element",
    Form.COLUMN: "it has no contiguous axis",
    Form.WINDOW: "its last axis may be short, or start off a 16-byte boundary",
    Form.ELEMENTS: "its elements do not form a box",
}
_GATED = "its extent may be empty, and a test for that would slow its loop"

Objections = list[tuple[Access, Diagnostic]]


class Selection:
    def __init__(self, trace: Trace, policy: Policy) -> None:
        self.trace, self.options, self.wanted = trace, policy.options, trace.accesses
        self._is_plain = policy.accesses is not Accesses.ALL
        if policy.accesses is Accesses.PLAIN_TILES:
            self.wanted = _of_tensors(trace, policy.tensors) if policy.tensors else around_dots(trace)
        elif self._is_plain:
            self.wanted = [access for access in self.wanted if is_block_pointer(access.arguments["pointer"])]
        if policy.placements:
            usual = Placement.HOST if policy.options.host else Placement.DEVICE
            placed = {str(tensor): policy.placements.get(tensor, usual) for tensor in trace.tensors}
            on_device = frozenset(tensor for tensor, placement in placed.items() if placement is Placement.DEVICE)
            self.options = replace(policy.options, host=Placement.HOST in placed.values(), device_tensors=on_device)
            self.wanted = [access for access in self.wanted if not _stays_with_pointers(trace, access, placed)]

    def unfit(self) -> Objections:
        """The wanted accesses that fail the policy each on its own."""
        objections = []
        for access in self.wanted if self._is_plain else []:
            try:
                _require_plain_tile(self.trace, access, self.options)
            except Refusal as refusal:
                objections.append((access, Diagnostic(refusal.rule, access.location, refusal.message)))
        return objections

    def conflicts(self, chosen: Collection[Access]) -> Objections:
        """Those that the card might reorder with the accesses that keep their pointers."""
        if len(chosen) == len(self.trace.accesses) and not self._is_plain:
            return []
        return [
            (access, Diagnostic(migration.MIXED_ACCESS, access.location, message))
            for access, message in conflicts(self.trace, set(chosen)).items()
        ]

    def too_slow(self, plan: KernelPlan) -> Objections:
        """Those that are no longer plain, now that they are planned together."""
        objections = []
        for variant in plan.accesses if self._is_plain else []:
            access = variant.access
            if variant.form is not Form.TILE:  # another access needs its unit stride to be a multiple of 16 bytes
                reason = _NOT_PLAIN[variant.form]
                objections.append((access, Diagnostic(migration.NOT_A_PLAIN_TILE, access.location, reason)))
            elif variant.gates and not access.writes and may_be_pipelined(self.trace, access.point):
                objections.append((access, Diagnostic(migration.NEEDS_A_GATE, access.location, _GATED)))
            elif self.options.switched and (objection := _why_not_switched(plan, variant)):
                objections.append((access, objection))
        return objections


def _of_tensors(trace: Trace, names: frozenset[str]) -> list[Access]:
    return [one for one in trace.accesses if names & set(tensors_of(trace, one.arguments["pointer"]) or ())]


def _why_not_switched(plan: KernelPlan, variant: AccessPlan) -> Diagnostic | None:
    access = variant.access
    waiting = [other for other in plan.accesses if other.waits_for_stores or other.waits_if_same]
    if access.writes and (plan.barriers or any(can_precede(access, other.access) for other in waiting)):
        return Diagnostic(migration.MIXED_ACCESS, access.location, "a later access would have to wait for this store")
    if variant.tail is not Tail.ALIGNED:
        return Diagnostic(migration.NOT_A_PLAIN_TILE, access.location, "its rows may end off a 16-byte boundary")
    if any(breach.is_in_every_launch for breach in breaches_of(plan.trace, plan.options).of(variant)):
        return Diagnostic(migration.NOT_A_PLAIN_TILE, access.location, "no launch in the library would fit it")
    return None


def _stays_with_pointers(trace: Trace, access: Access, placed: dict[str, Placement]) -> bool:
    tensors = tensors_of(trace, access.arguments["pointer"]) or placed
    return not tensors or any(placed.get(tensor) is Placement.POINTER for tensor in tensors)


def _is_simple(statement: ast.stmt | None) -> bool:
    return isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr)


def _require_plain_tile(trace: Trace, access: Access, options: Options) -> None:
    if access.point.frame is not trace.kernel:
        raise Refusal(migration.IN_A_HELPER, f"it is in the helper `{access.point.frame.function.name}`")
    if access.writes and not access.is_statement:
        raise Refusal(unsupported.LAYOUT, "the store is part of a larger statement")
    if options.switched and (access.operation not in ("load", "store") or not _is_simple(access.point.statement)):
        raise Refusal(migration.NOT_A_PLAIN_TILE, "it is an atomic, or stands in the head of a branch or a loop")
    for plan in plan_access(trace, access, options):
        unit_strides = [r.value for r in plan.requirements if r.need is Need.EQUALS and r.bound == ONE]
        if unit_strides and len(plan.tile.shape) == 1:  # a lone stride is there because it is not always 1
            raise Refusal(migration.NOT_A_PLAIN_TILE, _NOT_PLAIN[Form.COLUMN])
        if plan.form is not Form.TILE:
            raise Refusal(migration.NOT_A_PLAIN_TILE, _NOT_PLAIN[plan.form])
        if plan.keeps_mask or plan.assumptions:
            reason = f"no launch check can test that {plan.assumptions[0]}" if plan.assumptions else "it needs a mask"
            raise Refusal(migration.NOT_A_PLAIN_TILE, reason)
