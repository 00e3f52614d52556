"""Words for a file that does not parse, which may only be newer than the running Python."""

import re
import sys

# Each is tried on the line that failed, and only by a Python that lacks it.
_NEWER_SYNTAX = [
    ((3, 11), "`except*`", r"^\s*except\s*\*"),
    ((3, 11), "a star in a subscript or an annotation", r"\w\[(?:[^][]*,\s*)?\*\w|\*\w+:\s*\*\w"),
    ((3, 12), "a `type` statement", r"^\s*type\s+\w+\s*(\[.*\])?\s*="),
    ((3, 12), "a list of type parameters", r"^\s*(async\s+)?(def|class)\s+\w+\s*\["),
    ((3, 12), "an f-string with its own quote or a backslash in a field", r"""(?i)\br?fr?(["']).*\{[^}]*(\1|\\)"""),
    ((3, 13), "a default for a type parameter", r"^\s*(async\s+)?(def|class|type)\s+\w+\s*\[[^]]*="),
    ((3, 14), "a template string", r"""(?i)(?<![\w"'\\%])r?tr?["']"""),
    ((3, 14), "`except A, B` without brackets", r"^\s*except\s+[\w.]+(\s*,\s*[\w.]+)+\s*:"),
    ((3, 15), "a lazy import", r"^\s*lazy\s+(import|from)\s"),
]
_NEVER_VALID = re.compile(r"character U\+|invalid character|null bytes|indent|tabs|too many")


def describe_syntax_error(path: str, lines: list[str], error: SyntaxError) -> str:
    number, running = error.lineno or 1, sys.version_info[:2]
    line = lines[number - 1][:500] if number <= len(lines) else ""
    start = f"{path}:{number}:{error.offset or 1}: syntax error: {error.msg}"
    for version, feature, pattern in reversed(_NEWER_SYNTAX):
        if version > running and re.search(pattern, line):
            return (
                f"{start} (this looks like {feature}, which is newer than Python {_dotted(running)}; "
                f"run tileport with Python {_dotted(version)} or later)"
            )
    if _NEVER_VALID.search(error.msg):
        return start
    return f"{start} (read as Python {_dotted(running)}; for newer syntax, run tileport with a newer Python)"


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
