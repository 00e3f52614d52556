"""A port in which each tensor has a form of its own: host descriptors, device descriptors or pointers."""

import enum
from collections.abc import Mapping
from dataclasses import replace

from tileport.analysis.statements import trace_kernel
from tileport.descriptors.emit.module import write_module
from tileport.descriptors.plan.mixtures import conflicts, tensors_of
from tileport.descriptors.plan.model import KernelPlan, Options
from tileport.descriptors.plan.planning import plan_kernel
from tileport.diagnostics.messages import Diagnostic, Refusal, as_refusal
from tileport.diagnostics.rules import migration
from tileport.ir.trace import Access, Trace
from tileport.pointers.rewriting import rewrite_functions
from tileport.port.attempt import Attempt, short_name
from tileport.source.files import SourceFile
from tileport.source.kernels import jit_functions
from tileport.source.modules import Function, Module


class Placement(enum.Enum):
    HOST = "host"  # as far as the arguments allow; the rest of its accesses build descriptors on the device
    DEVICE = "device"
    POINTER = "pointer"


def tensor_names(kernel: Function) -> list[str]:
    """The arguments that the kernel loads or stores through, in their order. Raises Refusal."""
    trace = trace_kernel(kernel)
    return [parameter.name for parameter in trace.parameters if parameter in trace.tensors]


def attempt_mixture(
    kernel: Function,
    placements: Mapping[str, Placement],
    options: Options,
    stays_in_folder: bool = False,
    name: str | None = None,
) -> Attempt:
    """A tensor that is not named is placed as `options.host` says."""
    attempt = Attempt(kernel, name or short_name(kernel))
    try:
        attempt.plan = _plan(trace_kernel(kernel), placements, options)
        attempt.refusals = list(dict.fromkeys(diagnostic for _, diagnostic in attempt.plan.refusals))
        if not attempt.refusals:
            attempt.text = _without_block_pointers(
                kernel, write_module([(attempt.name, attempt.plan)], stays_in_folder)
            )
    except Exception as error:  # one candidate must not stop a search
        attempt.refusals = [as_refusal(error).at(attempt.location)]
    return attempt


def _plan(trace: Trace, placements: Mapping[str, Placement], options: Options) -> KernelPlan:
    usual = Placement.HOST if options.host else Placement.DEVICE
    placed = {str(tensor): placements.get(tensor, usual) for tensor in trace.tensors}
    on_device = frozenset(tensor for tensor, placement in placed.items() if placement is Placement.DEVICE)
    options = replace(options, host=Placement.HOST in placed.values(), device_tensors=on_device)
    left = [access for access in trace.accesses if _stays_with_pointers(trace, access, placed)]
    plan = plan_kernel(trace, options, left)
    planned = {access for access in trace.accesses if access not in left}
    for access, message in conflicts(trace, planned).items() if left else ():
        plan.refusals.append((access, Diagnostic(migration.MIXED_ACCESS, access.location, message)))
    return plan


def _stays_with_pointers(trace: Trace, access: Access, placed: Mapping[str, Placement]) -> bool:
    tensors = tensors_of(trace, access.arguments["pointer"]) or placed
    return not tensors or any(placed.get(tensor) is Placement.POINTER for tensor in tensors)


def _without_block_pointers(kernel: Function, text: str) -> str:
    if "make_block_ptr" not in text:
        return text
    module = Module(SourceFile(kernel.module.source.path, text), kernel.module.project)
    rewrite = rewrite_functions(jit_functions(module))
    for diagnostic in (diagnostic for found in rewrite.refusals.values() for diagnostic in found):
        raise Refusal(diagnostic.rule, diagnostic.message)
    lines = text.split("\n")
    for function, new in sorted(rewrite.texts.items(), key=lambda item: -item[0].node.lineno):
        lines[function.node.lineno - 1 : function.node.end_lineno] = [new]
    return "\n".join(lines)
