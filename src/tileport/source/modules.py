"""What a module's global names stand for, followed through aliases and imports without running anything."""

import ast
import builtins
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from tileport.errors import InputError
from tileport.source.files import Location, SourceFile, read_source
from tileport.source.limits import excess_of
from tileport.source.nodes import alias_name, bindings_of, bound_names, dotted_parts
from tileport.source.wrapping import Wrapping, find_wrappings

TL = "triton.language."
_JIT = {"triton.jit", "triton.runtime.jit", "triton.runtime.jit.jit"}
# Libraries re-export Triton under these names, so that they still import where it is missing.
_REEXPORTS = {"tl": "triton.language", "triton": "triton"}
_SHADOWED_BY_TL = frozenset({"abs", "max", "min", "range", "sum"})  # after `from triton.language import *`
_MAX_ALIAS_DEPTH = 12


@dataclass(frozen=True)
class External:
    """Something outside the user's tree, by its full dotted name."""

    name: str


@dataclass(frozen=True)
class Function:
    module: "Module"
    node: ast.FunctionDef

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def location(self) -> Location:
        return self.module.source.locate(self.node)

    @property
    def wrapping(self) -> Wrapping | None:
        return self.module.wrappings.get(self.node)

    @property
    def launch_name(self) -> str:
        """That of the finished kernel, as in `name = triton.jit(function)`."""
        return self.wrapping.name if self.wrapping else self.name

    @cached_property
    def decorators(self) -> list[ast.expr]:
        """From the outside in, with those that a call applies. `staticmethod` changes nothing of a kernel."""
        written = [*(self.wrapping.decorators if self.wrapping else []), *self.node.decorator_list]
        return [decorator for decorator in written if dotted_parts(decorator) != ["staticmethod"]]

    @cached_property
    def jit_decorator(self) -> ast.expr | None:
        return next(filter(self.module.is_jit, self.decorators), None)

    @cached_property
    def excess(self) -> str | None:
        """The limit that it is past, if any."""
        return excess_of(self.node)

    @cached_property
    def calls(self) -> list[ast.Call]:
        return [node for statement in self.node.body for node in ast.walk(statement) if isinstance(node, ast.Call)]

    @property
    def parameters(self) -> list[ast.arg]:
        return [*self.node.args.posonlyargs, *self.node.args.args, *self.node.args.kwonlyargs]

    @property
    def defaults(self) -> dict[str, ast.expr]:
        arguments = self.node.args
        positional = [*arguments.posonlyargs, *arguments.args]
        pairs = [
            *zip(reversed(positional), reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        return {parameter.arg: default for parameter, default in pairs if default is not None}


@dataclass(frozen=True)
class Variable:
    """A global that is neither an import nor a function. `value` is None unless one plain assignment sets it."""

    module: "Module"
    name: str
    value: ast.expr | None


Meaning = External | Function | Variable


class Module:
    def __init__(self, source: SourceFile, project: "Project | None" = None) -> None:
        self.source = source
        self.project = project or Project()
        self.unreadable: dict[str, str] = {}  # for a name that is imported from such a file, the reason
        self._meanings: dict[tuple[str, ...], tuple[Meaning, ...]] = {}

    def with_text(self, text: str) -> "Module":
        """Other text in the same place, so that its imports mean the same."""
        return Module(replace(self.source, text=text), self.project)

    @cached_property
    def bindings(self) -> dict[str, list[ast.stmt]]:
        """The statements that bind each global name, those under `if` and `try` included."""
        bindings = bindings_of(self.source.tree.body)
        if "triton" not in bindings and "triton" in self.source.text:  # imported where the kernels are built
            for node in ast.walk(self.source.tree):
                if isinstance(node, ast.Import | ast.ImportFrom) and "triton" in self.source.segment(node):
                    for name in bound_names(node):
                        bindings.setdefault(name, [node])
        return bindings

    @cached_property
    def wrappings(self) -> dict[ast.FunctionDef, Wrapping]:
        return find_wrappings(self.source, lambda node: "jit" in str(_callee(node)) and self.is_jit(node))

    def is_jit(self, decorator: ast.expr) -> bool:
        return self.external_name(decorator.func if isinstance(decorator, ast.Call) else decorator) in _JIT

    @cached_property
    def package(self) -> list[str]:
        """The dotted path of the package that holds this module; empty for a lone script."""
        folders = list(Path(os.path.abspath(self.source.path)).parents)
        marked = [depth for depth, folder in enumerate(folders) if (folder / "__init__.py").is_file()]
        depth = -1
        for candidate in marked:  # a folder or two without __init__.py may lie inside a package
            if candidate - depth <= 3 and all(folder.name.isidentifier() for folder in folders[: candidate + 1]):
                depth = candidate
        return [folder.name for folder in reversed(folders[: depth + 1])]

    def resolve(self, parts: Sequence[str], depth: int = 0) -> tuple[Meaning, ...]:
        """Everything that a dotted name may stand for; more than one where `if` or `try` chooses."""
        key = tuple(parts)
        if key not in self._meanings:
            self._meanings[key] = ()  # an alias of itself means nothing
            if depth < _MAX_ALIAS_DEPTH:
                self._meanings[key] = tuple(dict.fromkeys(self._resolve(key, depth + 1)))
        return self._meanings[key]

    def resolve_node(self, node: ast.expr) -> tuple[Meaning, ...]:
        parts = dotted_parts(node)
        return self.resolve(parts) if parts else ()

    def functions_named(self, node: ast.expr) -> list[Function]:
        """Those of the user's own that `node` may refer to."""
        return [meaning for meaning in self.resolve_node(node) if isinstance(meaning, Function)]

    def external_name(self, node: ast.expr) -> str | None:
        """The full name of what `node` refers to, such as `triton.language.load`."""
        names = [meaning.name for meaning in self.resolve_node(node) if isinstance(meaning, External)]
        return names[0] if names else None

    def _resolve(self, parts: tuple[str, ...], depth: int) -> Iterator[Meaning]:
        name, rest = parts[0], parts[1:]
        statements = self.bindings.get(name, [])
        for statement in statements:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                alias = next(alias for alias in statement.names if alias_name(alias) == name)
                yield from self._follow_import(statement, alias, rest, depth)
            elif isinstance(statement, ast.FunctionDef) and not rest:
                yield Function(self, statement)
            elif not rest and (wrapped := self._wrapped_by(statement)):
                yield Function(self, wrapped)
            else:
                value = _assigned_value(statement)
                if value is not None and (target := _alias_of(value)):
                    yield from self.resolve([*target, *rest], depth)
                elif not (len(statements) > 1 and isinstance(value, ast.Constant) and value.value is None):
                    yield Variable(self, ".".join(parts), value if len(statements) == 1 and not rest else None)
        if not statements:
            for statement in self.bindings.get("*", []):
                assert isinstance(statement, ast.ImportFrom)
                if statement.module in ("triton", "triton.language"):
                    is_exported = name not in vars(builtins) or name in _SHADOWED_BY_TL
                    yield from [External(".".join([statement.module, *parts]))] * is_exported
                elif origin := self.project.find(self.source.path, statement.level, _module_parts(statement)):
                    yield from origin.resolve(parts, depth)

    def _wrapped_by(self, statement: ast.stmt) -> ast.FunctionDef | None:
        is_call = isinstance(_assigned_value(statement), ast.Call)
        return (
            next((node for node, one in self.wrappings.items() if statement in one.statements), None)
            if is_call
            else None
        )

    def _follow_import(
        self, statement: ast.Import | ast.ImportFrom, alias: ast.alias, rest: tuple[str, ...], depth: int
    ) -> Iterator[Meaning]:
        name = alias.name if alias.asname else alias_name(alias)
        level, parts = 0, [*name.split("."), *rest]
        if isinstance(statement, ast.ImportFrom):
            if name in _REEXPORTS:
                yield External(_canonical([_REEXPORTS[name], *rest]))
                return
            level, parts = statement.level, [*_module_parts(statement), *parts]
        if level or parts[0] not in ("triton", "torch"):
            for cut in range(len(parts) - 1, -1 if level else 0, -1):
                found = self.project.look_up(self.source.path, level, parts[:cut])
                if isinstance(found, Module):
                    yield from found.resolve(parts[cut:], depth) or [External(".".join(parts))]
                    return
                if found is not None:
                    self.unreadable.setdefault(alias_name(alias), found)
        yield External("." * level + _canonical(parts))


class Project:
    """Finds and caches the modules that a file imports from its own tree."""

    def __init__(self) -> None:
        self._load = lru_cache(maxsize=96)(self._read)  # bounded, since syntax trees are large
        self._locate = lru_cache(maxsize=4096)(_locate)

    def open(self, path: str) -> Module:
        return Module(read_source(path), self)

    def find(self, importer: str, level: int, parts: Sequence[str]) -> Module | None:
        found = self.look_up(importer, level, parts)
        return found if isinstance(found, Module) else None

    def look_up(self, importer: str, level: int, parts: Sequence[str]) -> Module | str | None:
        """A string says why the file cannot be read."""
        path = self._locate(os.path.dirname(os.path.abspath(importer)), level, tuple(parts))
        if path is None:
            return None
        return self._load(path if os.path.isabs(importer) else os.path.relpath(path))

    def _read(self, path: str) -> Module | str:
        try:
            module = self.open(path)
            module.bindings  # noqa: B018  (parses the file)
        except InputError as error:
            return str(error)
        return module


def _locate(folder: str, level: int, parts: tuple[str, ...]) -> str | None:
    roots = [Path(folder), *Path(folder).parents]
    for root in roots[level - 1 : level] if level else roots:
        target = os.path.join(root, *parts)
        for path in (os.path.join(target, "__init__.py"), target + ".py"):
            if os.path.isfile(path):
                return path
    return None


def _module_parts(statement: ast.ImportFrom) -> list[str]:
    return statement.module.split(".") if statement.module else []


def _canonical(parts: Sequence[str]) -> str:
    name = ".".join(parts)
    for inner in ("core.", "standard."):
        name = name.replace(TL + inner, TL)
    return name


def _callee(decorator: ast.expr) -> list[str] | None:
    return dotted_parts(decorator.func if isinstance(decorator, ast.Call) else decorator)


def _alias_of(value: ast.expr) -> list[str] | None:
    """`a.b`, or `getattr(a, "b", None)` where `a` may lack it."""
    match value:
        case ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name)), ast.Constant(None)]):
            return [*parts, name] if (parts := dotted_parts(owner)) else None
    return dotted_parts(value)


def _assigned_value(statement: ast.stmt) -> ast.expr | None:
    if isinstance(statement, ast.Assign) and all(isinstance(target, ast.Name) for target in statement.targets):
        return statement.value
    return statement.value if isinstance(statement, ast.AnnAssign) else None
