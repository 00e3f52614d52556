"""A whole output file: imports, the ports, and below them their helpers, launch checks and support functions."""

import builtins
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tileport.codegen.pasting import support_code
from tileport.codegen.standalone import Dependencies, global_reads, refuse_closure
from tileport.codegen.vocabulary import Vocabulary
from tileport.descriptors.emit.functions import Rewritten, finish_helpers, finish_kernel, with_decorator
from tileport.descriptors.emit.launch_check import callers_duties, can_be_wrapped_later, host_code, wrappers_of
from tileport.descriptors.emit.order import kernels_first
from tileport.descriptors.lower.kernel import lower_kernel
from tileport.descriptors.plan.hosting import unplace
from tileport.descriptors.plan.model import KernelPlan
from tileport.diagnostics.messages import Refusal
from tileport.ir.requirements import Requirement
from tileport.source.modules import Module


def port_name(name: str) -> str:
    return f"_{_identifier(name)}_kernel_td"


@dataclass(frozen=True)
class Written:
    text: str
    requirements: list[Requirement]  # of the last kernel in it
    support: tuple[str, ...] = ()  # the support functions that it calls


def write_module(
    plans: Sequence[tuple[str, KernelPlan]], stays_in_folder: bool, support_module: str = "", keeps_guards: bool = False
) -> Written:
    """The ports of some kernels of one module, each under its short name. Raises Refusal.

    With `support_module`, the support functions are imported from that module.
    """
    while True:
        try:
            return _module_text(plans, stays_in_folder, support_module, keeps_guards)
        except Refusal as refusal:  # a coordinate may need a value that is out of reach, where the base did not
            if not any(unplace(plan, refusal.location) for _, plan in plans):
                raise


def _module_text(
    plans: Sequence[tuple[str, KernelPlan]], stays_in_folder: bool, support_module: str, keeps_guards: bool
) -> Written:
    frames = [frame for _, plan in plans for frame in (plan.trace.kernel, *plan.trace.helpers)]
    vocabulary = Vocabulary(frame.function for frame in frames)
    home = frames[0].function.module
    copies: dict[tuple[Module, str], str] = {}
    kernels: list[Rewritten] = []
    helpers: list[Rewritten] = []
    checks: list[str] = []
    wrapping: list[str] = []
    for name, plan in plans:
        lowered, function = lower_kernel(plan, vocabulary), plan.trace.kernel.function
        helpers += finish_helpers(lowered.workspace, copies)
        kernel = finish_kernel(lowered, port_name(name))
        refuse_closure(function, global_reads(kernel.text))
        if plan.accesses and plan.options.bare:
            kernel = replace(kernel, text=f"{callers_duties(lowered)}\n{kernel.text}")
        elif plan.accesses:
            host = host_code(lowered, _identifier(name), [one.text for one in (kernel, *helpers)])
            checks += host.functions.values()
            if can_be_wrapped_later(function):
                wrapping.append(host.statement(port_name(name), len(wrappers_of(function))))
            else:
                kernel = with_decorator(kernel, function, host.decorator())
        kernels.append(kernel)
    used = dict(vocabulary.support)
    support = [] if support_module else support_code(vocabulary)
    dependencies = Dependencies(home, stays_in_folder, [plan.trace.kernel.function for _, plan in plans], keeps_guards)
    need_triton(dependencies, vocabulary)
    for one in (*helpers, *kernels):
        dependencies.need(one.module, global_reads(one.text) - vocabulary.added)
    dependencies.need(home, global_reads("\n".join(checks)) - vocabulary.added - vars(builtins).keys())
    dependencies.refuse_shadowing("\n".join([*support, *checks]))
    if support_module and used:
        names = ", ".join(name if name == here else f"{name} as {here}" for name, here in sorted(used.items()))
        dependencies.add_import(f"from {support_module} import {names}", is_own=True)
    imports, statements = dependencies.render()
    on_device = [text for text in support if text.startswith("@")]
    others = [*statements, *(helper.text for helper in helpers), *on_device, *checks, *support[len(on_device) :]]
    code = _joined(["", *kernels_first([kernel.text for kernel in kernels], others, len(statements)), *wrapping])
    text = _joined([imports, *dependencies.under_guards(code.rstrip())])
    return Written(text, lowered.requirements, tuple(used))


def need_triton(dependencies: Dependencies, vocabulary: Vocabulary) -> None:
    """In the way that the author's module gets it."""
    for alias, package in ((vocabulary.triton, "triton"), (vocabulary.tl, "triton.language")):
        if alias in dependencies.home.bindings:
            dependencies.need(dependencies.home, [alias])
        else:
            dependencies.add_import(f"import {package}" + f" as {alias}" * (alias != package))


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name)


def _joined(parts: Sequence[str]) -> str:
    """With two blank lines around definitions, one around other blocks, and none between plain lines."""
    text, previous = "", ""
    for part in parts:
        has_definition = re.search(r"(?m)^(def|class) ", previous) or re.match(r"(#.*\n)*(@|def |class )", part)
        is_run = previous is not parts[0] and "\n" not in previous + part
        text += ("" if not text else "\n\n\n" if has_definition else "\n" if is_run else "\n\n") + part
        previous = part
    return text + "\n"
