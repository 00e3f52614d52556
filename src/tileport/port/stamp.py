"""The first and last lines of a port: where it came from, and whether anyone has edited it."""

import hashlib
import itertools
import re
import tokenize
from collections.abc import Sequence

from tileport.diagnostics.notes import NOTES_FILE, one_line
from tileport.errors import InputError
from tileport.source.files import SourceFile, decode
from tileport.source.fingerprint import fingerprint

FORMAT_VERSION = 2
_STAMP = re.compile(r"\n# tileport: format=(?P<format>[12]) sha256=(?P<digest>[0-9a-f]+)\s*\Z")
_SPDX = re.compile(r"#\s*SPDX-(License-Identifier|FileCopyrightText):")
_CODING = re.compile(r"#.*coding[:=]")
_EXEMPTION = re.compile(r"#\s*(ruff|flake8):\s*noqa")  # of the whole file, from a linter's rules
_NOTICE = re.compile(r"copyright|licen[cs]e", re.IGNORECASE)


def header(
    source: SourceFile, kernels: Sequence[str], shown_path: str, has_notes: bool = False, remarks: Sequence[str] = ()
) -> str:
    opening = itertools.takewhile(
        lambda line: line.startswith("#") or not line.strip(), (line.lstrip("\f") for line in source.lines)
    )
    comments = [line.rstrip() for line in opening if not line.startswith("#!") and not _CODING.match(line)]
    spdx = [line for line in source.lines[:200] if _SPDX.match(line)]
    lines = [
        *spdx,
        *["#"] * bool(spdx),
        f"# Tensor-descriptor conversion of {', '.join(kernels)}.",
        f"# Original: {one_line(shown_path)}",
        *(f"# {one_line(remark)}" for remark in remarks),
    ]
    if has_notes:
        lines.append(f"# Changes summarized in {one_line(shown_path.rpartition('/')[0])}/{NOTES_FILE}.")
    if any(map(_CODING.match, lines[:2])):  # a name or a path would read as the file's encoding
        lines.insert(0, "# coding: utf-8")
    # A licence asks for its notice to stay with the code.
    paragraphs = "\n".join(line for line in comments if not _SPDX.match(line)).strip().split("\n\n")
    notices = [paragraph.strip() for paragraph in paragraphs if _NOTICE.search(paragraph)]
    exemptions = "\n".join(line for line in source.lines if _EXEMPTION.match(line) and line not in "".join(notices))
    return "\n\n".join(filter(None, ["\n".join(lines), *notices, exemptions])) + "\n\n"


def stamped(text: str, provenance: str) -> str:
    text += f"\n\n{provenance}"
    return f"{text}\n# tileport: format={FORMAT_VERSION} sha256={_digest(fingerprint(text))}\n"


def is_untouched(data: bytes) -> bool:
    """Formatting is no edit. Nor are line endings, which a checkout may change."""
    text = re.sub("\r\n?", "\n", data.decode(errors="replace"))
    if (stamp := _STAMP.search(text)) is None:
        return False
    if stamp["format"] == "1":  # a digest of the text itself
        return stamp["digest"] == _digest(text[: stamp.start()])
    try:
        return stamp["digest"] == _digest(fingerprint(_STAMP.sub("", decode("", data).text)))
    except (InputError, SyntaxError, tokenize.TokenError):
        return False


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
