"""Trying to port one kernel: analysis, plan and rewrite, with every failure turned into a diagnostic."""

import traceback
from dataclasses import dataclass, field

from tileport.analysis.statements import trace_kernel
from tileport.legality.plan import KernelPlan, Options
from tileport.legality.planning import plan_kernel
from tileport.report.diagnostics import Diagnostic, Refusal
from tileport.report.rules import unsupported
from tileport.source.files import Location
from tileport.source.modules import Function
from tileport.targets.descriptor.module import write_module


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
    except Refusal as refusal:
        attempt.refusals = [refusal.at(attempt.location)]
    except RecursionError:
        attempt.refusals = [Diagnostic(unsupported.TOO_COMPLEX, attempt.location, "its expressions nest too deeply")]
    except Exception as error:  # one kernel must not stop a library
        place = traceback.extract_tb(error.__traceback__)[-1]
        message = f"{type(error).__name__} in {place.name}: {error}"
        attempt.refusals = [Diagnostic(unsupported.INTERNAL, attempt.location, message)]
    return attempt


def _rivals(kernel: Function) -> list[object]:
    """Other definitions of the name: which of them is launched is decided when the module runs."""
    statements = kernel.module.bindings.get(kernel.name, [])
    return [s for s in statements if type(s) is type(kernel.node)] if kernel.node in statements else []
