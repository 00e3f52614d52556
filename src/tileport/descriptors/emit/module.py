"""A whole output file: imports, what the kernels depend on, support functions, launch checks and ports."""

import builtins
import re
from collections.abc import Sequence
from dataclasses import dataclass

from tileport.codegen.pasting import support_code
from tileport.codegen.standalone import Dependencies, global_reads, refuse_closure
from tileport.codegen.vocabulary import Vocabulary
from tileport.descriptors.emit.functions import Rewritten, finish_helpers, finish_kernel
from tileport.descriptors.emit.launch_check import before_launch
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


def write_module(plans: Sequence[tuple[str, KernelPlan]], stays_in_folder: bool) -> Written:
    """The ports of some kernels of one module, each under its short name. Raises Refusal."""
    while True:
        try:
            return _module_text(plans, stays_in_folder)
        except Refusal as refusal:  # a coordinate may need a value that is out of reach, where the base did not
            if not any(unplace(plan, refusal.location) for _, plan in plans):
                raise


def _module_text(plans: Sequence[tuple[str, KernelPlan]], stays_in_folder: bool) -> Written:
    frames = [frame for _, plan in plans for frame in (plan.trace.kernel, *plan.trace.helpers)]
    vocabulary = Vocabulary(frame.function for frame in frames)
    home = frames[0].function.module
    copies: dict[tuple[Module, str], str] = {}
    functions: list[Rewritten] = []
    checks: list[Rewritten] = []
    for name, plan in plans:
        lowered = lower_kernel(plan, vocabulary)
        functions += finish_helpers(lowered.workspace, copies)
        decorator, texts = before_launch(lowered, _identifier(name)) if plan.accesses else (None, [])
        kernel = finish_kernel(lowered, port_name(name), decorator)
        refuse_closure(plan.trace.kernel.function, global_reads(kernel.text))
        checks += [Rewritten(home, text) for text in texts]
        functions += [*checks[len(checks) - len(texts) :], kernel]
    support = support_code(vocabulary)
    dependencies = Dependencies(home, stays_in_folder)
    for alias, package in ((vocabulary.triton, "triton"), (vocabulary.tl, "triton.language")):
        if alias in home.bindings:
            dependencies.need(home, [alias])
        else:
            dependencies.add_import(f"import {package}" + f" as {alias}" * (alias != package))
    for function in functions:
        reads = global_reads(function.text) - vocabulary.added
        dependencies.need(function.module, reads - vars(builtins).keys() if function in checks else reads)
    dependencies.refuse_shadowing("\n".join([*support, *(check.text for check in checks)]))
    imports, statements = dependencies.render()
    text = _joined([imports, *statements, *support, *(function.text for function in functions)])
    return Written(text, lowered.requirements)


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name)


def _joined(parts: Sequence[str]) -> str:
    """With two blank lines around definitions, one around other blocks, and none between plain lines."""
    text, previous = "", ""
    for part in parts:
        has_definition = any(re.search(r"^(def|class) ", side, re.MULTILINE) for side in (previous, part))
        is_run = previous is not parts[0] and "\n" not in previous + part
        text += ("" if not text else "\n\n\n" if has_definition else "\n" if is_run else "\n\n") + part
        previous = part
    return text + "\n"
