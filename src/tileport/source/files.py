"""A Python file as its author saved it: decoded, parsed, and with exact positions."""

import ast
import contextlib
import io
import os
import re
import tokenize
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tileport.errors import InputError
from tileport.source.limits import MAX_FILE_BYTES, MAX_FILE_WORDS, has_too_many_words
from tileport.source.syntax import describe_syntax_error

Located = ast.expr | ast.stmt | ast.arg | ast.keyword | ast.alias
DEFAULT_INDENT = "    "


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


@dataclass(frozen=True, order=True)
class Location:
    """A place in a file, detached from its syntax tree. Lines and columns count from 1, in characters."""

    path: str
    line: int
    column: int = 1
    end_column: int = 1
    text: str = ""

    def as_json(self) -> dict[str, Any]:
        return {"file": self.path, "line": self.line, "column": self.column}

    def __str__(self) -> str:
        path = self.path.replace("\n", "\ufffd")  # or a file's name could forge a line of a report
        return f"{path}:{self.line}:{self.column}"


@dataclass(frozen=True, eq=False)
class SourceFile:
    """`text` always ends its lines with a line feed. `saving.encoded_like` gives back the file's own form."""

    path: str
    text: str
    encoding: str = "utf-8"
    newline: str = "\n"

    @cached_property
    def tree(self) -> ast.Module:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # a doubtful escape in the user's strings is not our business
                return ast.parse(self.text)
        except SyntaxError as error:
            raise InputError(describe_syntax_error(self.path, self.lines, error)) from error
        except ValueError as error:
            raise InputError(f"{self.path}: not Python source: {error}") from error
        except (RecursionError, MemoryError) as error:
            raise InputError(f"{self.path}: nested too deeply to parse") from error

    @cached_property
    def real_path(self) -> str:
        return os.path.realpath(self.path)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")  # not splitlines, which also breaks at form feeds

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def offset(self, line: int, byte_column: int) -> int:
        text = self.lines[line - 1]
        column = byte_column if text.isascii() else len(text.encode()[:byte_column].decode())
        return self.line_starts[line - 1] + column

    def span(self, node: Located) -> tuple[int, int]:
        assert node.end_lineno is not None and node.end_col_offset is not None
        return self.offset(node.lineno, node.col_offset), self.offset(node.end_lineno, node.end_col_offset)

    def segment(self, node: Located) -> str:
        start, end = self.span(node)
        return self.text[start:end]

    def line_prefix(self, statement: Located) -> str:
        """What stands before the statement on its first line."""
        return self.text[self.line_starts[statement.lineno - 1] : self.span(statement)[0]]

    def indent_unit(self, definition: ast.FunctionDef | ast.ClassDef | ast.If | ast.Try) -> str:
        """By how much its body is indented."""
        inner, outer = self.line_prefix(definition.body[0]), self.line_prefix(definition)
        return inner[len(outer) :] if inner.isspace() and len(inner) > len(outer) else DEFAULT_INDENT

    def line_end(self, node: Located) -> int:
        """The offset at which the node's last line ends."""
        assert node.end_lineno is not None
        return self.line_starts[node.end_lineno - 1] + len(self.lines[node.end_lineno - 1])

    def decorator_line(self, decorator: ast.expr) -> int:
        """That of its `@`. A decorator in brackets starts below it."""
        return next(line for line in range(decorator.lineno, 0, -1) if self.lines[line - 1].lstrip().startswith("@"))

    def first_comment_line(self, line: int, floor: int = 0, indent: str | None = None) -> int:
        """Of the comments that lead up to a line, below the line `floor` and at one indentation or any."""
        while line - 1 > floor and (above := self.lines[line - 2]).lstrip().startswith("#"):
            if indent not in (None, indentation(above)):
                break
            line -= 1
        return line

    def start_of_definition(self, node: ast.stmt) -> int:
        """The offset of a top-level statement, with its decorators and the comments that lead up to it."""
        decorators = getattr(node, "decorator_list", ())
        line = self.decorator_line(decorators[0]) if decorators else node.lineno
        position = self.tree.body.index(node)
        floor = self.tree.body[position - 1].end_lineno or 0 if position else line
        return self.line_starts[self.first_comment_line(line, floor, indent="") - 1]

    def locate(self, node: Located) -> Location:
        start, end = (offset - self.line_starts[node.lineno - 1] for offset in self.span(node))
        text = self.lines[node.lineno - 1]
        return Location(self.path, node.lineno, start + 1, min(end, len(text)) + 1, text)

    def encode(self, text: str) -> bytes:
        return text.replace("\n", self.newline).encode(self.encoding)


def read_bytes(path: str) -> bytes:
    try:
        if Path(path).exists() and not Path(path).is_file():
            raise InputError(f"cannot read {path}: it is not a regular file")
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    return data


def decode(path: str, data: bytes) -> SourceFile:
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        text = data.decode(encoding)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise InputError(f"{path}: cannot decode it; save it as UTF-8 or add a coding line ({error})") from error
    if has_too_many_words(text):
        raise InputError(f"{path}: more than the limit of {MAX_FILE_WORDS:,} words and signs")
    first_break = re.search("\r\n|\r|\n", text)
    newline = first_break.group() if first_break else "\n"
    return SourceFile(path, _without_page_breaks(re.sub("\r\n?", "\n", text)), encoding, newline)


def _without_page_breaks(text: str) -> str:
    """A form feed before code only restarts the count of its indentation. Gone, it cannot pass for indentation."""
    if "\f" not in text:
        return text
    lines, starts_statement = text.split("\n"), True
    with contextlib.suppress(SyntaxError, ValueError, tokenize.TokenError):  # the parser reports those
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            if token.type == tokenize.NEWLINE:
                starts_statement = True
            elif starts_statement and token.string.strip():
                line, column = token.start
                lines[line - 1] = lines[line - 1][lines[line - 1].rfind("\f", 0, column) + 1 :]
                starts_statement = token.type == tokenize.COMMENT
    return "\n".join(lines)


def read_source(path: str) -> SourceFile:
    return decode(path, read_bytes(path))
