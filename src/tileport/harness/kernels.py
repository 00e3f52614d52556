"""The jitted functions of a file, under the names by which a running program knows them."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tileport.harness.jobs import FormFile
from tileport.source.kernels import find_kernels, jit_functions
from tileport.source.modules import Function, Project


@dataclass(frozen=True)
class Kernel:
    file: Path  # as the user gave it
    name: str  # its `__qualname__`
    line: int
    is_kernel: bool  # as far as its own file shows
    callees: frozenset[str]
    function: Function = field(compare=False)

    @property
    def form(self) -> FormFile:
        return FormFile(str(self.file.resolve()), self.name)

    def as_json(self) -> dict[str, object]:
        return {"name": self.name, "file": str(self.file), "line": self.line}

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.name}"


def jitted_functions(file: Path, project: Project) -> list[Kernel]:
    module = project.open(str(file))
    names = dict(_qualified_names(module.source.tree, ""))
    kernels = find_kernels(module)
    found = {}
    for function in jit_functions(module):
        called = [call.func for call in function.calls]
        helpers = [helper for node in called for helper in module.functions_named(node)]
        spelt = [ast.unparse(node).rpartition(".")[2] for node in called]
        callees = frozenset([*spelt, *(helper.name for helper in helpers)])  # an import may rename a helper
        name = names[function.node]
        found[name] = Kernel(file, name, function.node.lineno, function in kernels, callees, function)
    return list(found.values())


def function_of(form: FormFile) -> Function:
    return next(one.function for one in jitted_functions(Path(form.file), Project()) if one.name == form.kernel)


def launchable(functions: Iterable[Kernel]) -> list[Kernel]:
    """Those that are kernels, and not helpers of a function in another file."""
    functions = list(functions)
    callers: dict[str, set[Path]] = {}
    for function in functions:
        for callee in function.callees:
            callers.setdefault(callee, set()).add(function.file)
    return [kernel for kernel in functions if kernel.is_kernel and callers.get(kernel.name, set()) <= {kernel.file}]


def _qualified_names(parent: ast.AST, prefix: str) -> Iterator[tuple[ast.FunctionDef, str]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.FunctionDef):
            yield node, prefix + node.name
            yield from _qualified_names(node, f"{prefix}{node.name}.<locals>.")
        elif not isinstance(node, ast.expr):
            yield from _qualified_names(node, f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix)
