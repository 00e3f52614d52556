"""The ways in which people and editors save one and the same Python program."""

import io
import itertools
import re
import tokenize

_COMPOUND = ("if", "elif", "else", "for", "while", "with", "try", "except", "finally", "def", "class", "@")


def _tokens(text):
    return list(tokenize.generate_tokens(io.StringIO(text).readline))


def _edited(text, edits):
    """Each edit is a start, an end and new text, with places as tokens give them."""
    starts = [0, *(match.end() for match in re.finditer("\n", text))]
    for start, end, new in sorted(edits, reverse=True):
        text = text[: starts[start[0] - 1] + start[1]] + new + text[starts[end[0] - 1] + end[1] :]
    return text


def _logical_lines(text):
    """The tokens of each, with the depth of brackets at each token."""
    line, depth, strings = [], 0, 0
    for token in _tokens(text):
        name = tokenize.tok_name[token.type]
        strings += (name == "FSTRING_START") - (name == "FSTRING_END")
        if token.type in (tokenize.INDENT, tokenize.DEDENT) or strings:
            continue
        if line or token.type not in (tokenize.NL, tokenize.COMMENT):
            depth -= token.type == tokenize.OP and token.string in ")]}"
            line.append((token, depth))
            depth += token.type == tokenize.OP and token.string in "([{"
        if token.type == tokenize.NEWLINE:
            yield line
            line = []


def _is_simple(line):
    return line[0][0].string not in _COMPOUND and line[-2][0].type != tokenize.COMMENT


def indented_by(unit):
    def save(text):
        inside = {n for t in _tokens(text) if t.type != tokenize.NL for n in range(t.start[0] + 1, t.end[0] + 1)}
        lines = enumerate(text.split("\n"), 1)
        return "\n".join(
            line if n in inside else re.sub("^(    )+", lambda m: unit * (len(m[0]) // 4), line) for n, line in lines
        )

    return save


def with_semicolons(text):
    lines = list(_logical_lines(text))
    pairs = itertools.pairwise(lines)
    return _edited(
        text,
        [
            (a[-2][0].end, b[0][0].start, "; ")
            for a, b in pairs
            if _is_simple(a) and b[0][0].string not in _COMPOUND and b[0][0].start[0] == a[-1][0].end[0] + 1
            if len(a[0][0].line) - len(a[0][0].line.lstrip()) == b[0][0].start[1]
        ],
    )


def with_bodies_after_the_colon(text):
    lines = list(_logical_lines(text))
    triples = zip(lines, lines[1:], lines[2:], strict=False)
    return _edited(
        text,
        [
            (head[-2][0].end, body[0][0].start, " ")
            for head, body, following in triples
            if head[-2][0].string == ":" and body[0][0].string not in _COMPOUND
            if following[0][0].start[1] < body[0][0].start[1] and body[0][0].start[0] == head[-1][0].end[0] + 1
        ],
    )


def _after(test, new):
    def save(text):
        tokens = (pair for line in _logical_lines(text) for pair in itertools.pairwise(line))
        return _edited(
            text, [(t.end, t.end, new) for (t, depth), (following, _) in tokens if test(t, depth, following)]
        )

    return save


def _before_each_statement(new):
    def save(text):
        starts = [(line[0][0].start[0], 0) for line in _logical_lines(text)]
        return _edited(text, [(start, start, new) for start in starts])

    return save


def _ending_lines_with(new):
    return _after(lambda token, _, following: following.type == tokenize.NEWLINE, new)


def _with_last_semicolons(text):
    return _edited(text, [(line[-2][0].end,) * 2 + (";",) for line in _logical_lines(text) if _is_simple(line)])


def _with_mixed_endings(text):
    return "".join(line + ("\r\n" if number % 3 else "\n") for number, line in enumerate(text.split("\n")[:-1]))


def _utf8(change):
    return lambda text: change(text).encode()


with_accents = _ending_lines_with("  # größe")
with_inner_comments = _after(
    lambda token, depth, following: (
        (token.string == "(" or (token.string == "," and depth > 0)) and following.start[0] == token.end[0]
    ),
    "  # inner (\n            ",
)

# Saving only changes how the text is stored, so a tool's result must be the clean one, saved in the same way.
ENCODINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "Latin-1": lambda text: f"# -*- coding: latin-1 -*-\n{text}".encode("latin-1", errors="replace"),
    "no last newline": lambda text: text.rstrip().encode(),
}
LAYOUTS = {
    "mixed endings": _utf8(_with_mixed_endings),
    "tabs": _utf8(indented_by("\t")),
    "two spaces": _utf8(indented_by("  ")),
    "form feed lines": _utf8(_before_each_statement("\f\n")),
    "form feeds before statements": _utf8(_before_each_statement("\f")),
    "trailing blanks": _utf8(_ending_lines_with(" \t")),
    "line separators in comments": _utf8(_ending_lines_with("  # a\u2028b\x85c\x1cd\fe 漢")),
    "semicolons": _utf8(with_semicolons),
    "last semicolons": _utf8(_with_last_semicolons),
    "bodies after the colon": _utf8(with_bodies_after_the_colon),
    "backslashes": _utf8(
        _after(lambda token, depth, _: token.string in ("=", "+", "+=", "&", "in") and depth == 0, " \\\n            ")
    ),
    "comments in calls": _utf8(with_inner_comments),
}
