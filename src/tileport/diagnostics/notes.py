"""`conversion-notes.md`. Other tools write in it too, so only one section is ours, and every other byte stays."""

import codecs
import re
from collections.abc import Iterator

from tileport.errors import InputError

NOTES_FILE = "conversion-notes.md"
SECTION_TITLE = "Tensor-descriptor conversion"
_FENCE = re.compile(rb" {0,3}(`{3,}|~{3,})")
_HEADING = re.compile(rb"(?:\xef\xbb\xbf)? {0,3}#{1,2}(?:[ \t](.*))?")
_MARKUP = re.compile(r"[][\\*<>&|~$]|(?<![^\W_])_|_(?![^\W_])")  # an underscore within a word is plain
_UNDERLINE = re.compile(rb" {0,3}(=+|-+)[ \t]*")


def one_line(text: str) -> str:
    """Text from the user, made safe for a comment or a Markdown code span."""
    return "".join(character if character.isprintable() and character != "`" else "?" for character in text)


def _as_prose(text: str) -> str:
    """With whatever Markdown would read as markup escaped."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def with_section(path: str, old: bytes | None, name: str, body: str) -> bytes:
    if old is not None and old.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path}: it is saved as UTF-16; save it as UTF-8")
    first_break = re.search(rb"\r\n|\r|\n", old or b"")
    newline = first_break.group() if first_break else b"\n"
    if old is None or not old.removeprefix(codecs.BOM_UTF8).strip():
        old = f"# {_as_prose(name)} conversion notes".encode() + newline
    section = f"## {SECTION_TITLE}\n\n{body}\n".encode().replace(b"\n", newline)
    lines = old.splitlines(keepends=True)
    if (ours := find_section(path, old)) is not None:
        mark = codecs.BOM_UTF8 if lines[ours.start].startswith(codecs.BOM_UTF8) else b""
        gap = newline if ours.stop < len(lines) else b""
        return b"".join([*lines[: ours.start], mark, section, gap, *lines[ours.stop :]])
    while not old.endswith(newline * 2):
        old += newline
    return old + section


def find_section(path: str, data: bytes) -> range | None:
    """The lines of our section, its heading included, counted from 0."""
    lines = data.splitlines(keepends=True)
    headings = [*_headings(path, lines), (len(lines), b"")]
    for position, (line, title) in enumerate(headings):
        if b" ".join(title.lower().split()) == SECTION_TITLE.lower().encode():
            return range(line, headings[position + 1][0])
    return None


def _headings(path: str, lines: list[bytes]) -> Iterator[tuple[int, bytes]]:
    """Those of the first two levels, by line, outside fenced code."""
    fence, previous = b"", b""
    for number, whole in enumerate(lines):
        line = whole.rstrip(b"\r\n")
        marker = _FENCE.match(line)
        if fence:
            fence = b"" if marker and marker.group(1).startswith(fence) and not line[marker.end() :].strip() else fence
        elif marker:
            fence = marker.group(1)
        elif heading := _HEADING.fullmatch(line):
            yield number, (heading.group(1) or b"").rstrip(b" \t#")
        elif _UNDERLINE.fullmatch(line) and previous[:1].isalnum():
            yield number - 1, previous
        previous = line
    if fence:
        raise InputError(f"{path}: a code fence is never closed, so its sections cannot be told apart")
