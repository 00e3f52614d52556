"""Giving the definitions that a rewrite adds the indentation of the file that it started from."""

import ast

from tileport.errors import InputError
from tileport.source.files import SourceFile
from tileport.source.kernels import jit_functions
from tileport.source.modules import Module

_OURS = "    "


def indented_like(module: Module, text: str) -> str:
    """`text` is a whole module. Only a new definition whose body is indented by four spaces changes."""
    unit = next((_unit(module.source, function.node) for function in jit_functions(module)), _OURS)
    if unit == _OURS:
        return text
    source = SourceFile(module.source.path, text)
    lines = list(source.lines)
    for node in source.tree.body:
        if not isinstance(node, ast.FunctionDef | ast.ClassDef) or node.name in module.bindings:
            continue
        if _unit(source, node) == _OURS:
            for number in _code_lines(node):
                line = lines[number - 1]
                levels = (len(line) - len(line.lstrip(" "))) // len(_OURS)
                lines[number - 1] = unit * levels + line[levels * len(_OURS) :]
    new = SourceFile(source.path, "\n".join(lines))
    return new.text if _means_the_same(source, new) else text


def _unit(source: SourceFile, definition: ast.FunctionDef | ast.ClassDef) -> str:
    inner, outer = (source.indent_of(node) for node in (definition.body[0], definition))
    return inner[len(outer) :] if inner is not None and outer is not None and len(inner) > len(outer) else _OURS


def _code_lines(definition: ast.FunctionDef | ast.ClassDef) -> set[int]:
    """Less those inside a string that is no docstring."""
    lines = set(range(definition.lineno, (definition.end_lineno or 0) + 1))
    docstrings = {node.value for node in ast.walk(definition) if isinstance(node, ast.Expr)}
    for node in ast.walk(definition):
        if isinstance(node, ast.Constant) and node not in docstrings and "\n" in str(node.value):
            lines -= set(range(node.lineno + 1, (node.end_lineno or 0) + 1))
    return lines


def _means_the_same(old: SourceFile, new: SourceFile) -> bool:
    """A copy of the user's own helper may be indented unevenly, and then its blocks could shift."""

    def outline(source: SourceFile) -> list[tuple[type, int | None]]:
        return [(type(node), node.end_lineno) for node in ast.walk(source.tree) if isinstance(node, ast.stmt)]

    try:
        return outline(old) == outline(new)
    except InputError:
        return False
