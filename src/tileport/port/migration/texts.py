"""Applying edits to a file's text, and the difference between two files as a patch."""

import difflib
import os
import re
from collections.abc import Iterable

from tileport.source.edits import Splice
from tileport.source.modules import Function


def function_splice(function: Function, text: str, first_line: int | None = None) -> Splice:
    """Replace whole lines, from the `def` or from a decorator's line."""
    source, node = function.module.source, function.node
    assert node.end_lineno is not None
    end = source.line_starts[node.end_lineno - 1] + len(source.lines[node.end_lineno - 1])
    return source.line_starts[(first_line or node.lineno) - 1], end, text


def spliced(text: str, splices: Iterable[Splice]) -> str:
    pieces, position = [], 0
    for start, end, new in sorted(splices):
        pieces += [text[position:start], new]
        position = end
    return "".join([*pieces, text[position:]])


def patch(path: str, old: bytes, new: bytes) -> bytes:
    """A unified diff that `patch -p0` and `git apply -p0` take."""
    name = os.fsencode(os.path.normpath(path))
    name += b"\t" * (b" " in name)  # or `patch` would end the name at its first space
    before, after = (re.findall(rb"[^\n]*\n|[^\n]+", data) for data in (old, new))
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, name, name)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
