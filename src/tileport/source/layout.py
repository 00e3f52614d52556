"""Breaking generated lines that are too long, at their brackets. The user's own lines are left as they are."""

import ast
import itertools
import re
from collections.abc import Iterator

from tileport.source.files import DEFAULT_INDENT, indentation

GENERATED = "\0generated"  # marks a line, anywhere in it
MAY_WRAP = "\0changed"  # likewise, for a line that its writer breaks itself
LINE_WIDTH = 120
_STRING = r"""'(?:\\.|[^'\\])*'|[rbf]?"(?:\\.|[^"\\])*["]"""
_TOKEN = re.compile(_STRING + r"|#.*|[][(){},]")
_STATEMENT = re.compile(r"""(\s*(?:\w+(?:, \w+)* = |\w+ [-+*]= |(?:el)?if (?=.*:$)))((?:[^#;=]|[=!<>]=)+?)(:?)""")
_ITEM = re.compile(r"""(\s*(?:\w+=(?!=)|_+: )?)((?:[^#;=,:]|[=!<>]=)+)(,?)""")  # of a call, a list or a dict
# Where an expression is broken, loosest first.
_BREAKS = (r"(?<=,) ", r" (?=if |else )", r" (?=or )", r" (?=and )", r" (?=[<>=!]=? )", r" (?=[&|] )", r" (?=[-+] )")


def wrap_generated_lines(text: str, indent_unit: str) -> str:
    lines: list[str] = []
    for line in text.split("\n"):
        lines += wrap(line.replace(GENERATED, ""), indent_unit) if GENERATED in line else [line]
    plain, wrapped = text.replace(GENERATED, ""), "\n".join(lines)
    # A line of the author's may look like a statement, and be a part of one.
    return wrapped if wrapped == plain or _syntax(wrapped) == _syntax(plain) else plain


def _syntax(marked: str) -> str | None:
    function = marked.replace(MAY_WRAP, "").replace("\0", "")  # a null character also marks a place to break
    try:
        return ast.dump(ast.parse(("if 1:\n" if function[0].isspace() else "") + function))
    except (SyntaxError, RecursionError):
        return None


def on_one_line(expression: str) -> str:
    """Unless it holds a comment or a string."""
    if re.search(r"""[#"'\\]""", expression):
        return expression
    return re.sub(r"\s*\n\s*", " ", re.sub(r"(?<=[(\[])\s*\n\s*|\s*\n\s*(?=[)\]])", "", expression))


def wrap(line: str, indent_unit: str = DEFAULT_INDENT, is_inside: bool = False) -> list[str]:
    """`is_inside` says that brackets are around the line."""
    if len(line.expandtabs(4)) <= LINE_WIDTH:
        return [line]
    if (parts := _wrap_at_operators(line, indent_unit, is_inside)) is not None:
        return parts
    group = max(_bracket_groups(line), key=lambda cuts: cuts[-1] - cuts[0], default=None)
    if group is None or group[-1] - group[0] < 20:
        return [line]
    indent = indentation(line)
    inner = indent + indent_unit
    head, content, tail = line[: group[0] + 1], line[group[0] + 1 : group[-1]], indent + line[group[-1] :]
    if len((inner + content).expandtabs(4)) <= LINE_WIDTH or len(group) == 2:
        body = wrap(inner + content, indent_unit, is_inside=True)
    else:
        items = [line[start + 1 : end].strip() for start, end in itertools.pairwise(group)]
        body = [part for item in items if item for part in wrap(f"{inner}{item},", indent_unit, is_inside=True)]
    return [*wrap(head, indent_unit), *body, *wrap(tail, indent_unit)]


def _wrap_at_operators(line: str, indent_unit: str, is_inside: bool) -> list[str] | None:
    """A line for each part of a tuple, a conditional, a test or a sum, if that is the whole of a value."""
    outline = re.sub(_STRING, lambda string: "_" * len(string[0]), line)
    for cuts in _bracket_groups(line):
        outline = outline[: cuts[0]] + "_" * (cuts[-1] + 1 - cuts[0]) + outline[cuts[-1] + 1 :]
    match = (_ITEM if is_inside else _STATEMENT).fullmatch(outline)
    if match is None or re.search(r"[][(){}\"'\\]|\b(for|lambda)\b", outline):  # it may go on in another line
        return None
    start, end = match.span(2)
    found = ([space.start() for space in re.compile(one).finditer(outline, start, end)] for one in _BREAKS)
    if not (cuts := next(filter(None, found), [])):
        return None
    head, indent = line[:start], indentation(line)
    parts = [line[first:last].strip() for first, last in itertools.pairwise([start, *cuts, end])]
    if not head.strip():
        parts[-1] += line[end:]
        return [piece for part in parts for piece in wrap(indent + part, indent_unit, is_inside=True)]
    parts[-1] += "," * (parts[0].endswith(",") and not parts[-1].endswith(","))
    body = [piece for part in parts for piece in wrap(indent + indent_unit + part, indent_unit, is_inside=True)]
    return [f"{head}(", *body, f"{indent}){line[end:]}"]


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
