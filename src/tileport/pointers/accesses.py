"""A load or a store through a block pointer, with a mask in place of `boundary_check` and `padding_option`."""

import ast
import re

from tileport.pointers.syntax import REMOVED_KEYWORDS, Access, is_method_call
from tileport.pointers.values import Values
from tileport.pointers.writer import Writer

_REPLACED = (*REMOVED_KEYWORDS, "mask", "other")
_COMMA_AND_SPACES = re.compile(r"(?:\s*,)?[ \t]*")
_UP_TO_THE_COMMA = re.compile(r"(?:[\s)]|#.*)*,")


def rewrite_access(writer: Writer, values: Values, access: Access) -> None:
    site, call, pointer = access.site, access.node, access.arguments["pointer"]
    pointers, mask = values.addressed(access)
    added = [f"mask={mask}"] if mask else []
    if mask and access.operation == "load":
        # A float converts to every type; an integer does not convert to fp8.
        added.append('other=float("nan")' if access.pads_with_nan else "other=0.0")
    if is_method_call(site, call) or len(call.args) != (1 if access.operation == "load" else 2):
        _rebuild(writer, access, pointers, added)
        return
    if pointers != getattr(pointer, "id", None):
        writer.replace(site, pointer, pointers)
    for position, keyword in enumerate(keyword for keyword in call.keywords if keyword.arg in _REPLACED):
        writer.keep_comments(site, keyword.value)
        start, end = writer.source.span(keyword)
        if position == 0 and added:
            indent = writer.source.text[writer.source.line_starts[keyword.lineno - 1] : start]
            writer.replace_span(site, start, end, (f",\n{indent}" if indent.isspace() else ", ").join(added))
        else:
            writer.replace_span(None, *_with_separator(writer, call, keyword), "")


def _rebuild(writer: Writer, access: Access, pointers: str, added: list[str]) -> None:
    """Triton 3.9 takes only the first arguments by position."""
    given = {name: node for name, node in access.arguments.items() if name not in ("pointer", *_REPLACED)}
    value = [writer.embed(given.pop("value"))] if "value" in given else []
    keywords = [f"{name}={writer.embed(node)}" for name, node in given.items()]
    arguments = ", ".join([pointers, *value, *added, *keywords])
    writer.replace(access.site, access.node, f"{writer.tl}.{access.operation}({arguments})")


def _with_separator(writer: Writer, call: ast.Call, keyword: ast.keyword) -> tuple[int, int]:
    """The span that takes a keyword out of its call, with the comma before it. Comments stay."""
    text, (start, end) = writer.source.text, writer.source.span(keyword)
    items: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    comma = _UP_TO_THE_COMMA.match(text, writer.source.span(items[items.index(keyword) - 1])[1])
    assert comma is not None
    if "#" not in text[comma.end() : start]:
        return comma.end() - 1, end
    end = _COMMA_AND_SPACES.match(text, end).end()  # type: ignore[union-attr]  # it matches the empty string
    line_start = writer.source.line_starts[keyword.lineno - 1]
    has_own_line = text[line_start:start].isspace() and text[end] == "\n"
    return (line_start, end + 1) if has_own_line else (start, end)
