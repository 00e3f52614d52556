"""Ports written as a module of their own, as `convert` and `tune` write them."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tileport.descriptors.emit.module import Written, write_module
from tileport.descriptors.plan.model import KernelPlan
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.source.edits import spliced
from tileport.source.kernels import jit_functions
from tileport.source.modules import Function, Module


@dataclass(frozen=True)
class NewModule:
    stays_in_folder: bool = False  # beside the original; otherwise its imports must suit any place
    support_module: str = ""  # from which it imports the support functions; otherwise it holds them
    keeps_guards: bool = False  # the `if` or `try` around the kernels; `tune` edits its ports at the top level

    def check(self, kernel: Function) -> None:
        """Which of two definitions is launched is decided when the module runs."""

        def is_jitted(node: ast.stmt) -> bool:
            return isinstance(node, ast.FunctionDef) and Function(kernel.module, node).jit_decorator is not None

        statements = kernel.module.bindings.get(kernel.name, [])
        if kernel.node in statements and sum(map(is_jitted, statements)) > 1:
            raise Refusal(unsupported.NOT_STANDALONE, f"the module defines `{kernel.name}` more than once")
        applied = kernel.wrapping.statements if kernel.wrapping else []
        for statement in kernel.module.bindings.get(kernel.launch_name, []) if kernel.node in statements else []:
            reads = (node for node in ast.walk(getattr(statement, "value", ast.Pass())) if isinstance(node, ast.Name))
            if statement not in applied and any(node.id == kernel.launch_name for node in reads):
                message = (
                    f"line {statement.lineno} may wrap `{kernel.launch_name}`, and its port would lack that wrapper"
                )
                raise Refusal(unsupported.NOT_STANDALONE, message)

    def write(self, name: str, plan: KernelPlan) -> Written:
        return self.write_together([(name, plan)])

    def write_together(self, plans: Sequence[tuple[str, KernelPlan]]) -> Written:
        """Kernels of one module, which share their helpers and their support code."""
        written = write_module(plans, self.stays_in_folder, self.support_module, self.keeps_guards)
        if "make_block_ptr" in written.text and any(plan.with_pointers for _, plan in plans):
            module = plans[0][1].trace.kernel.function.module.with_text(written.text)
            return replace(written, text=_with_masked_pointers(module))
        return written


def _with_masked_pointers(module: Module) -> str:
    """In place of the block pointers that no descriptor has replaced."""
    from tileport.pointers.rewriting import rewrite_functions  # slow to import, and `convert` never needs it

    rewrite = rewrite_functions(jit_functions(module))
    for diagnostic in (diagnostic for found in rewrite.refusals.values() for diagnostic in found):
        raise Refusal(diagnostic.rule, diagnostic.message)
    return spliced(module.source.text, rewrite.splices(module))
