"""Writes `num_warps` and `num_stages` into a port, so that its caller's launch can stay as it is.

They apply only to launches with the constants and dtypes that they were timed and checked with. With larger blocks or
wider elements they could be slow, or not fit in shared memory.
"""

import ast
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tileport.source.kernels import jit_functions
from tileport.source.layout import wrap
from tileport.source.modules import External, Module

_SUPPORT = '''def NAME(*cases):
    """A launch that has the constants and dtypes of a case gets that case's options. Any other keeps its own."""
    names = list(cases[0][0])
    table = {tuple(when.values()): options for when, options in cases}

    def attach(kernel):
        places = [(name, kernel.arg_names.index(name)) for name in names]

        def run(*args, **kwargs):
            values = [args[place] if place < len(args) else kwargs.get(name) for name, place in places]
            kwargs.update(table.get(tuple([getattr(value, "dtype", value) for value in values]), ()))
            return type(kernel).run(kernel, *args, **kwargs)

        kernel.run = run
        return kernel

    return attach


'''


@dataclass(frozen=True)
class Dtype:
    name: str  # in torch


Constant = bool | int | str | Dtype | None
Case = tuple[Mapping[str, Constant], Mapping[str, int]]  # what a launch must have, and the options that it then gets


def with_launch_options(port: Module, kernel_name: str, cases: Sequence[Case]) -> str:
    """Every case names the same arguments, in the same order.

    The decorator goes directly above `triton.jit`. There it sees the constants that an autotuner chose, and a launch
    that the port has seen before does not reach it.
    """
    if not cases:
        return port.source.text
    kernel = next(function for function in jit_functions(port) if function.name == kernel_name)
    name, torch = _fresh(port, "_launch_options"), "torch"
    needs_import = any(isinstance(value, Dtype) for when, _ in cases for value in when.values())
    if port.resolve([torch]) == (External(torch),) and port.bindings[torch][0] in port.source.tree.body:
        needs_import = False
    else:
        torch = _fresh(port, torch)
    rows = [f"({_dictionary(when, torch)}, {_dictionary(options, torch)})" for when, options in cases]
    lines = list(port.source.lines)
    assert kernel.jit_decorator is not None
    first, jit = (
        port.source.decorator_line(node) - 1 for node in (kernel.node.decorator_list[0], kernel.jit_decorator)
    )
    lines[jit:jit] = wrap(f"@{name}({', '.join(rows)})")
    lines[first] = _SUPPORT.replace("NAME", name) + lines[first]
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


def _fresh(port: Module, name: str) -> str:
    while name in port.bindings:
        name += "_"
    return name


def _dictionary(values: Mapping[str, Constant], torch: str) -> str:
    def spelt(value: Constant) -> str:
        if isinstance(value, Dtype):
            return f"{torch}.{value.name}"
        return json.dumps(value) if isinstance(value, str) and value.isascii() else ascii(value)

    return "{" + ", ".join(f"{spelt(name)}: {spelt(value)}" for name, value in values.items()) + "}"
