"""The difference between two files, as a patch."""

import difflib
import os
import re


def patch(path: str, old: bytes, new: bytes) -> bytes:
    """A unified diff that `patch -p0` and `git apply -p0` take."""
    name = os.fsencode(os.path.normpath(path))
    name += b"\t" * (b" " in name)  # or `patch` would end the name at its first space
    before, after = (re.findall(rb"[^\n]*\n|[^\n]+", data) for data in (old, new))
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, name if old else b"/dev/null", name)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
