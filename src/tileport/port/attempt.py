"""Trying to port one kernel: analysis, plan and rewrite, with every failure turned into a diagnostic."""

import re
from dataclasses import dataclass, field, replace

from tileport.analysis.statements import trace_kernel
from tileport.descriptors.emit.module import write_module
from tileport.descriptors.plan.model import KernelPlan, Options
from tileport.descriptors.plan.planning import plan_kernel
from tileport.diagnostics.messages import Diagnostic, Refusal, refusal_of
from tileport.diagnostics.rules import unsupported
from tileport.source.files import Location
from tileport.source.modules import Function


@dataclass
class Attempt:
    kernel: Function
    name: str  # the `<name>` of `_<name>_kernel_td`
    plan: KernelPlan | None = None
    text: str = ""  # the port as a module of its own
    refusals: list[Diagnostic] = field(default_factory=list)

    @property
    def location(self) -> Location:
        return self.kernel.module.source.locate(self.kernel.node)


def short_name(kernel: Function) -> str:
    return kernel.name.lstrip("_").removesuffix("_kernel")


def attempt_port(kernel: Function, options: Options, name: str | None = None, stays_in_folder: bool = False) -> Attempt:
    attempt = Attempt(kernel, name or short_name(kernel))
    try:
        if sum(statement is not kernel.node for statement in _rivals(kernel)):
            raise Refusal(unsupported.NOT_STANDALONE, f"the module defines `{kernel.name}` more than once")
        attempt.plan = plan_kernel(trace_kernel(kernel), options)
        attempt.refusals = list(dict.fromkeys(diagnostic for _, diagnostic in attempt.plan.refusals))
        if not attempt.refusals:
            attempt.text = write_module([(attempt.name, attempt.plan)], stays_in_folder)
    except Exception as error:  # one kernel must not stop a library
        attempt.refusals = [refusal_of(kernel, error)]
    attempt.refusals = [_with_unreadable_imports(kernel, refusal) for refusal in attempt.refusals]
    return attempt


def _with_unreadable_imports(kernel: Function, refusal: Diagnostic) -> Diagnostic:
    """A helper is unknown if its file is broken, or too new for this Python."""
    called = re.match(r"\w+", refusal.location.text[refusal.location.column - 1 :])
    reason = kernel.module.unreadable.get(called.group()) if called else None
    return refusal if reason is None else replace(refusal, message=f"{refusal.message}; {reason}")


def _rivals(kernel: Function) -> list[object]:
    """Other definitions of the name: which of them is launched is decided when the module runs."""
    statements = kernel.module.bindings.get(kernel.name, [])
    return [s for s in statements if type(s) is type(kernel.node)] if kernel.node in statements else []
