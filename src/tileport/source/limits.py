"""How large a file and a function may be. docs/limits.md sets these beside the largest in real libraries."""

import ast
import itertools
import re

MAX_FILE_BYTES = 8 * 2**20
MAX_FILE_WORDS = 1_000_000  # a syntax tree takes up to a kilobyte for each
MAX_NESTING = 150  # Python's own limit on recursion comes a little later
MAX_FUNCTION_LINES = 10_000
MAX_HELD_NAMES = 10_000_000  # each statement keeps what every name holds
TOO_MANY_HELD_NAMES = f"its statements times its names are more than {MAX_HELD_NAMES:,}"

_WORD = re.compile(r"\w+|[^\w\s]|\n")


def has_too_many_words(text: str) -> bool:
    """Names, numbers, signs and line ends, those in strings and comments too."""
    return len(text) > MAX_FILE_WORDS and any(itertools.islice(_WORD.finditer(text), MAX_FILE_WORDS, None))


def excess_of(function: ast.FunctionDef) -> str | None:
    """The limit that a function is past, if any."""
    if (function.end_lineno or 0) - function.lineno >= MAX_FUNCTION_LINES:
        return f"it has more than {MAX_FUNCTION_LINES:,} lines"
    pending: list[tuple[ast.AST, int]] = [(function, 0)]
    statements = characters = 0
    while pending:
        node, depth = pending.pop()
        if depth > MAX_NESTING:
            return f"its statements and expressions nest more than {MAX_NESTING} deep"
        statements += isinstance(node, ast.stmt)
        # Each level takes a character, so a short line need not be entered.
        if (width := _width(node)) is not None and depth + width < MAX_NESTING:
            characters += width
        else:
            pending += ((child, depth + 1) for child in ast.iter_child_nodes(node))
    # A statement holds half the names on average, and each name takes two characters or more.
    if statements * characters // 4 > MAX_HELD_NAMES and statements * _count_names(function) // 2 > MAX_HELD_NAMES:
        return TOO_MANY_HELD_NAMES
    return None


def _width(node: ast.AST) -> int | None:
    """Of an expression or a simple statement that stands on one line."""
    if isinstance(node, ast.expr | ast.stmt) and node.lineno == node.end_lineno and not hasattr(node, "body"):
        return (node.end_col_offset or 0) - node.col_offset + 1
    return None


def _count_names(function: ast.FunctionDef) -> int:
    return len(
        {node.id for node in ast.walk(function) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    )
