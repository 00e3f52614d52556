"""A load or a store through a block pointer, with a mask in place of `boundary_check` and `padding_option`."""

import ast
import re

from tileport.ir import terms
from tileport.ir.operators import Ops
from tileport.ir.terms import Literal, Source, Term
from tileport.pointers.bools import Bools
from tileport.pointers.storage_types import storage_type
from tileport.pointers.syntax import REMOVED_KEYWORDS, BlockAccess, is_method_call
from tileport.pointers.values import Values
from tileport.pointers.writer import Writer

_REPLACED = (*REMOVED_KEYWORDS, "mask", "other")
_NAN = terms.call(terms.Builtin("float", package=""), Literal("nan"))
_COMMA_AND_SPACES = re.compile(r"(?:\s*,)?[ \t]*")
_UP_TO_THE_COMMA = re.compile(r"(?:[\s)]|#.*)*,")


def rewrite_access(writer: Writer, values: Values, bools: Bools, access: BlockAccess) -> None:
    place, call, pointer = access.place, access.node, access.arguments["pointer"]
    pointers, mask = values.addressed(access)
    added = {"mask": mask} if mask else {}
    is_load = access.operation == "load"
    if mask and is_load:  # A float converts to every type; an integer does not convert to fp8.
        added["other"] = _padding(access)
    needs_cast = is_load and not access.pads_with_nan and bools.matter_in_value(place, call)
    dtype = storage_type(values.base(place, pointer), place.flow.function) if needs_cast else None
    if is_method_call(place, call) or len(call.args) != (1 if is_load else 2):
        new = _rebuilt(writer, access, pointers, added)
        writer.replace(place, call, terms.call(terms.attribute(new, "to"), dtype) if dtype else new)
        return
    if dtype:
        end = writer.source.span(call)[1]
        writer.replace_span(place, end - 1, end, [terms.call(terms.Name("to"), dtype)], after=").")
    if pointers != terms.Name(getattr(pointer, "id", "")) and getattr(pointers, "node", None) is not pointer:
        writer.replace(place, pointer, pointers)
    for position, keyword in enumerate(keyword for keyword in call.keywords if keyword.arg in _REPLACED):
        writer.keep_comments(place, keyword.value)
        if position == 0 and added:
            indent = writer.source.line_prefix(keyword)
            separator = f",\n{indent}" if indent.isspace() else ", "
            writer.replace_span(place, *writer.source.span(keyword), list(added.items()), separator)
        else:
            writer.editor.replace_span(*_with_separator(writer, call, keyword), "")


def _padding(access: BlockAccess) -> Term:
    if access.padded_by is None:
        return _NAN if access.pads_with_nan else Literal(0.0)
    is_nan = terms.Apply((Source(access.padded_by, terms.Use.REPEATED), Literal("nan")), Ops.EQ)
    return terms.select(is_nan, _NAN, Literal(0.0))


def _rebuilt(writer: Writer, access: BlockAccess, pointers: Term, added: dict[str, Term]) -> Term:
    """Triton 3.9 takes only the first arguments by position."""
    kept = {name: node for name, node in access.arguments.items() if name not in ("pointer", *_REPLACED)}
    given = {name: writer.placed(Source(node)) for name, node in kept.items()}
    value = [given.pop("value")] if "value" in given else []
    return terms.call(terms.Builtin(access.operation), pointers, *value, **added, **given)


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
