"""`# tileport: ignore[CODE, ...]` comments."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator

from tileport.diagnostics.messages import Diagnostic
from tileport.source.files import SourceFile
from tileport.source.nodes import child_blocks

_COMMENT = re.compile(r"#\s*tileport:\s*ignore\s*\[([^\]]*)\]")


class Ignores:
    """A comment covers its statement, or the next one if it has a line to itself. On a `def` it covers the function."""

    def __init__(self, source: SourceFile) -> None:
        self._covered: list[tuple[range, set[str]]] = []
        if not _COMMENT.search(source.text):
            return
        spans = list(_spans(source.tree.body))
        for token in tokenize.generate_tokens(io.StringIO(source.text).readline):
            if token.type != tokenize.COMMENT or not (lists := _COMMENT.findall(token.string)):
                continue
            line, codes = token.start[0], set(re.findall(r"\w+", " ".join(lists).upper()))
            self._covered.append((range(line, line + 1), codes))
            stands_alone = token.line.lstrip().startswith("#")
            owners = (lines for head, lines in spans if line in head or (stands_alone and head.start > line))
            self._covered.append((next(owners, range(0)), codes))

    def cover(self, diagnostic: Diagnostic) -> bool:
        return any(
            diagnostic.location.line in lines and diagnostic.rule.code in codes for lines, codes in self._covered
        )


def _spans(block: list[ast.stmt]) -> Iterator[tuple[range, range]]:
    """For each statement in order: its own lines, without any block, and the lines that a comment there covers."""
    for statement in block:
        assert statement.end_lineno is not None
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", [])))
        blocks = child_blocks(statement)
        whole = range(first, statement.end_lineno + 1)
        head = range(first, _end_of_head(statement) + 1) if blocks else whole
        yield head, whole if isinstance(statement, ast.FunctionDef) else head
        for child in blocks:
            yield from _spans(child)


def _end_of_head(statement: ast.stmt) -> int:
    parts = [part for part in ast.iter_child_nodes(statement) if isinstance(part, ast.expr | ast.arguments)]
    ends = (getattr(node, "end_lineno", 0) for part in parts for node in ast.walk(part))
    last = max([statement.lineno, *ends])
    return last + (last > statement.lineno)  # a head of several lines usually closes its bracket on one more
