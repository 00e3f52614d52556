"""Block pointers that no rewrite reaches: in strings that generate code, and outside any kernel."""

import ast
import re
from collections.abc import Collection, Iterator

from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import migration
from tileport.source.files import Location
from tileport.source.modules import TL, Module

_IN_A_STRING = re.compile(r"make_block_ptr(?=\s*\(|['\"])|\btl\.advance(?=\()|\bboundary_check(?=\s*=)")
_MENTION = re.compile(r"make_block_ptr|\.advance\b|boundary_check")


def find_leftovers(module: Module, handled: Collection[ast.FunctionDef]) -> list[Diagnostic]:
    """`handled` are the functions that were searched for block pointers."""
    source = module.source
    lines = {number for number, line in enumerate(source.lines, 1) if _MENTION.search(line)}
    found: dict[int, Diagnostic] = {}
    for node in _expressions(source.tree, sorted(lines), handled):
        if isinstance(node, ast.Attribute):
            if module.external_name(node) in (TL + "make_block_ptr", TL + "advance"):
                message = "it is not called from a function"
                found.setdefault(node.lineno, Diagnostic(migration.OUTSIDE_A_KERNEL, source.locate(node), message))
            continue
        start, end = source.span(node)
        for match in _IN_A_STRING.finditer(source.text, start, end):
            line = source.text.count("\n", 0, match.start()) + 1
            column = match.start() - source.line_starts[line - 1] + 1
            place = Location(source.path, line, column, column + len(match.group()), source.lines[line - 1])
            found.setdefault(line, Diagnostic(migration.OUTSIDE_A_KERNEL, place, f"`{match.group()}` is in a string"))
    return [found[line] for line in sorted(found)]


def _expressions(parent: ast.AST, lines: list[int], handled: Collection[ast.FunctionDef]) -> Iterator[ast.expr]:
    """The strings and attributes that cover one of the lines, less docstrings and those of the handled functions."""
    for node in ast.iter_child_nodes(parent):
        first, last = getattr(node, "lineno", 0), getattr(node, "end_lineno", None) or 2**31
        inside = [line for line in lines if first <= line <= last]
        if not inside or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            continue
        if node in handled:
            continue
        if isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str)):
            yield node
            continue
        if isinstance(node, ast.Attribute):
            yield node
        yield from _expressions(node, inside, handled)
