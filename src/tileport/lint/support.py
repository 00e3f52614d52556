"""Recognising the support functions that ports carry.

They shift windows and pack bits in ways that no static proof follows, and are tested on the card instead. So a call of
one counts as the access that it performs, and its arguments are linted. A copy that was edited, or that calls an
edited one, is not recognised, and is interpreted like any other helper.
"""

import ast
import re
from functools import cache, lru_cache
from weakref import WeakKeyDictionary

from tileport.port.stamp import is_untouched
from tileport.source.modules import TL, Function, Module, Variable
from tileport.support import support_templates

_PACKAGES = {"tl": TL.removesuffix("."), "triton": "triton"}
_templates_of: WeakKeyDictionary[ast.FunctionDef, str | None] = WeakKeyDictionary()  # weak, so that modules can go


def support_name(function: Function) -> str | None:
    """The template that a function is a copy of. Its name, layout, comments and docstrings may differ."""
    if function.node not in _templates_of:
        _templates_of[function.node] = _find_template(function)
    return _templates_of[function.node]


def _find_template(function: Function) -> str | None:
    parameters = [parameter.arg for parameter in function.parameters]
    for name, template in _parsed().items():
        if not isinstance(template, ast.FunctionDef):
            continue
        is_alike = [parameter.arg for parameter in template.args.args] == parameters
        # An unbroken stamp vouches for the copy, which an earlier release may have written differently.
        if (is_alike and _is_copy(function, template)) or (function.name == name and _is_stamped(function.module)):
            return name
    return None


@lru_cache(maxsize=8)
def _is_stamped(module: Module) -> bool:
    return is_untouched(module.source.text.encode(errors="replace"))


@cache
def _parsed() -> dict[str, ast.stmt]:
    return {name: ast.parse(text).body[0] for name, text in support_templates().items()}


def _is_copy(function: Function, template: ast.FunctionDef) -> bool:
    ours, theirs = ((node.decorator_list, node.args, node.body) for node in (template, function.node))
    return all(_same(function.module, a, b) for a, b in zip(ours, theirs, strict=True))


def _same(module: Module, ours: object, theirs: object) -> bool:
    if isinstance(ours, list) and isinstance(theirs, list):
        ours, theirs = ([node for node in nodes if not _is_docstring(node)] for nodes in (ours, theirs))
        return len(ours) == len(theirs) and all(_same(module, a, b) for a, b in zip(ours, theirs, strict=True))
    if type(ours) is not type(theirs) or not isinstance(ours, ast.AST):
        return type(ours) is type(theirs) and ours == theirs
    if isinstance(ours, ast.Name) and isinstance(theirs, ast.Name):
        return _same_name(module, ours.id, theirs)
    return all(_same(module, getattr(ours, field, None), getattr(theirs, field, None)) for field in ours._fields)


def _same_name(module: Module, ours: str, theirs: ast.Name) -> bool:
    if ours in _PACKAGES:
        return module.external_name(theirs) == _PACKAGES[ours]
    template = _parsed().get(ours)
    if template is None:
        return ours == theirs.id
    meanings = module.resolve_node(theirs)
    if len(meanings) != 1 or not re.fullmatch(rf"_*{ours}[_\d]*", theirs.id):
        return False
    if isinstance(template, ast.FunctionDef):
        return isinstance(meanings[0], Function) and support_name(meanings[0]) == ours
    if isinstance(template, ast.Assign) and isinstance(meanings[0], Variable):
        return _same(meanings[0].module, template.value, meanings[0].value)
    classes = meanings[0].module.bindings.get(meanings[0].name, []) if isinstance(meanings[0], Variable) else []
    return isinstance(template, ast.ClassDef) and all(
        isinstance(copy, ast.ClassDef) and _same(module, [*template.bases, *template.body], [*copy.bases, *copy.body])
        for copy in classes
    )


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
