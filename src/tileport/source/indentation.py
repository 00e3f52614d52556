"""Giving the definitions that a rewrite adds the indentation of the file that it started from."""

import ast

from tileport.errors import InputError
from tileport.source.files import DEFAULT_INDENT, SourceFile
from tileport.source.kernels import jit_functions
from tileport.source.modules import Module


def indented_like(module: Module, text: str) -> str:
    """`text` is a whole module. Only a new definition whose body is indented by four spaces changes."""
    unit = next((module.source.indent_unit(function.node) for function in jit_functions(module)), DEFAULT_INDENT)
    if unit == DEFAULT_INDENT:
        return text
    source = SourceFile(module.source.path, text)
    lines = list(source.lines)
    for node in source.tree.body:
        if not isinstance(node, ast.FunctionDef | ast.ClassDef) or node.name in module.bindings:
            continue
        if source.indent_unit(node) == DEFAULT_INDENT:
            for number in _code_lines(node):
                line = lines[number - 1]
                levels = (len(line) - len(line.lstrip(" "))) // len(DEFAULT_INDENT)
                lines[number - 1] = unit * levels + line[levels * len(DEFAULT_INDENT) :]
    new = SourceFile(source.path, "\n".join(lines))
    return new.text if _means_the_same(source, new) else text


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
