"""Writes `num_warps` and `num_stages` into a port, so that its caller's launch can stay as it is.

They apply only to launches with the constants and dtypes that they were timed and checked with. With larger blocks or
wider elements they could be slow, or not fit in shared memory.
"""

import ast
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tileport.codegen.pasting import support_code
from tileport.codegen.vocabulary import Vocabulary
from tileport.descriptors.emit.launch_check import can_be_wrapped_later, wrappers_of
from tileport.source.kernels import jit_functions
from tileport.source.layout import wrap
from tileport.source.modules import External, Module


@dataclass(frozen=True)
class Dtype:
    name: str  # in torch


Constant = bool | int | str | Dtype | None
Case = tuple[Mapping[str, Constant], Mapping[str, int]]  # what a launch must have, and the options that it then gets


def with_launch_options(port: Module, kernel_name: str, cases: Sequence[Case]) -> str:
    """Every case names the same arguments, in the same order.

    The options are set on what `triton.jit` made. There they see the constants that an autotuner chose.
    """
    if not cases:
        return port.source.text
    kernel = next(function for function in jit_functions(port) if function.name == kernel_name)
    vocabulary, torch = Vocabulary([kernel]), "torch"
    needs_import = any(isinstance(value, Dtype) for when, _ in cases for value in when.values())
    if port.resolve([torch]) == (External(torch),) and port.bindings[torch][0] in port.source.tree.body:
        needs_import = False
    else:
        torch = vocabulary.fresh_global(torch)
    rows = ", ".join(f"({_dictionary(when, torch)}, {_dictionary(options, torch)})" for when, options in cases)
    name, (definition,), lines = (
        vocabulary.use("_set_launch_options"),
        support_code(vocabulary),
        list(port.source.lines),
    )
    if can_be_wrapped_later(kernel):
        is_wrapped = not isinstance(port.source.tree.body[-1], ast.FunctionDef)
        target = kernel_name + ".fn" * (len(wrappers_of(kernel)) + is_wrapped)
        guard = f'if hasattr({kernel_name}, "run"):\n    ' * vocabulary.may_lack_triton
        lines[-1:] = ["", "", definition, "", "", guard + "\n".join(wrap(f"{name}({target}, {rows})")), ""]
    else:
        assert kernel.jit_decorator is not None
        first, jit = (
            port.source.decorator_line(node) - 1 for node in (kernel.node.decorator_list[0], kernel.jit_decorator)
        )
        guard = ' if hasattr(kernel, "run") else kernel' * vocabulary.may_lack_triton
        lines[jit:jit] = wrap(f"@lambda kernel: {name}(kernel, {rows}){guard}")
        lines[first:first] = [definition, "", ""]
    if needs_import:
        lines.insert(_import_line(port), "import torch" + f" as {torch}" * (torch != "torch"))
    return "\n".join(lines)


def _import_line(port: Module) -> int:
    """Where `import torch` keeps the leading imports in order."""
    for statement in port.source.tree.body:
        is_earlier = isinstance(statement, ast.Import) and statement.names[0].name < "torch"
        if not is_earlier and getattr(statement, "module", None) != "__future__":
            return statement.lineno - 1
    return 0


def _dictionary(values: Mapping[str, Constant], torch: str) -> str:
    def spelt(value: Constant) -> str:
        if isinstance(value, Dtype):
            return f"{torch}.{value.name}"
        return json.dumps(value) if isinstance(value, str) and value.isascii() else ascii(value)

    return "{" + ", ".join(f"{spelt(name)}: {spelt(value)}" for name, value in values.items()) + "}"
