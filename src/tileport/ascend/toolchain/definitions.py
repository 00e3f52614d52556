"""Load one definition from a Python file, and run only the top-level statements that it depends on.

A kernel's module imports torch and the rest of its library, which the compiler's environment need not have.
"""

import ast
import io
import linecache
import tokenize
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def load_definition(path: Path, name: str, provided: dict[str, Any] | None = None, text: str | None = None) -> Any:
    """The value of `name` in the file. Names in `provided`, and `text`, take the place of the file's own."""
    path = path.resolve()
    if text is not None:  # Triton reads a kernel's source again, through this cache
        linecache.cache[str(path)] = (len(text), None, io.StringIO(text).readlines(), str(path))
    return _Module(path, {}, provided or {}, text).get(name)


def _bound_names(node: ast.AST) -> Iterator[str]:
    if isinstance(node, _SCOPES):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    else:
        for child in ast.iter_child_nodes(node):
            yield from _bound_names(child)


def _free_names(node: ast.AST) -> Iterator[str]:
    """The names that a statement reads, less the local variables of its functions."""
    if isinstance(node, ast.Name):
        if isinstance(node.ctx, ast.Load):
            yield node.id
        return
    body = node.body if isinstance(node, ast.FunctionDef) else []
    local = {name for statement in body for name in _bound_names(statement)}
    if isinstance(node, ast.FunctionDef):
        local.update(argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg))
    for child in ast.iter_child_nodes(node):
        yield from (name for name in _free_names(child) if child not in body or name not in local)


class _Module:
    def __init__(
        self, path: Path, modules: dict[Path, "_Module"], provided: dict[str, Any], text: str | None = None
    ) -> None:
        with tokenize.open(path) as file:
            self.statements = ast.parse(text or file.read(), str(path)).body
        self.path, self.modules, self.provided = path, modules, provided
        self.namespace: dict[str, Any] = {"__name__": path.stem, "__file__": str(path), **provided}
        self.requested = set(provided)
        self.executed: set[ast.stmt] = set()
        modules[path] = self

    def get(self, name: str) -> Any:
        self._define(name)
        if name not in self.namespace:
            raise LookupError(f"{self.path} does not define {name}")
        return self.namespace[name]

    def _define(self, name: str) -> None:
        if name in self.requested:
            return
        self.requested.add(name)
        for statement in self.statements:
            if statement in self.executed or name not in _bound_names(statement):
                continue
            if isinstance(statement, ast.Import | ast.ImportFrom):
                for alias in statement.names:
                    if name in _bound_names(alias):
                        self._import(statement, alias, name)
            else:
                self.executed.add(statement)
                statement = _without_launch_decorators(statement)
                for needed in _free_names(statement):
                    self._define(needed)
                self._run(statement)

    def _import(self, statement: ast.Import | ast.ImportFrom, alias: ast.alias, name: str) -> None:
        if isinstance(statement, ast.Import):
            self._run(ast.Import([alias]))
            return
        path = self._own_file(statement)
        if path:
            module = self.modules.get(path) or _Module(path, self.modules, self.provided)
            if any(alias.name in _bound_names(other) for other in module.statements):
                self.namespace[name] = module.get(alias.name)
                return
        self._run(ast.ImportFrom(statement.module, [alias], statement.level))

    def _own_file(self, statement: ast.ImportFrom) -> Path | None:
        """The file that an import names, if it is part of the same library."""
        parts = statement.module.split(".") if statement.module else []
        if statement.level:
            roots = [self.path.parents[statement.level - 1]]
        else:
            roots = [folder.parent for folder in self.path.parents if folder.name == parts[0]] + [self.path.parent]
        for root in roots:
            stem = root.joinpath(*parts)
            for candidate in (stem / "__init__.py", stem.with_suffix(".py")):
                if candidate.is_file():
                    return candidate
        return None

    def _run(self, statement: ast.stmt) -> None:
        module = ast.fix_missing_locations(ast.Module([statement], []))
        exec(compile(module, str(self.path), "exec"), self.namespace)


def _without_launch_decorators(statement: ast.stmt) -> ast.stmt:
    """Drop what wraps `triton.jit`, such as an autotuner. That picks a launch's constants, and may need a device."""
    if isinstance(statement, ast.FunctionDef):
        for position, decorator in enumerate(statement.decorator_list):
            if ast.unparse(decorator).partition("(")[0].rpartition(".")[2] == "jit":
                statement.decorator_list = statement.decorator_list[position:]
                break
    return statement
