"""Recognising the support functions that ports carry, as this version or an earlier release wrote them.

They shift windows and pack bits in ways that no static proof follows, and are tested on the card instead. So a call of
one counts as the access that it performs, and its arguments are linted. A copy that was edited, or that uses an
edited one, is not recognised, and is interpreted like any other helper.

A definition is known by a digest of its syntax. The digests of releases are stored, so `_tokens` must not change.
"""

import ast
import hashlib
import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

from tileport.source.modules import TL, External, Function, Module
from tileport.support import support_templates

RELEASED = Path(__file__).with_name("released_support.json")  # scripts/support_digests.py adds to it
_PACKAGES = {"tl": TL.removesuffix("."), "triton": "triton"}
_PRIVATE = re.compile(r"_*(_[A-Za-z]\w*?)[_\d]*")  # a name that is taken gets a number
_names: WeakKeyDictionary[ast.FunctionDef, str | None] = WeakKeyDictionary()  # weak, so that modules can go


def support_name(function: Function) -> str | None:
    """The support function that this is a copy of. Its name, layout, comments and docstrings may differ."""
    if function.node not in _names:
        digest = _digest(function.node, function.module.external_name)
        found = (
            name
            for version in _versions()
            for name, known in version.items()
            if known == digest and _uses_only_copies(function.module, function.node, version, {function.node})
        )
        _names[function.node] = next(found, None)
    return _names[function.node]


def current_digests() -> dict[str, str]:
    return {
        name: _digest(ast.parse(text).body[0], lambda node: _PACKAGES.get(node.id))
        for name, text in support_templates().items()
    }


@cache
def _versions() -> list[dict[str, str]]:
    return [current_digests(), *json.loads(RELEASED.read_text(encoding="utf-8"))["releases"].values()]


def _uses_only_copies(module: Module, definition: ast.stmt, version: dict[str, str], seen: set[ast.stmt]) -> bool:
    """Whether each support function, class and constant that it names is that of the same version."""
    for node in ast.walk(definition):
        if isinstance(node, ast.Name) and (known := version.get(_unnumbered(node.id))):
            meanings = module.resolve_node(node)
            if len(meanings) != 1 or isinstance(meaning := meanings[0], External):
                return False
            home, statements = meaning.module, meaning.module.bindings.get(meaning.name, [])
            if len(statements) != 1 or _digest(used := statements[0], home.external_name) != known:
                return False
            if used not in seen:
                seen.add(used)
                if not _uses_only_copies(home, used, version, seen):
                    return False
    return True


def _digest(definition: ast.stmt, package_of: Callable[[ast.Name], str | None]) -> str:
    return hashlib.sha256(" ".join(_tokens(definition, package_of)).encode()).hexdigest()[:32]


def _tokens(definition: ast.stmt, package_of: Callable[[ast.Name], str | None]) -> Iterator[str]:
    """All of a definition but its own name. Empty fields are left out, since each Python adds some."""
    outside = {"name", "returns", "targets"}
    pending: list[object] = [definition]
    while pending:
        item = pending.pop()
        if isinstance(item, ast.Name):
            package = package_of(item)
            yield f"<{package}>" if package in _PACKAGES.values() else _unnumbered(item.id)
        elif isinstance(item, ast.AST):
            fields = {
                field: value
                for field, value in sorted(ast.iter_fields(item))
                if value not in (None, []) and not (item is definition and field in outside)
            }
            yield f"{type(item).__name__}({','.join(fields)})"
            pending += fields.values()
        elif isinstance(item, list):
            kept = [node for node in item if not _is_docstring(node)]
            yield f"[{len(kept)}]"
            pending += kept
        else:
            yield hex(item) if type(item) is int else ascii(item)  # a very long int has no decimal form


def _unnumbered(name: str) -> str:
    return match.group(1) if (match := _PRIVATE.fullmatch(name)) else name


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
