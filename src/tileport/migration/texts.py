"""From edits of a file's text back to its bytes, and the difference between two files as a patch."""

import difflib
import os
import re
from collections.abc import Iterable

from tileport.errors import InputError
from tileport.source.edits import Splice
from tileport.source.files import SourceFile
from tileport.source.modules import Function

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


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


def encoded_like(source: SourceFile, old: bytes, text: str) -> bytes:
    """In the file's encoding. Each old line keeps its own ending, and a new one takes that of the line it replaces."""
    if source.encode(source.text) == old:
        return source.encode(text)
    raw = old.decode(source.encoding)
    if raw.encode(source.encoding) != old:
        raise InputError(f"{source.path}: writing it as {source.encoding} would change other bytes; save it as UTF-8")
    endings = [line[len(line.rstrip("\r\n")) :] for line in _LINE.findall(raw)]
    before, after = _LINE.findall(source.text), _LINE.findall(text)
    lines = []
    for tag, first, last, start, end in difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        for step, line in enumerate(after[start:end]):
            model = first + step if tag == "equal" else min(first + step, max(last - 1, first), len(endings) - 1)
            lines.append(line.replace("\n", endings[model] or source.newline))
    return "".join(lines).encode(source.encoding)


def patch(path: str, old: bytes, new: bytes) -> bytes:
    """A unified diff that `patch -p0` and `git apply -p0` take."""
    name = os.fsencode(os.path.normpath(path))
    before, after = (re.findall(rb"[^\n]*\n|[^\n]+", data) for data in (old, new))
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, name, name)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
