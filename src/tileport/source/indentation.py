"""Giving the definitions that a rewrite adds the indentation of the file that it started from."""

import ast
import functools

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


def reindented(source: SourceFile, numbers: range, old: str, new: str) -> str:
    """Those lines, with `new` in place of the indentation `old`. Strings stay as they are."""
    literal = _inside_strings(source.tree)
    lines = ((number, source.lines[number - 1]) for number in numbers)
    return "\n".join(
        new + line[len(old) :] if line.strip() and line.startswith(old) and number not in literal else line
        for number, line in lines
    )


def _code_lines(definition: ast.FunctionDef | ast.ClassDef) -> set[int]:
    return set(range(definition.lineno, (definition.end_lineno or 0) + 1)) - _inside_strings(definition)


@functools.lru_cache(maxsize=4)  # a port asks for each statement that it copies
def _inside_strings(root: ast.AST) -> set[int]:
    """The lines that start inside a string that is no docstring."""
    docstrings = {node.value for node in ast.walk(root) if isinstance(node, ast.Expr)}
    strings = (node for node in ast.walk(root) if isinstance(node, ast.Constant | ast.JoinedStr))
    return {
        line
        for node in strings
        if node not in docstrings
        for line in range(node.lineno + 1, (node.end_lineno or 0) + 1)
    }


def _means_the_same(old: SourceFile, new: SourceFile) -> bool:
    """A copy of the user's own helper may be indented unevenly, and then its blocks could shift."""

    def outline(source: SourceFile) -> list[tuple[type, int | None]]:
        return [(type(node), node.end_lineno) for node in ast.walk(source.tree) if isinstance(node, ast.stmt)]

    try:
        return outline(old) == outline(new)
    except InputError:
        return False
