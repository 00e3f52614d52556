"""The places where a kernel is launched, and what they pass."""

import ast
import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from tileport.errors import InputError
from tileport.source.discovery import python_files
from tileport.source.files import Location, read_bytes
from tileport.source.kernels import qualified_name
from tileport.source.modules import Function, Module, Project
from tileport.source.nodes import bindings_of, bound_arguments, bound_names, dotted_parts

_Scopes = tuple[ast.FunctionDef | ast.Module, ...]
_MAX_NEIGHBOURS = 10_000  # files of a package that are searched for launches


@dataclass(frozen=True)
class LaunchSite:
    """`name[grid](...)`, or with a wrapper as in `wrap_triton(name)[grid](...)`."""

    kernel: Function
    module: Module
    call: ast.Call
    name: ast.expr  # perhaps dotted
    grid: ast.expr
    scopes: _Scopes  # from the inside out
    is_wrapped: bool

    @property
    def location(self) -> Location:
        return self.module.source.locate(self.call)

    @property
    def owner(self) -> ast.FunctionDef | None:
        """The outermost function around it."""
        return next((scope for scope in reversed(self.scopes) if isinstance(scope, ast.FunctionDef)), None)

    @cached_property
    def arguments(self) -> dict[str, ast.expr]:
        """By parameter. Those behind a star are missing."""
        return bound_arguments(self.call, (parameter.arg for parameter in self.kernel.parameters))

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
    sites = (site for site in _sites(kernel, kernel.module) if _is_named(site) and not site.is_wrapped)
    return [site for site in sites if kernel.node in site.definitions(kernel.name)]


def possible_launches(kernel: Function) -> list[LaunchSite]:
    """Also those through a wrapper, or through a local variable that may hold it."""
    return [site for site in _sites(kernel, kernel.module) if _is_named(site) or _may_hold_kernel(site)]


def launches_elsewhere(kernel: Function) -> Iterator[LaunchSite]:
    """In the other files of its package, or beside a lone script. A file that cannot be read is passed over."""
    home, path = kernel.module, os.path.abspath(kernel.module.source.path)
    root = Path(path).parents[max(len(home.package) - 1, 0)]
    neighbours = _launching_files(home.project, root, bool(home.package)) if os.path.isfile(path) else {}
    # A short name, such as `kernel` in a class, is in most files. One that launches it names the class too.
    words = [word.encode() for word in (*qualified_name(kernel).split(".")[:-1], kernel.launch_name)]
    for other, data in neighbours.items():
        if other != path and all(word in data for word in words):
            with contextlib.suppress(InputError):
                yield from filter(_is_imported, _sites(kernel, home.project.open(other)))


@lru_cache(maxsize=1)
def _launching_files(project: Project, root: Path, is_package: bool) -> dict[str, bytes]:
    """They are read once for each project."""
    found = {}
    with contextlib.suppress(InputError):
        paths = python_files([str(root)]) if is_package else sorted(map(str, root.glob("*.py")))
        for path in paths[:_MAX_NEIGHBOURS]:
            with contextlib.suppress(InputError):
                if b"](" in (data := read_bytes(path)):
                    found[path] = data
    return found


def _is_imported(site: LaunchSite) -> bool:
    def place(function: Function) -> tuple[str, int]:
        return os.path.abspath(function.module.source.path), function.node.lineno

    return place(site.kernel) in map(place, site.module.functions_named(site.name))


def _is_named(site: LaunchSite) -> bool:
    return dotted_parts(site.name) == [site.kernel.launch_name]


def _may_hold_kernel(site: LaunchSite) -> bool:
    assignments = (node for node in ast.walk(site.owner) if isinstance(node, ast.Assign)) if site.owner else ()
    values = (one.value for one in assignments if getattr(site.name, "id", None) in bound_names(one))
    return any(getattr(node, "id", None) == site.kernel.launch_name for value in values for node in ast.walk(value))


def _sites(kernel: Function, module: Module) -> Iterator[LaunchSite]:
    return (LaunchSite(kernel, module, *found) for found in _subscripted_calls(module))


@lru_cache(maxsize=4)
def _subscripted_calls(module: Module) -> list[tuple[ast.Call, ast.expr, ast.expr, _Scopes, bool]]:
    found = []
    pending: list[tuple[ast.AST, _Scopes]] = [(module.source.tree, (module.source.tree,))]
    while pending:
        node, scopes = pending.pop()
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Subscript):
            value = node.func.value
            name = value.args[0] if isinstance(value, ast.Call) and value.args else value
            if dotted_parts(name):
                found.append((node, name, node.func.slice, scopes, name is not value))
        inner = (node, *scopes) if isinstance(node, ast.FunctionDef) else scopes
        pending += ((child, inner) for child in reversed(list(ast.iter_child_nodes(node))))
    return found
