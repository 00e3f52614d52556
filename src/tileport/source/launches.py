"""The places where a module launches a kernel, and what they pass."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tileport.source.modules import Function, bound_names, global_statements


@dataclass(frozen=True)
class Launch:
    """`kernel[grid](...)`."""

    kernel: Function
    call: ast.Call
    name: ast.Name
    grid: ast.expr
    scopes: tuple[ast.FunctionDef | ast.Module, ...]  # from the inside out

    @cached_property
    def arguments(self) -> dict[str, ast.expr]:
        """By parameter. Those behind a star are missing."""
        given = {keyword.arg: keyword.value for keyword in self.call.keywords if keyword.arg}
        for parameter, argument in zip(self.kernel.parameters, self.call.args, strict=False):
            if isinstance(argument, ast.Starred):
                break
            given[parameter.arg] = argument
        return given

    def definitions(self, name: str) -> list[ast.stmt | ast.arg]:
        """Whatever binds a name, in the nearest scope that does."""
        for scope in self.scopes:
            found: list[ast.stmt | ast.arg] = [s for s in global_statements(scope.body) if name in bound_names(s)]
            if isinstance(scope, ast.FunctionDef):
                found += [node for node in ast.walk(scope.args) if isinstance(node, ast.arg) and node.arg == name]
            if found:
                return found
        return []

    def values(self, name: str) -> list[ast.expr]:
        """The expressions that plain assignments give to a name."""
        values = []
        for statement in self.definitions(name):
            if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value is not None:
                for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
                    pairs = [(target, statement.value)]
                    if isinstance(target, ast.Tuple) and isinstance(statement.value, ast.Tuple):
                        pairs = list(zip(target.elts, statement.value.elts, strict=False))
                    values += [value for left, value in pairs if isinstance(left, ast.Name) and left.id == name]
        return values


def find_launches(kernel: Function) -> list[Launch]:
    tree = kernel.module.source.tree
    return list(_launches(kernel, tree, (tree,))) if kernel.name in kernel.module.source.text else []


def _launches(kernel: Function, node: ast.AST, scopes: tuple[ast.FunctionDef | ast.Module, ...]) -> Iterator[Launch]:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Subscript):
        name = node.func.value
        if isinstance(name, ast.Name) and name.id == kernel.name:
            launch = Launch(kernel, node, name, node.func.slice, scopes)
            if kernel.node in launch.definitions(kernel.name):
                yield launch
    inner = (node, *scopes) if isinstance(node, ast.FunctionDef) else scopes
    for child in ast.iter_child_nodes(node):
        yield from _launches(kernel, child, inner)
