"""Loads a kernel from a package that cannot be imported here, by running only the statements that the kernel needs.

Each module starts out empty. Asking it for a name runs the statements that bind or change that name, in their order.
"""

import ast
import builtins
import contextlib
import importlib
import re
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

from tileport.source.graphs import reachable
from tileport.source.nodes import bindings_of, global_statements

# Libraries re-export these, after a search for a GPU that needs half of their package.
_REEXPORTS = {"tl": "triton.language", "triton": "triton", "tldevice": "triton.language.extra.libdevice"}
_SETS_UP_TRITON = re.compile(r"set_allocator|environ|triton\.knobs")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class _Unbound(KeyError):
    pass


class _Statements(dict[str, Any]):
    """Serves as a module's builtins, which is where Python looks for a name that is not yet among its globals."""

    def __init__(self, module: ModuleType, tree: ast.Module) -> None:
        self._globals = vars(module)
        self._future = [node for node in tree.body if getattr(node, "module", "") == "__future__"]
        self._stars = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.names[0].name == "*"]
        self._body = [part for node in tree.body if node not in self._stars for part in _one_name_each(node)]
        self._waiting = set(self._body)
        self._bound = {statement: bindings_of([statement]) for statement in self._body}
        self.names = {name for names in self._bound.values() for name in names}
        self._kernels = {function: function.name for function in _jitted_in(tree)}
        super().__init__({name: value for name, value in vars(builtins).items() if name not in self.names})

    def __missing__(self, name: str) -> Any:
        self._run_with_related(self._deciding(name))
        if name in self._globals:
            return self._globals[name]
        for star in reversed(self._stars) if name not in vars(builtins) else ():
            source = importlib.import_module("." * star.level + (star.module or ""), self._globals["__package__"])
            if not name.startswith("__") and hasattr(source, name):
                return self._globals.setdefault(name, getattr(source, name))
        if name not in vars(builtins):
            raise _Unbound(name)
        return vars(builtins)[name]

    def _run_with_related(self, wanted: list[ast.stmt]) -> None:
        """A name that is bound is never asked for, so each must get its last value at once."""
        related = set(reachable(wanted, lambda one: (x for name in self._bound[one] for x in self._deciding(name))))
        for statement in self._body:
            if statement in related:
                self._run(statement)

    def _deciding(self, name: str) -> list[ast.stmt]:
        binders = [statement for statement in self._body if name in self._bound[statement]]
        waiting = (statement for statement in self._body if binders and statement in self._waiting)
        return [statement for statement in waiting if statement in binders or self._concerns(statement, name, binders)]

    def _concerns(self, statement: ast.stmt, name: str, binders: list[ast.stmt]) -> bool:
        """Whether it changes what the name holds, or reads a value that a later statement replaces."""
        if name in self._kernels.values() or binders[0].lineno < statement.lineno < binders[-1].lineno:
            return any(name in _names_in(part) for part in _simple(statement))
        if all(isinstance(binder, (ast.Import, ast.ImportFrom, *_DEFINITIONS)) for binder in binders):
            return False
        called = {name for part in _simple(statement) if isinstance(part, ast.Expr) for name in _names_in(part)}
        functions = (node for node in self._body if isinstance(node, ast.FunctionDef) and node.name in called)
        declared = (node.names for function in functions for node in ast.walk(function) if isinstance(node, ast.Global))
        changes = re.compile(rf"(del )?{name}[.\[]")
        return any(name in names for names in declared) or any(
            changes.match(ast.unparse(s)) for s in _simple(statement)
        )

    def set_up_triton(self) -> None:
        for statement in self._body:
            effects = (part for part in _simple(statement) if not bindings_of([part]))
            if any(_SETS_UP_TRITON.search(ast.unparse(part)) for part in effects):
                self._run_with_related([statement])

    def _run(self, statement: ast.stmt) -> None:
        if statement not in self._waiting:
            return
        self._waiting.remove(statement)
        try:
            code = compile(ast.Module([*self._future, statement], []), self._globals["__file__"], "exec")
            exec(code, self._globals)
            # Triton reads a kernel's globals for itself.
            kernels = (node for node in ast.walk(statement) if node in self._kernels)
            for name in sorted({name for kernel in kernels for name in _free_names(kernel)} - self._globals.keys()):
                with contextlib.suppress(_Unbound):
                    self[name]
        except BaseException:
            self._waiting.add(statement)
            for name in self._bound[statement]:
                self._globals.pop(name, None)
            raise


class _PartialModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        statements = vars(self)["__builtins__"]
        if name in _REEXPORTS and name in statements.names:
            return importlib.import_module(_REEXPORTS[name])
        if name in statements.names or name not in vars(builtins):
            with contextlib.suppress(_Unbound):
                return statements[name]
        if "__getattr__" in statements.names and not name.startswith("__"):
            return statements["__getattr__"](name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        """A submodule that is imported does not take a name that the package binds, as in `from .norm import norm`."""
        if not isinstance(value, ModuleType) or name not in vars(self)["__builtins__"].names:
            super().__setattr__(name, value)


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        statements = vars(module)["__builtins__"] = _Statements(module, ast.parse(self.get_data(self.path), self.path))
        module.__class__ = _PartialModule
        statements.set_up_triton()


class _Finder:
    def __init__(self, package: str) -> None:
        self._package = package

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] != self._package:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.loader.path)
        return spec


def import_in_part(package: str) -> None:
    """From now on. What was imported of it is forgotten."""
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]
    sys.meta_path.insert(0, _Finder(package))


def _one_name_each(statement: ast.stmt) -> Iterator[ast.stmt]:
    if isinstance(statement, ast.ImportFrom):
        parts = (ast.ImportFrom(statement.module, [alias], statement.level) for alias in statement.names)
        yield from (ast.copy_location(part, statement) for part in parts)
    else:
        yield statement


def _simple(statement: ast.stmt) -> Iterator[ast.stmt]:
    """The assignments and calls that run when it does."""
    kinds = ast.Expr | ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Delete
    parts = (part for part in global_statements([statement]) if isinstance(part, kinds))
    return (
        part
        for part in parts
        if not isinstance(getattr(part, "value", None), ast.Constant) or not isinstance(part, ast.Expr)
    )


def _jitted_in(tree: ast.Module) -> Iterator[ast.FunctionDef]:
    def is_jit(node: ast.expr) -> bool:
        return bool(re.search("jit$|constexpr_function$", ast.unparse(node).partition("(")[0]))

    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args)
    wrapped = {call.args[0].id for call in calls if isinstance(call.args[0], ast.Name) and is_jit(call)}
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    return (node for node in functions if node.name in wrapped or any(map(is_jit, node.decorator_list)))


def _names_in(root: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(root) if isinstance(node, ast.Name)}


def _free_names(function: ast.AST) -> set[str]:
    nodes = list(ast.walk(function))
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return _names_in(function) - stored - {node.arg for node in nodes if isinstance(node, ast.arg)}
