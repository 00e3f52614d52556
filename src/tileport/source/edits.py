"""Span edits to one function. Text that no edit covers comes through unchanged."""

import ast
import bisect
import io
import re
import tokenize
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tileport.source.files import SourceFile
from tileport.source.layout import GENERATED, on_one_line, wrap_generated_lines
from tileport.source.modules import Function
from tileport.source.nodes import child_blocks

Splice = tuple[int, int, str]

_EMBEDDED = re.compile("\0([0-9]+)\0")  # Python source cannot hold a null character
_SEMICOLON = re.compile(r"[ \t]*;(?=([ \t]*(?:#|$))?)", re.MULTILINE)  # the group: nothing follows it
_REMOVED = "\0removed"


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """The splices must not overlap."""
    pieces, position = [], 0
    for start, end, new in sorted(splices):
        pieces += [text[position:start], new]
        position = end
    return "".join([*pieces, text[position:]])


def function_splice(function: Function, text: str, first_line: int | None = None) -> Splice:
    """Replace whole lines, from the `def` or from a decorator's line."""
    source, node = function.module.source, function.node
    return source.line_starts[(first_line or node.lineno) - 1], source.line_end(node), text


@dataclass
class _StatementEdit:
    above: list[tuple[float, str]] = field(default_factory=list)  # the comments that lead up to it, too
    below: list[tuple[float, str]] = field(default_factory=list)
    replacement: str | None = None
    last: ast.stmt | None = None  # the replacement is laid out already, and reaches to the end of this one's line


class _Place(NamedTuple):
    owner: ast.stmt
    block: list[ast.stmt]
    position: int


class Editor:
    """New text may hold several lines, indented relative to its statement, and may embed nodes of the old."""

    def __init__(self, source: SourceFile, function: ast.FunctionDef) -> None:
        self.source, self.function, self.indent_unit = source, function, source.indent_unit(function)
        self._expressions: dict[ast.expr, str] = {}
        self._statements: dict[ast.stmt, _StatementEdit] = {}
        self._spans: dict[tuple[int, int], str] = {}
        self._embedded: list[tuple[ast.expr, bool, bool]] = []
        self._hoisted: dict[ast.expr, str] = {}
        self._order: list[tuple[int, int, int, ast.expr | ast.stmt | None]] = []

    def embed(self, node: ast.expr, is_hoisted: bool = False, joins_lines: bool = False) -> str:
        """A placeholder for the node's text, with whatever edits it has when the function is rendered."""
        self._embedded.append((node, is_hoisted, joins_lines))
        return f"\0{len(self._embedded) - 1}\0"

    def replace(self, node: ast.expr, text: str) -> None:
        self._expressions[node] = text

    def hoist(self, node: ast.expr, name: str) -> str:
        """Put a name in the node's place, and return a placeholder for what stood there."""
        self._hoisted[node] = name
        return self.embed(node, is_hoisted=True)

    def replace_span(self, start: int, end: int, text: str) -> None:
        self._spans[start, end] = text

    def replace_statement(self, statement: ast.stmt, text: str) -> None:
        self._edit(statement).replacement = text

    def replace_lines(self, first: ast.stmt, last: ast.stmt, text: str) -> None:
        """Statements of one block that have their lines to themselves. The text starts where the first does."""
        self.replace_statement(first, text)
        self._edit(first).last = last

    def remove(self, statement: ast.stmt) -> None:
        self.replace_statement(statement, _REMOVED)

    def insert_above(self, statement: ast.stmt, text: str, order: float = 0) -> None:
        self._edit(statement).above.append((order, text))

    def insert_below(self, statement: ast.stmt, text: str, order: float = 0) -> None:
        self._edit(statement).below.append((order, text))

    def is_elif(self, statement: ast.stmt) -> bool:
        return isinstance(statement, ast.If) and self.source.text.startswith("elif", self.source.span(statement)[0])

    def comments_lost(self, node: ast.expr, kept: Iterable[ast.expr]) -> list[str]:
        """The comments inside a node, less those inside the parts of it that are kept."""
        comments = _comments(self.source.segment(node))
        for part in kept:
            for comment in _comments(self.source.segment(part)):
                comments.remove(comment)
        return comments

    def render(self, first: ast.stmt | ast.expr | None = None) -> str:
        """The function from the line of its first decorator, or of `first`, with its own indentation."""
        self._isolate_edited_statements()
        self._order = sorted(
            [
                *((*self._extent(statement), 0, statement) for statement in self._statements),
                *((*self.source.span(node), 1, node) for node in self._expressions | self._hoisted),
                *((*span, 2, None) for span in self._spans),
            ],
            key=lambda entry: (entry[0], -entry[1], entry[2]),
        )
        first = first or next(iter(self.function.decorator_list), self.function)
        text = self._splice(self.source.line_starts[first.lineno - 1], self._extent(self.function)[1], -1)
        kept = (line for line in text.split("\n") if _REMOVED not in line)
        return wrap_generated_lines("\n".join(kept), self.indent_unit)

    def _edit(self, statement: ast.stmt) -> _StatementEdit:
        if statement not in self._statements:
            self._statements[statement] = _StatementEdit()
            self._give_own_lines(statement)
        return self._statements[statement]

    @cached_property
    def _owners(self) -> dict[ast.stmt, _Place]:
        owners: dict[ast.stmt, _Place] = {}
        pending: list[ast.stmt] = [self.function]
        while pending:
            owner = pending.pop()
            for block in child_blocks(owner):
                owners.update((statement, _Place(owner, block, at)) for at, statement in enumerate(block))
                pending += block
        return owners

    def _indent(self, statement: ast.stmt) -> str:
        if statement is self.function:
            return self.source.line_prefix(statement)
        owner, block, _ = self._owners[statement]
        prefix = self.source.line_prefix(block[0])
        return prefix if prefix.isspace() else self._indent(owner) + self.indent_unit

    def _give_own_lines(self, statement: ast.stmt) -> None:
        """Undo `a; b` and `if x: a` where the statement stands."""
        text, indent = self.source.text, self._indent(statement)
        _, block, position = self._owners[statement]
        is_inline = not self.source.line_prefix(block[0]).isspace()
        first, last = (0, len(block)) if is_inline else (position, position + 1)
        while first and block[first - 1].lineno == statement.lineno:
            first -= 1
        while last < len(block) and block[last].lineno == statement.end_lineno:
            last += 1
        for sibling in block[first:last]:
            if not self.source.line_prefix(sibling).isspace():
                start = end = self.source.span(sibling)[0]
                while text[start - 1] in " \t;":
                    start -= 1
                self._spans[start, end] = "\n" + indent

    def _isolate_edited_statements(self) -> None:
        """A line with new text may be wrapped, which must not take a semicolon into brackets."""
        text, (start, end) = self.source.text, self._extent(self.function)
        if text.find(";", start, end) < 0:
            return
        edits = sorted([*(self.source.span(node) for node in self._expressions | self._hoisted), *self._spans])
        for statement in (statement for statement in self._owners if not child_blocks(statement)):
            start, end = self.source.span(statement)
            first = bisect.bisect_left(edits, (start, start + 1))
            if first < len(edits) and edits[first][0] < end and (semicolon := _SEMICOLON.match(text, end)):
                self._give_own_lines(statement)
                if semicolon.group(1) is not None:
                    self._spans[semicolon.span()] = ""

    def _extent(self, statement: ast.stmt) -> tuple[int, int]:
        """The statement with the comment lines above it and the comment after it."""
        start, end = self.source.span(statement)
        trailing = re.compile(r"[ \t]*;?[ \t]*(#.*)?$", re.MULTILINE).match(self.source.text, end)
        edit = self._statements.get(statement)
        if edit is not None and edit.above and self.source.line_prefix(statement).isspace():
            _, block, position = self._owners[statement]
            floor = block[position - 1].end_lineno or 0 if position else 0
            line = self.source.first_comment_line(statement.lineno, floor, self._indent(statement))
            start = self.source.line_starts[line - 1] + len(self.source.line_prefix(statement))
        if edit is not None and edit.last is not None:
            return start, self.source.line_end(edit.last)
        return start, trailing.end() if trailing else end

    def _splice(self, start: int, end: int, inside: int) -> str:
        """The text between two offsets, with the edits in it. `inside` is the rank of the edit that asks."""
        pieces, position = [], start
        first = bisect.bisect_left(self._order, start, key=lambda entry: entry[0])
        for edit_start, edit_end, rank, node in map(self._order.__getitem__, range(first, len(self._order))):
            if edit_start >= end:
                break
            is_outer = (edit_start, edit_end) == (start, end) and rank <= inside
            if edit_start >= position and edit_end <= end and not is_outer:
                pieces += [self.source.text[position:edit_start], self._edited(edit_start, edit_end, node)]
                position = edit_end
        return "".join([*pieces, self.source.text[position:end]])

    def _edited(self, start: int, end: int, node: ast.expr | ast.stmt | None) -> str:
        if node is None:
            return self._expand(self._spans[start, end])
        if isinstance(node, ast.expr):
            return self._hoisted.get(node) or GENERATED + self._expand(self._expressions[node])
        edit, indent = self._statements[node], self._indent(node)
        own_start, own_end = self.source.span(node)
        if edit.replacement is None:
            body = self._splice(start, end, 0)
        elif edit.last is not None:
            body = self.source.text[start:own_start] + self._expand(edit.replacement)
        else:
            text = self.source.text
            body = text[start:own_start] + self._block(edit.replacement, indent) + text[own_end:end]
        above, below = (sorted(lines, key=lambda line: line[0]) for lines in (edit.above, edit.below))
        lines = [
            *(self._block(text, indent) for _, text in above),
            body,
            *(self._block(text, indent) for _, text in below),
        ]
        return lines[0] + "".join(f"\n{indent}{line}" if line else "\n" for line in lines[1:])

    def _block(self, text: str, indent: str) -> str:
        lines = [GENERATED + line.replace("\t", self.indent_unit) if line else "" for line in text.split("\n")]
        return self._expand(f"\n{indent}".join(lines))

    def _expand(self, text: str) -> str:
        def embedded(match: re.Match[str]) -> str:
            node, is_hoisted, joins_lines = self._embedded[int(match.group(1))]
            if is_hoisted and node in self._expressions:
                return self._expand(self._expressions[node])
            own = self._splice(*self.source.span(node), int(is_hoisted))
            return on_one_line(own) if joins_lines else own

        return _EMBEDDED.sub(embedded, text)


def _comments(expression: str) -> list[str]:
    if "#" not in expression:
        return []
    tokens = tokenize.generate_tokens(io.StringIO(f"({expression}\n)").readline)
    return [token.string for token in tokens if token.type == tokenize.COMMENT]
