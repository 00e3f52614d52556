"""How large a file and a function may be. docs/limits.md sets these beside the largest in real libraries."""

import ast
import itertools
import re

MAX_FILE_BYTES = 8 * 2**20
MAX_FILE_WORDS = 1_000_000  # a syntax tree takes up to 700 bytes for each
MAX_NESTING = 150  # Python's own limit on recursion comes a little later
MAX_FUNCTION_LINES = 10_000

_WORD = re.compile(r"\w+|[^\w\s]")


def has_too_many_words(text: str) -> bool:
    """Names, numbers and signs, those in strings and comments too."""
    return len(text) > MAX_FILE_WORDS and any(itertools.islice(_WORD.finditer(text), MAX_FILE_WORDS, None))


def excess_of(function: ast.FunctionDef) -> str | None:
    """The limit that a function is past, if any."""
    if (function.end_lineno or 0) - function.lineno >= MAX_FUNCTION_LINES:
        return f"it has more than {MAX_FUNCTION_LINES:,} lines"
    pending: list[tuple[ast.AST, int]] = [(function, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_NESTING:
            return f"its statements and expressions nest more than {MAX_NESTING} deep"
        # Each level takes a character, so a short line need not be entered.
        is_short = (
            isinstance(node, ast.expr | ast.stmt)
            and node.lineno == node.end_lineno
            and depth + (node.end_col_offset or 0) - node.col_offset < MAX_NESTING
        )
        if not is_short:
            pending += ((child, depth + 1) for child in ast.iter_child_nodes(node))
    return None
