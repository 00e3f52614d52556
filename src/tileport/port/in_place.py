"""Ports written over their originals, as `migrate` writes them. Helpers, names and launches stay as they are."""

import ast
import builtins
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import replace

from tileport.codegen.standalone import global_reads
from tileport.descriptors.emit.functions import finish_in_place
from tileport.descriptors.emit.launch_check import host_code
from tileport.descriptors.emit.module import Written
from tileport.descriptors.lower.kernel import lower_kernel
from tileport.descriptors.plan.mixtures import tensors_of
from tileport.descriptors.plan.model import KernelPlan
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import migration, unsupported
from tileport.ir.values import is_block_pointer
from tileport.port.library_support import LibrarySupport
from tileport.source.edits import Splice, function_splice, spliced
from tileport.source.kernels import find_kernels
from tileport.source.modules import Function, Module
from tileport.source.nodes import global_statements


class InPlace:
    """Collects the ports of some functions of one module. `called` has the names that any file may call."""

    def __init__(self, module: Module, functions: Sequence[Function], called: Collection[str]) -> None:
        self._module, self._support = module, LibrarySupport(module)
        self._vocabulary = self._support.vocabulary(functions)
        self._launched = [kernel for kernel in find_kernels(module) if kernel.name not in called]
        self._splices: list[Splice] = []

    @property
    def support_names(self) -> list[str]:
        return list(self._vocabulary.support)

    def check(self, kernel: Function) -> None:
        if kernel not in self._launched:
            raise Refusal(migration.IN_A_HELPER, f"`{kernel.name}` may be called by another kernel")
        if _outermost(kernel) is None:
            raise Refusal(unsupported.NOT_STANDALONE, "its launch check needs a kernel that is in no other function")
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
            _require_builtins(self._module, host_functions)
            self._splices += [*_above(kernel, host_functions, decorator), function_splice(kernel, text)]
        except Exception:
            self._vocabulary.support = support  # or the file would get support code that nothing uses
            raise
        return Written(text, lowered.requirements)

    def text(self) -> str:
        """The whole module, with the ports so far."""
        if not self._splices:
            return self._module.source.text
        splices = [*self._support.importing(self._vocabulary.support), *self._splices]
        if self._vocabulary.tl not in self._module.bindings:
            start = min(splice[0] for splice in splices[-len(self._splices) :])
            splices.insert(0, (start, start, f"import triton.language as {self._vocabulary.tl}\n\n\n"))
        # Insertions at one place keep their order.
        by_place: dict[tuple[int, int], str] = {}
        for start, end, new in splices:
            by_place[start, end] = by_place.get((start, end), "") + new
        return spliced(self._module.source.text, [(*place, new) for place, new in by_place.items()])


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


def _outermost(kernel: Function) -> ast.stmt | None:
    """The statement of its module that holds it: itself, a class or a guard. None if a function holds it."""

    def holds(block: Sequence[ast.stmt]) -> bool:
        inner = (one.body for one in global_statements(block) if isinstance(one, ast.ClassDef))
        return kernel.node in global_statements(block) or any(map(holds, inner))

    return next((statement for statement in kernel.module.source.tree.body if holds([statement])), None)


def _above(kernel: Function, host_functions: list[str], decorator: str) -> list[Splice]:
    """The functions go above the kernel and its comments, and the decorator directly above `triton.jit`."""
    source, outermost = kernel.module.source, _outermost(kernel)
    assert kernel.jit_decorator is not None and outermost is not None
    top = source.start_of_definition(outermost)
    jit = source.line_starts[source.decorator_line(kernel.jit_decorator) - 1]
    line = textwrap.indent(f"@{decorator}\n", source.line_prefix(kernel.node))
    return [(top, top, "".join(f"{text}\n\n\n" for text in host_functions)), (jit, jit, line)]


def _require_builtins(module: Module, new_code: list[str]) -> None:
    for name in sorted(global_reads("\n".join(new_code)) & vars(builtins).keys()):
        if name in module.bindings or module.resolve([name]):
            raise Refusal(unsupported.NOT_STANDALONE, f"its module redefines `{name}`, which the launch check needs")
