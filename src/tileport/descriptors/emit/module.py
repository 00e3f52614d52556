"""A whole output file: imports, what the kernels depend on, support functions, launch checks and ports."""

import builtins
import re
from collections.abc import Sequence

from tileport.codegen.pasting import support_code
from tileport.codegen.standalone import Dependencies, global_reads, refuse_closure
from tileport.codegen.workspace import Vocabulary, Workspace
from tileport.descriptors.emit.functions import Rewritten, finish_helpers, finish_kernel
from tileport.descriptors.emit.hosted import HostParameters
from tileport.descriptors.emit.launch_check import launch_check
from tileport.descriptors.lower.kernel import apply_plan
from tileport.descriptors.plan.model import KernelPlan
from tileport.diagnostics.messages import Refusal
from tileport.source.layout import wrap
from tileport.source.modules import Module


def port_name(name: str) -> str:
    return f"_{_identifier(name)}_kernel_td"


def write_module(plans: Sequence[tuple[str, KernelPlan]], stays_in_folder: bool) -> str:
    """The ports of some kernels of one module, each under its short name. Raises Refusal."""
    while True:
        try:
            return _module_text(plans, stays_in_folder)
        except Refusal as refusal:  # a coordinate may need a value that is out of reach, where the base did not
            if not any(plan.unplace(refusal.location) for _, plan in plans):
                raise


def _module_text(plans: Sequence[tuple[str, KernelPlan]], stays_in_folder: bool) -> str:
    frames = [frame for _, plan in plans for frame in (plan.trace.kernel, *plan.trace.helpers)]
    vocabulary = Vocabulary(frame.function for frame in frames)
    home = frames[0].function.module
    copies: dict[tuple[Module, str], str] = {}
    functions: list[Rewritten] = []
    checks: list[Rewritten] = []
    for name, plan in plans:
        workspace = Workspace(plan.trace, vocabulary, keeps_pointers=bool(plan.with_pointers))
        hosted = apply_plan(workspace, plan)
        functions += finish_helpers(workspace, copies)
        decorator, texts = before_launch(plan, hosted, _identifier(name), vocabulary) if plan.accesses else (None, [])
        kernel = finish_kernel(workspace, port_name(name), decorator, hosted.declarations())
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
    return _joined([imports, *statements, *support, *(function.text for function in functions)])


def before_launch(plan: KernelPlan, hosted: HostParameters, name: str, vocabulary: Vocabulary) -> tuple[str, list[str]]:
    """The kernel's new decorator, and the host functions that it names."""
    names = [vocabulary.fresh_global(f"_check_{name}_launch")]
    texts = [launch_check(plan, names[0], vocabulary)]
    if hosted:
        names.append(vocabulary.fresh_global(f"_describe_{name}_launch"))
        texts.append(hosted.describer(names[1]))
    return "\n".join(wrap(f"{vocabulary.use('_before_launch')}({', '.join(names)})")), texts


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
