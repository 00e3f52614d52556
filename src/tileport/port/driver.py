"""The one way from a kernel to its port: analyse, choose accesses, plan, write. Every failure becomes a refusal."""

import re
from dataclasses import dataclass, field, replace

from tileport.analysis.statements import trace_kernel
from tileport.descriptors.emit.predicates import describe
from tileport.descriptors.plan.model import KernelPlan
from tileport.descriptors.plan.planning import plan_kernel
from tileport.diagnostics.messages import Diagnostic, Refusal, as_refusal, refusal_of
from tileport.ir.trace import Access, Frame, Trace
from tileport.port.constexprs import with_advice
from tileport.port.policy import Policy
from tileport.port.selection import Objections, Selection
from tileport.source.modules import Function


@dataclass
class Port:
    """What came of one kernel. It has text and requirements only if it has no refusals."""

    kernel: Function
    name: str  # the `<name>` of `_<name>_kernel_td`
    trace: Trace | None = None
    plan: KernelPlan | None = None
    text: str = ""
    requires: list[str] = field(default_factory=list)  # of each launch, in words
    support: tuple[str, ...] = ()  # the support functions that it calls
    fallbacks: dict[Access, Diagnostic] = field(default_factory=dict)  # why each of these keeps its pointers
    refusals: list[Diagnostic] = field(default_factory=list)
    error: Refusal | None = None  # what a stage raised, which is then the one refusal

    @property
    def tensors(self) -> list[str]:
        """The arguments that the kernel loads or stores through, in their order."""
        return [one.name for one in self.trace.parameters if one in self.trace.tensors] if self.trace else []


def short_name(kernel: Function) -> str:
    return kernel.name.lstrip("_").removesuffix("_kernel")


def port_kernel(kernel: Function, policy: Policy, name: str | None = None) -> Port:
    """Never raises: one kernel must not stop a library, nor one candidate a search."""
    port = Port(kernel, name or short_name(kernel))
    trace = Trace(Frame(kernel))
    try:
        policy.output.check(kernel)
        port.trace = trace_kernel(kernel, trace, policy.options.fixed)
        selection = Selection(port.trace, policy)
        objections = selection.unfit() or _plan_and_write(port, selection, policy)
        while objections and policy.falls_back:
            port.fallbacks.update(objections)
            objections = _plan_and_write(port, selection, policy)
        guarded = [(diagnostic, access.guards) for access, diagnostic in objections]
    except Exception as error:
        port.error, guarded = as_refusal(error), [(refusal_of(kernel, error), tuple(trace.stopped_under))]
    # Only `convert` and `scan` take `--set`. A helper's access may be refused once for each call.
    takes_settings = not policy.falls_back and not policy.placements
    refusals = [with_advice(one, guards) if takes_settings else one for one, guards in dict(guarded).items()]
    port.refusals = [_with_unreadable_imports(kernel, refusal) for refusal in refusals]
    return port


def _plan_and_write(port: Port, selection: Selection, policy: Policy) -> Objections:
    """Fills in the port, or returns the accesses that prevent that."""
    chosen = [access for access in selection.wanted if access not in port.fallbacks]
    if (conflicts := selection.conflicts(chosen)) and policy.falls_back:
        return conflicts  # a plan would be thrown away
    with_pointers = [access for access in selection.trace.accesses if access not in chosen]
    plan = port.plan = plan_kernel(selection.trace, selection.options, with_pointers)
    if objections := [*plan.refusals, *conflicts] or selection.too_slow(plan):
        return objections
    try:
        written = policy.output.write(port.name, plan)
    except Refusal as refusal:
        blamed = [access for access in chosen if access.location == refusal.location]
        if not blamed:
            raise
        return [(blamed[0], refusal.at(blamed[0].location))]
    port.text, port.support, port.requires = written.text, written.support, describe(written.requirements)
    return []


def _with_unreadable_imports(kernel: Function, refusal: Diagnostic) -> Diagnostic:
    """A helper is unknown if its file is broken, or too new for this Python."""
    called = re.match(r"\w+", refusal.location.text[refusal.location.column - 1 :])
    reason = kernel.module.unreadable.get(called.group()) if called else None
    return refusal if reason is None else replace(refusal, message=f"{refusal.message}; {reason}")
