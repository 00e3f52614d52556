"""The places where a module launches a kernel, and what they pass."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from tileport.source.modules import Function, Module, bindings_of, bound_names

_Scopes = tuple[ast.FunctionDef | ast.Module, ...]


@dataclass(frozen=True)
class LaunchSite:
    """`name[grid](...)`, or with a wrapper as in `wrap_triton(name)[grid](...)`."""

    kernel: Function
    call: ast.Call
    name: ast.Name
    grid: ast.expr
    scopes: _Scopes  # from the inside out
    is_wrapped: bool

    @property
    def owner(self) -> ast.FunctionDef | None:
        """The outermost function around it."""
        return next((scope for scope in reversed(self.scopes) if isinstance(scope, ast.FunctionDef)), None)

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


def find_launches(kernel: Function) -> list[LaunchSite]:
    """In its own module, those that name it directly. In the order of the file."""
    sites = (site for site in _sites(kernel) if site.name.id == kernel.name and not site.is_wrapped)
    return [site for site in sites if kernel.node in site.definitions(kernel.name)]


def possible_launches(kernel: Function) -> list[LaunchSite]:
    """Also those through a wrapper, or through a local variable that may hold it."""
    return [site for site in _sites(kernel) if site.name.id == kernel.name or _may_hold_kernel(site)]


def _may_hold_kernel(site: LaunchSite) -> bool:
    assignments = (node for node in ast.walk(site.owner) if isinstance(node, ast.Assign)) if site.owner else ()
    values = (assignment.value for assignment in assignments if site.name.id in bound_names(assignment))
    return any(getattr(node, "id", None) == site.kernel.name for value in values for node in ast.walk(value))


def _sites(kernel: Function) -> Iterator[LaunchSite]:
    return (LaunchSite(kernel, *found) for found in _subscripted_calls(kernel.module))


@lru_cache(maxsize=4)
def _subscripted_calls(module: Module) -> list[tuple[ast.Call, ast.Name, ast.expr, _Scopes, bool]]:
    found = []
    pending: list[tuple[ast.AST, _Scopes]] = [(module.source.tree, (module.source.tree,))]
    while pending:
        node, scopes = pending.pop()
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Subscript):
            value = node.func.value
            name = value.args[0] if isinstance(value, ast.Call) and value.args else value
            if isinstance(name, ast.Name):
                found.append((node, name, node.func.slice, scopes, name is not value))
        inner = (node, *scopes) if isinstance(node, ast.FunctionDef) else scopes
        pending += ((child, inner) for child in reversed(list(ast.iter_child_nodes(node))))
    return found
