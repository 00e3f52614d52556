"""Ports written over their originals, as `migrate` writes them. Helpers, names and launches stay as they are."""

import builtins
from collections.abc import Collection, Sequence
from dataclasses import replace

from tileport.codegen.pasting import support_code
from tileport.codegen.standalone import global_reads
from tileport.codegen.vocabulary import Vocabulary
from tileport.descriptors.emit.functions import finish_in_place
from tileport.descriptors.emit.launch_check import host_code
from tileport.descriptors.emit.module import Written
from tileport.descriptors.lower.kernel import lower_kernel
from tileport.descriptors.plan.mixtures import tensors_of
from tileport.descriptors.plan.model import KernelPlan
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import migration, unsupported
from tileport.ir.values import is_block_pointer
from tileport.source.edits import Splice, function_splice, spliced
from tileport.source.kernels import find_kernels
from tileport.source.modules import Function, Module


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
        if kernel.wrapping is not None:
            raise Refusal(unsupported.NOT_STANDALONE, "its launch check needs `triton.jit` to be a decorator")

    def write(self, name: str, plan: KernelPlan) -> Written:
        """The kernel from its `def`; nothing if it gets no descriptor."""
        if not plan.accesses:
            return Written("", [])
        kernel, support = plan.trace.kernel.function, dict(self._vocabulary.support)
        try:
            lowered = lower_kernel(_within_the_kernel(plan), self._vocabulary)
            text = finish_in_place(lowered)
            host = host_code(lowered, name, [text])
            host_functions, decorator = list(host.functions.values()), host.decorator()
            _require_builtins(self._module, [*host_functions, *support_code(self._vocabulary)])
            self._splices += [*_above(kernel, host_functions, decorator), function_splice(kernel, text)]
        except Exception:
            self._vocabulary.support = support  # or the file would get support code that nothing uses
            raise
        return Written(text, lowered.requirements)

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


def _above(kernel: Function, host_functions: list[str], decorator: str) -> list[Splice]:
    """The functions go above the kernel and its comments, and the decorator directly above `triton.jit`."""
    source = kernel.module.source
    assert kernel.jit_decorator is not None
    top = source.start_of_definition(kernel.node)
    jit = source.line_starts[source.decorator_line(kernel.jit_decorator) - 1]
    functions, line = "".join(f"{text}\n\n\n" for text in host_functions), f"@{decorator}\n"
    return [(top, top, functions + line)] if top == jit else [(top, top, functions), (jit, jit, line)]


def _require_builtins(module: Module, new_code: list[str]) -> None:
    for name in sorted(global_reads("\n".join(new_code)) & vars(builtins).keys()):
        if name in module.bindings or module.resolve([name]):
            raise Refusal(unsupported.NOT_STANDALONE, f"its module redefines `{name}`, which the launch check needs")
