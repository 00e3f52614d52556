"""Breaking generated lines that are too long, at their brackets. The user's own lines are left as they are."""

import itertools
import re
from collections.abc import Iterator

from tileport.source.files import DEFAULT_INDENT, indentation

GENERATED = "\0generated"  # marks a line, anywhere in it
LINE_WIDTH = 120
_TOKEN = re.compile(r"""[rbf]?"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|#.*|[][(){},]""")
_CONDITIONAL = re.compile(r"""(\s*)(\w+ [-+*]?= |"\w+": )([^#;,"']+?) (if [^#;,"']+?) (else [^#;,"']+)(,?)""")


def wrap_generated_lines(text: str, indent_unit: str) -> str:
    lines: list[str] = []
    for line in text.split("\n"):
        lines += wrap(line.replace(GENERATED, ""), indent_unit) if GENERATED in line else [line]
    return "\n".join(lines)


def wrap(line: str, indent_unit: str = DEFAULT_INDENT) -> list[str]:
    if len(line.expandtabs(4)) <= LINE_WIDTH:
        return [line]
    if (arms := _wrap_conditional(line, indent_unit)) is not None:
        return arms
    group = max(_bracket_groups(line), key=lambda cuts: cuts[-1] - cuts[0], default=None)
    if group is None or group[-1] - group[0] < 20:
        return [line]
    indent = indentation(line)
    inner = indent + indent_unit
    head, content, tail = line[: group[0] + 1], line[group[0] + 1 : group[-1]], indent + line[group[-1] :]
    if len((inner + content).expandtabs(4)) <= LINE_WIDTH or len(group) == 2:
        body = wrap(inner + content, indent_unit)
    else:
        items = [line[start + 1 : end].strip() for start, end in itertools.pairwise(group)]
        body = [part for item in items if item for part in wrap(f"{inner}{item},", indent_unit)]
    return [*wrap(head, indent_unit), *body, *wrap(tail, indent_unit)]


def _wrap_conditional(line: str, indent_unit: str) -> list[str] | None:
    """`name = a if test else b`, or such an entry of a dict, with a line for each of the three."""
    outline = line
    for cuts in _bracket_groups(line):
        outline = outline[: cuts[0]] + "_" * (cuts[-1] + 1 - cuts[0]) + outline[cuts[-1] + 1 :]
    match = _CONDITIONAL.fullmatch(outline)
    if match is None or re.search(r"(?<![=!<>])=(?!=)", match.group(3)):  # a second target
        return None
    indent, target, *arms, comma = (line[slice(*match.span(group))] for group in range(1, 7))
    parts = [part for arm in arms for part in wrap(indent + indent_unit + arm, indent_unit)]
    return [f"{indent}{target}(", *parts, f"{indent}){comma}"]


def _bracket_groups(line: str) -> Iterator[list[int]]:
    """For each outermost pair of brackets, where it opens, where its commas are, and where it closes."""
    depth, cuts = 0, []
    for token in _TOKEN.finditer(line):
        text = token.group()
        if text in "([{":
            depth += 1
            if depth == 1:
                cuts = [token.start()]
        elif text in ")]}" and depth:
            depth -= 1
            if depth == 0:
                yield [*cuts, token.start()]
        elif text == "," and depth == 1:
            cuts.append(token.start())
