"""Some statements of a module, each under the `if` and `try` statements that hold it, and nothing else of those."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence

from tileport.source.files import SourceFile
from tileport.source.indentation import reindented
from tileport.source.nodes import child_blocks, global_statements

Guard = ast.If | ast.Try
Block = list[ast.stmt]
Path = list[tuple[ast.stmt, Block]]  # each statement around a place, from the outside in, and the block that is meant


def leaves(block: Sequence[ast.stmt], path: Path) -> Iterator[tuple[ast.stmt, Path]]:
    """The statements that are taken whole or not at all."""
    for statement in block:
        if isinstance(statement, Guard):
            for child in child_blocks(statement):
                yield from leaves(child, [*path, (statement, child)])
        else:
            yield statement, path


def path_to(node: ast.stmt, block: Block) -> Path:
    for statement in block:
        for child in child_blocks(statement) if statement is not node else ():
            if child[0].lineno <= node.lineno <= (child[-1].end_lineno or 0):
                return [(statement, child), *path_to(node, child)]
    return []


def deciders(guard: ast.stmt) -> tuple[list[ast.expr], Block]:
    """The expressions and statements that decide which of its statements run."""
    if not isinstance(guard, ast.Try):
        return [guard.test] if isinstance(guard, ast.If) else [], []
    caught = [handler.type for handler in guard.handlers if handler.type]
    raises = [one for handler in guard.handlers for one in handler.body if isinstance(one, ast.Raise)]
    tried, is_past_definition = [], False
    for statement, _ in leaves(guard.body, []):
        is_past_definition |= isinstance(statement, ast.FunctionDef | ast.ClassDef)
        is_probe = isinstance(statement, ast.Import | ast.ImportFrom | ast.Assert | ast.Raise | ast.Expr)
        tried += [statement] if is_probe or not is_past_definition else []
    return caught, [*tried, *raises]


def own_text(source: SourceFile, statement: ast.stmt, siblings: Block) -> str:
    """With the comments that lead up to it, and without its indentation."""
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
    last, indent = statement.end_lineno or 0, source.line_prefix(statement)
    if indent.strip() or any(other.lineno == last for other in siblings if other is not statement):
        return source.segment(statement)  # it shares a line
    return reindented(source, range(_with_comments(source, first, indent), last + 1), indent, "")


def _with_comments(source: SourceFile, line: int, indent: str) -> int:
    """Those at the top of a file are about the file. A string may end in what looks like one."""
    ends = (statement.end_lineno or 0 for statement in global_statements(source.tree.body))
    return source.first_comment_line(
        line, max((end for end in ends if end < line), default=0 if indent else line), indent
    )


class Slice:
    """`text_of` gives that of a statement that is kept, and nothing for any other."""

    def __init__(self, source: SourceFile, text_of: Callable[[ast.stmt, Block], str]) -> None:
        self._source, self._text_of = source, text_of

    def texts(self, block: Block) -> list[str]:
        return [text for statement in block if (text := self._text_of(statement, block) or self._guarded(statement))]

    def _guarded(self, guard: ast.stmt) -> str:
        if not isinstance(guard, Guard):
            return ""
        handlers = guard.handlers if isinstance(guard, ast.Try) else []
        blocks = [guard.body, *(handler.body for handler in handlers), guard.orelse, getattr(guard, "finalbody", [])]
        body, *handled, otherwise, at_last = bodies = [self._block(block) for block in blocks]
        if not any(bodies):
            return ""
        if isinstance(guard, ast.If):
            test = self._source.segment(guard.test)
            clauses = [self._clause(f"if ({test})" if "\n" in test else f"if {test}", guard.test, body, guard)]
            is_elif = len(guard.orelse) == 1 and isinstance(guard.orelse[0], ast.If)
            if is_elif and otherwise and not self._text_of(guard.orelse[0], guard.orelse):
                return f"{clauses[0]}\nel{otherwise}"
        else:
            clauses = [self._clause("try", None, body, guard)]
            for handler, text in zip(handlers, handled, strict=True):
                name = f" as {handler.name}" if handler.name in re.findall(r"\w+", text) else ""
                head = f"except {ast.unparse(handler.type)}{name}" if handler.type else "except"
                clauses.append(self._clause(head, handler, text, guard))
        clauses += [self._clause("else", None, otherwise, guard)] if otherwise else []
        needs_finally = at_last or (isinstance(guard, ast.Try) and not handlers)
        clauses += [self._clause("finally", None, at_last, guard)] if needs_finally else []
        return "\n".join(clauses)

    def _block(self, block: Block) -> str:
        text, was_definition = "", False
        for part in self.texts(block):
            is_definition = re.search(r"^(def|class) ", part, re.MULTILINE) is not None
            text += "\n" * bool(text) * (1 + (is_definition or was_definition)) + part
            was_definition = is_definition
        return text

    def _clause(self, head: str, node: ast.expr | ast.ExceptHandler | None, body: str, guard: Guard) -> str:
        comment = re.search(r":(\s+#[^\"']*)$", self._source.lines[node.lineno - 1]) if node else None
        inner = SourceFile(self._source.path, body or "pass")
        indented = reindented(inner, range(1, len(inner.lines) + 1), "", self._source.indent_unit(guard))
        return f"{head}:{comment[1] if comment else ''}\n{indented}"
