"""A descriptor that is made in a kernel needs an allocator, in the thread that launches it."""

import ast
import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import lint
from tileport.errors import InputError
from tileport.lint.hazards.kernel import Kernel
from tileport.lint.hooks import functions_named, launch_hooks
from tileport.source.discovery import python_files
from tileport.source.files import read_bytes
from tileport.source.kernels import calls
from tileport.source.launches import possible_launches
from tileport.source.modules import Function, Module, Project
from tileport.source.nodes import dotted_parts, global_statements

_MAX_DEPTH = 3


def missing_allocator(kernel: Kernel) -> Iterator[Diagnostic]:
    function, module = kernel.function, kernel.subject.module
    if not kernel.trace.descriptors and not kernel.trace.element_accesses:
        return
    if _sets_allocator(module, function.decorators) or any(
        is_generated or _sets_allocator(hook.module, hook.node.body) for hook, is_generated in launch_hooks(function)
    ):
        return
    sites = possible_launches(function)
    if not sites and kernel.claim.is_conversion and not _is_set_on_import(module) and not _is_set_in_folder(module):
        message = f"`{function.name}` makes descriptors, and neither its file nor one beside it sets an allocator"
        yield Diagnostic(lint.NO_ALLOCATOR, module.source.locate(function.node), message)
    for site in sites:
        for entry in _entries_without_allocator(module, site.owner, set()):
            place = module.source.locate(site.call.func)
            if entry is not None and entry.name == "backward":
                message = "this launch runs in `backward`, whose thread sets no allocator"
                yield Diagnostic(lint.NO_ALLOCATOR, place, message)
            elif not _is_set_on_import(module) and not (entry and _is_set_by_callers(module, entry)):
                message = (
                    f"`{function.name}` makes descriptors, and nothing on the way to this launch sets an allocator"
                )
                yield Diagnostic(lint.NO_ALLOCATOR, place, message)


def _entries_without_allocator(
    module: Module, owner: ast.FunctionDef | None, seen: set[ast.FunctionDef]
) -> Iterator[ast.FunctionDef | None]:
    """The module's outermost functions that reach a function with no allocator set on the way."""
    if owner is None:
        yield None
    elif owner not in seen and not _sets_allocator(module, [*owner.decorator_list, *owner.body]):
        seen.add(owner)
        functions = (node for node in ast.walk(module.source.tree) if isinstance(node, ast.FunctionDef))
        callers = [f for f in functions if any(getattr(call.func, "id", "") == owner.name for call in calls(f))]
        if not callers or owner.name == "backward":
            yield owner
        for caller in callers:
            yield from _entries_without_allocator(module, caller, seen)


def _sets_allocator(module: Module, code: Sequence[ast.AST], depth: int = _MAX_DEPTH) -> bool:
    for root in code:
        called = [node.func for node in ast.walk(root) if isinstance(node, ast.Call)]
        for name in [*called, root] if isinstance(root, ast.expr) else called:
            if (dotted_parts(name) or [""])[-1] == "set_allocator":
                return True
            helpers = [helper for helper in functions_named(module, name) if _may_set_allocator(helper)]
            if depth and any(_sets_allocator(helper.module, helper.node.body, depth - 1) for helper in helpers):
                return True
    return False


def _may_set_allocator(function: Function) -> bool:
    return "alloc" in function.module.source.text


@lru_cache(maxsize=8)
def _is_set_on_import(module: Module) -> bool:
    """By the module, its packages, or what those import from their own tree."""
    if _sets_when_run(module):
        return True
    if module.package and not _package_sets_on_import(module.project, _package_folder(module)):
        return False  # which spares parsing all that a large library imports
    level: Iterable[Module] = [module]
    seen = {os.path.abspath(module.source.path)}
    for _ in range(_MAX_DEPTH + 1):
        following = []
        for other in level:
            if _sets_when_run(other):
                return True
            following.append(other)
        level = (found for importer in following for found in _imported_by(importer, seen))
    return False


def _imported_by(module: Module, seen: set[str]) -> Iterator[Module]:
    wanted: list[tuple[int, list[str]]] = []
    for statement in global_statements(module.source.tree.body):
        if isinstance(statement, ast.ImportFrom):
            parts = statement.module.split(".") if statement.module else []
            wanted += [(statement.level, parts), *((statement.level, [*parts, a.name]) for a in statement.names)]
        elif isinstance(statement, ast.Import):
            wanted += [(0, alias.name.split(".")) for alias in statement.names]
    for level, parts in [*wanted, *((level + 1, []) for level in range(len(module.package)))]:
        found = module.project.find(module.source.path, level, parts)
        if found is not None and (path := os.path.abspath(found.source.path)) not in seen:
            seen.add(path)
            yield found


def _sets_when_run(module: Module) -> bool:
    statements = global_statements(module.source.tree.body)
    return _sets_allocator(module, [node for node in statements if isinstance(node, ast.Expr | ast.Assign)])


def _package_folder(module: Module) -> str:
    return str(Path(os.path.abspath(module.source.path)).parents[len(module.package) - 1])


@lru_cache(maxsize=8)
def _package_sets_on_import(project: Project, folder: str) -> bool:
    """Whether any of its files does: by itself, or by calling a helper from one that names `set_allocator`."""
    files, helpers = _files_around(project, folder, True), {"set_allocator"}
    for path in (path for path, data in files.items() if b"set_allocator" in data):
        with contextlib.suppress(InputError):
            module = project.open(path)
            functions = (node for node in module.source.tree.body if isinstance(node, ast.FunctionDef))
            helpers |= {function.name for function in functions if _sets_allocator(module, function.body)}
    for path in (path for path, data in files.items() if any(name.encode() in data for name in helpers)):
        with contextlib.suppress(InputError):
            if _sets_when_run(project.open(path)):
                return True
    return False


@lru_cache(maxsize=1)
def _files_around(project: Project, folder: str, is_package: bool) -> dict[str, bytes]:
    """They are read once for each project."""
    found = {}
    for path in python_files([folder]) if is_package else sorted(map(str, Path(folder).glob("*.py"))):
        with contextlib.suppress(InputError):
            found[path] = read_bytes(path)
    return found


def _is_set_in_folder(module: Module) -> bool:
    """A kernel folder keeps the launch in a file of its own."""
    names = sorted(os.listdir(os.path.dirname(module.source.path) or "."))
    others = (module.project.find(module.source.path, 1, [name[:-3]]) for name in names if name.endswith(".py"))
    own = os.path.basename(module.source.path).removesuffix(".py")
    users = [other for other in others if other and own in other.source.text]
    return any(_sets_allocator(found, found.source.tree.body) or _is_set_on_import(found) for found in (module, *users))


def _is_set_by_callers(module: Module, entry: ast.FunctionDef) -> bool:
    """Whether other files of its package call the function, and each sets an allocator first."""
    path, verdicts = os.path.abspath(module.source.path), []
    folder = _package_folder(module) if module.package else os.path.dirname(path)
    for other, data in _files_around(module.project, folder, bool(module.package)).items():
        if other != path and f"{entry.name}(".encode() in data:
            with contextlib.suppress(InputError):
                caller = module.project.open(other)
                for owner in (node for node in ast.walk(caller.source.tree) if isinstance(node, ast.FunctionDef)):
                    named = (one for call in calls(owner) for one in functions_named(caller, call.func))
                    if any(one.name == entry.name and os.path.abspath(one.module.source.path) == path for one in named):
                        unset = list(_entries_without_allocator(caller, owner, set()))
                        verdicts.append(not unset or (owner.name != "backward" and _is_set_on_import(caller)))
    return bool(verdicts) and all(verdicts)
