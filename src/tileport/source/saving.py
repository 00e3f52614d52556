"""From new text for a file back to bytes, in the form that the file was saved in."""

import difflib
import re

from tileport.errors import InputError
from tileport.source.files import SourceFile

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def encoded_like(source: SourceFile, old: bytes, text: str) -> bytes:
    """Each old line keeps its own bytes, and a new one takes the ending of the line that it replaces."""
    if source.encode(source.text) == old:
        return source.encode(text)
    raw = old.decode(source.encoding)
    if raw.encode(source.encoding) != old:
        raise InputError(f"{source.path}: writing it as {source.encoding} would change other bytes; save it as UTF-8")
    saved, before, after = _LINE.findall(raw), _LINE.findall(source.text), _LINE.findall(text)
    lines = []
    for tag, first, last, start, end in difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if tag == "equal":
            lines += saved[first:last]
            continue
        for step, line in enumerate(after[start:end]):
            model = saved[min(first + step, max(last - 1, first), len(saved) - 1)]
            lines.append(line.replace("\n", model[len(model.rstrip("\r\n")) :] or source.newline))
    return "".join(lines).encode(source.encoding)
