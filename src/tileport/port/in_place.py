"""Ports written over their originals, as `migrate` writes them. Helpers, names and launches stay as they are."""

import ast
import builtins
from collections.abc import Collection, Sequence
from dataclasses import replace

from tileport.codegen.dead_code import remove_dead_code
from tileport.codegen.pasting import support_code
from tileport.codegen.standalone import global_reads
from tileport.codegen.workspace import Vocabulary, Workspace
from tileport.descriptors.emit.hosted import HostParameters, added_parameters
from tileport.descriptors.emit.module import before_launch
from tileport.descriptors.lower.kernel import apply_plan
from tileport.descriptors.plan.mixtures import tensors_of
from tileport.descriptors.plan.model import KernelPlan
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import migration, unsupported
from tileport.port.selection import is_block_pointer
from tileport.source.edits import Splice, function_splice, spliced
from tileport.source.files import SourceFile
from tileport.source.kernels import find_kernels
from tileport.source.modules import Function, Module, called_name


class InPlace:
    """Collects the ports of some functions of one module. `called` has the names that any file may call."""

    def __init__(self, module: Module, functions: Sequence[Function], called: Collection[str]) -> None:
        self._module, self._vocabulary = module, Vocabulary(functions)
        self._launched = [kernel for kernel in find_kernels(module) if kernel.name not in called]
        self._splices: list[Splice] = []

    def check(self, kernel: Function) -> None:
        if kernel not in self._launched:
            raise Refusal(migration.IN_A_HELPER, f"`{kernel.name}` may be called by another kernel")
        if kernel.node not in self._module.source.tree.body:
            raise Refusal(unsupported.NOT_STANDALONE, "its launch check needs a kernel at the top level of its file")

    def write(self, name: str, plan: KernelPlan) -> str:
        """The kernel from its `def`; nothing if it gets no descriptor."""
        if not plan.accesses:
            return ""
        kernel, support = plan.trace.kernel.function, dict(self._vocabulary.support)
        try:
            text, hosted = _lowered(_within_the_kernel(plan), self._vocabulary)
            decorator, host_functions = before_launch(plan, hosted, name, self._vocabulary)
            _require_builtins(self._module, [*host_functions, *support_code(self._vocabulary)])
            self._splices += [*_above(kernel, host_functions, decorator), function_splice(kernel, text)]
        except Exception:
            self._vocabulary.support = support  # or the file would get support code that nothing uses
            raise
        return text

    def text(self) -> str:
        """The whole module, with the ports so far. What they share goes above the first."""
        splices = sorted(self._splices)
        if splices:
            start, end, first = splices[0]
            splices[0] = start, end, self._preamble() + first
        return spliced(self._module.source.text, splices)

    def _preamble(self) -> str:
        aliases = ((self._vocabulary.triton, "triton"), (self._vocabulary.tl, "triton.language"))
        imports = [
            f"import {package}" + f" as {alias}" * (alias != package)
            for alias, package in aliases
            if alias not in self._module.bindings
        ]
        return "".join(f"{part}\n\n\n" for part in ["\n".join(imports), *support_code(self._vocabulary)] if part)


def _within_the_kernel(plan: KernelPlan) -> KernelPlan:
    """Less the edits that tidy a whole port: here only what concerns the moved pointers may change."""
    trace = plan.trace
    moved = [tensors_of(trace, variant.access.arguments["pointer"]) for variant in plan.accesses]
    queries = [
        query
        for query in trace.type_queries
        if query.point.frame is trace.kernel
        and is_block_pointer(query.value)
        and tensors_of(trace, query.value) in moved
    ]
    return replace(plan, trace=replace(trace, unreachable=[], type_queries=queries), redundant_wheres=[])


def _lowered(plan: KernelPlan, vocabulary: Vocabulary) -> tuple[str, HostParameters]:
    frame, workspace = plan.trace.kernel, Workspace(plan.trace, vocabulary)
    hosted = apply_plan(workspace, plan)
    if set(workspace.frames) != {frame}:
        raise Refusal(migration.IN_A_HELPER, "its descriptor needs a value from inside a helper")
    kernel, editor = frame.function, workspace.edits(frame).editor
    if hosted:
        editor.replace_span(*added_parameters(kernel.module.source, kernel.node, hosted.declarations()))
    # Whatever is not Triton's own may have an effect.
    effectful = {called_name(call) for call in kernel.calls if kernel.module.functions_named(call.func)}
    return remove_dead_code(editor.render(kernel.node), kernel.node, effectful).text, hosted


def _above(kernel: Function, host_functions: list[str], decorator: str) -> list[Splice]:
    """The functions go above the kernel and its comments, and the decorator directly above `triton.jit`."""
    source = kernel.module.source
    assert kernel.jit_decorator is not None
    top = source.line_starts[_first_line(source, kernel.node) - 1]
    jit = source.line_starts[source.decorator_line(kernel.jit_decorator) - 1]
    functions, line = "".join(f"{text}\n\n\n" for text in host_functions), f"@{decorator}\n"
    return [(top, top, functions + line)] if top == jit else [(top, top, functions), (jit, jit, line)]


def _first_line(source: SourceFile, node: ast.FunctionDef) -> int:
    """With its decorators and the comments that lead up to it."""
    line, position = source.decorator_line(node.decorator_list[0]), source.tree.body.index(node)
    floor = source.tree.body[position - 1].end_lineno or 0 if position else line
    return source.first_comment_line(line, floor, indent="")


def _require_builtins(module: Module, new_code: list[str]) -> None:
    for name in sorted(global_reads("\n".join(new_code)) & vars(builtins).keys()):
        if name in module.bindings or module.resolve([name]):
            raise Refusal(unsupported.NOT_STANDALONE, f"its module redefines `{name}`, which the launch check needs")
