"""What must happen before an access: the effects inside its arguments, and waits for earlier stores."""

import ast

from tileport.codegen.device_terms import DeviceTerms
from tileport.codegen.workspace import Workspace
from tileport.descriptors.plan.dependent_launch import early_waits
from tileport.descriptors.plan.model import AccessPlan, KernelPlan
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported, walls
from tileport.ir.atoms import on_host
from tileport.ir.base_pointer import origins
from tileport.ir.lowered import FIRST, LAST, Evaluate, If, Stage, Statement
from tileport.ir.operators import Ops
from tileport.ir.terms import joined, support, tl
from tileport.ir.trace import Access


def hoist_effects(workspace: Workspace, access: Access) -> None:
    """The port may skip an argument, or drop it. So its effects come first, with whatever ran before them."""
    point = access.point
    inner = [event.clock for event in workspace.effects_in(point, access.node) if event.node is not access.node]
    earlier = [event for event in workspace.events[point] if inner and event.clock <= max(inner)]
    nested = {part for event in earlier for part in ast.walk(event.node) if part is not event.node}
    for event in (event for event in earlier if event.node not in nested):
        if event.guards != point.guards or not workspace.can_insert(point):
            raise Refusal(unsupported.NOT_SHOWN_SAFE, "a call inside it has an effect, and cannot be moved before it")
        workspace.hoist(point, event.node, event.clock)


def wait_for_the_kernel_before(workspace: Workspace, plan: KernelPlan) -> None:
    if not (alternatives := early_waits(plan)):
        return
    if not all(on_host(guard.condition) for guards in alternatives for guard in guards):
        message = "its descriptor needs an earlier gdc_wait, and no argument says whether that compiles"
        raise Refusal(walls.SYNCHRONISING, message, plan.accesses[0].access.location)
    terms = DeviceTerms(workspace, plan.trace.kernel.start)
    wait: Statement = Evaluate(tl("extra.cuda.gdc_wait"), comment="before any descriptor is built or read")
    if all(alternatives):
        wait = If(joined(Ops.OR, (terms.test(*guards) for guards in alternatives)), [wait])
    workspace.insert(terms.point, (FIRST, Stage.VALUE), wait)


def wait_for_stores(workspace: Workspace, plans: list[AccessPlan]) -> None:
    """`plans` are the variants of one access."""
    access, point = plans[0].access, plans[0].access.point
    others = list(dict.fromkeys(tensor for plan in plans for tensor in plan.waits_if_same))
    is_sure = any(plan.waits_for_stores for plan in plans)
    if not is_sure and not others:
        return
    hoisted = workspace.function(point.frame).hoisted
    earlier = [event for event in workspace.events[point] if event.has_effect and event.clock < access.clock]
    if earlier and not (access.writes and all(event.node in hoisted for event in earlier)):
        raise Refusal(unsupported.OUT_OF_REACH, "it must wait for a store that a helper makes in the same statement")
    waits, order = [support("_finish_stores")], (LAST if earlier else FIRST, Stage.VALUE)
    own = {tensor for plan in plans for tensor in origins(plan.tile.base, workspace.trace.arithmetic)}
    if not is_sure and len(own) == 1 and (tensor := own.pop()).on_host:
        terms = DeviceTerms(workspace, point)
        waits = [support("_finish_stores_if_same", terms.pointer(tensor), terms.pointer(other)) for other in others]
        order = max(order, (1, Stage.BOUND))  # after the copies of arguments
    for wait in waits:
        workspace.insert(point, order, Evaluate(wait))
