"""The places where a module launches a kernel, and what they pass."""

import ast
from dataclasses import dataclass
from functools import cached_property, lru_cache

from tileport.source.modules import Function, Module, bindings_of

_Scopes = tuple[ast.FunctionDef | ast.Module, ...]


@dataclass(frozen=True)
class Launch:
    """`kernel[grid](...)`."""

    kernel: Function
    call: ast.Call
    name: ast.Name
    grid: ast.expr
    scopes: _Scopes  # from the inside out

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
            found: list[ast.stmt | ast.arg] = [*_bindings(scope).get(name, [])]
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


@lru_cache(maxsize=16)
def _bindings(scope: ast.FunctionDef | ast.Module) -> dict[str, list[ast.stmt]]:
    return bindings_of(scope.body)


def find_launches(kernel: Function) -> list[Launch]:
    sites = _subscripted_calls(kernel.module).get(kernel.name, [])
    launches = (Launch(kernel, *site) for site in sites)
    return [launch for launch in launches if kernel.node in launch.definitions(kernel.name)]


@lru_cache(maxsize=4)
def _subscripted_calls(module: Module) -> dict[str, list[tuple[ast.Call, ast.Name, ast.expr, _Scopes]]]:
    """Each `name[grid](...)`, by its name and in the order of the file."""
    found: dict[str, list[tuple[ast.Call, ast.Name, ast.expr, _Scopes]]] = {}
    pending: list[tuple[ast.AST, _Scopes]] = [(module.source.tree, (module.source.tree,))]
    while pending:
        node, scopes = pending.pop()
        if (
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Subscript)
            and isinstance(node.func.value, ast.Name)
        ):
            found.setdefault(node.func.value.id, []).append((node, node.func.value, node.func.slice, scopes))
        inner = (node, *scopes) if isinstance(node, ast.FunctionDef) else scopes
        pending += ((child, inner) for child in reversed(list(ast.iter_child_nodes(node))))
    return found
