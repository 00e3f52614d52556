"""Assignments, arguments and results that hand a block pointer on, with the parts that travel beside it."""

import ast
import re

from tileport.diagnostics.rules import migration
from tileport.pointers.flow import Origin, Site, Version, sole_target
from tileport.pointers.holders import Move
from tileport.pointers.layouts import Layout
from tileport.pointers.syntax import refusal
from tileport.pointers.values import Values
from tileport.pointers.writer import Writer
from tileport.source.files import SourceFile

_NEXT_TOKEN = re.compile(r"(?:\s|#.*\n)*(.)")


def rewrite_move(writer: Writer, values: Values, layout: Layout, move: Move, receiver: Writer) -> None:
    """`receiver` writes the function that holds the target."""
    site, target, value = move.site, move.target, move.value
    is_named = target.origin in (Origin.ASSIGNED, Origin.PARAMETER)
    names = [receiver.variable(layout, target.name, part) for part in layout.carried] if is_named else []
    is_result = isinstance(value, ast.Call) and values.is_helper_result(site, value, move.position)
    if is_result and (not layout.carried or target.origin is Origin.OTHER):
        return
    if is_result and target.origin is Origin.ASSIGNED and getattr(site.statement, "value", None) is value:
        _widen_target(writer, site, target, names)
        return
    if not layout.carried and not values.is_rewritten(site, value):
        return
    pointers = values.pointers(site, value).text
    parts = [values.carried(site, value, part).text for part in layout.carried if target.origin is not Origin.OTHER]
    if isinstance(site.statement, ast.Assign) and site.statement.value is value and _are_independent(site):
        _assign(writer, move, pointers, dict(zip(names, parts, strict=True)), may_vanish=bool(layout.borrowed))
        return
    if isinstance(site.parents[value], ast.keyword):
        parts = [f"{name}={part}" for name, part in zip(names, parts, strict=True)]
    elif target.origin is Origin.ASSIGNED:
        _widen_target(writer, site, target, names)
    _replace_with_several(writer, site, value, [pointers, *parts])


def add_parameters(writer: Writer, layout: Layout, parameter: Version) -> None:
    function = writer.flow.function
    declared = next(argument for argument in function.parameters if argument.arg == parameter.name)
    default = function.defaults.get(parameter.name)
    names = [writer.variable(layout, parameter.name, part) + "=None" * bool(default) for part in layout.carried]
    start, end = writer.source.span(declared)
    end = writer.source.span(default)[1] if default else end
    indent = writer.source.text[writer.source.line_starts[declared.lineno - 1] : start]
    has_own_line = indent.isspace() and writer.source.text[end:].startswith(",\n")
    separator = f",\n{indent}" if has_own_line else ", "
    writer.replace_span(None, start, end, separator.join([writer.source.text[start:end], *names]))


def _are_independent(site: Site) -> bool:
    """Whether the parts can be assigned one by one: none is computed from a load through the pointer itself."""
    return len(site.calls) < 2 or sum(node.id in site.assigned for node in site.reads) < 2


def _assign(writer: Writer, move: Move, pointers: str, parts: dict[str, str], may_vanish: bool) -> None:
    site, name = move.site, move.target.name
    lines = [_assignment(variable, text) for variable, text in parts.items() if variable != text]
    if pointers == name and (lines or may_vanish):
        writer.keep_comments(site, move.value)
        if lines:
            writer.replace_statement(site, "\n".join(lines))
        else:
            writer.remove(site)
        return
    writer.replace(site, move.value, pointers)
    is_read = any(node.id == name for node in site.reads)
    for line in lines:
        (writer.insert_above if is_read else writer.insert_below)(site, line)


def _assignment(variable: str, text: str) -> str:
    """With `+=` for one step. Several must not be summed among themselves, in int32."""
    operator, step = text[len(variable) + 1 : len(variable) + 2], text[len(variable) + 3 :]
    is_bracketed = step.startswith("(") and step.find(")") == len(step) - 1
    is_one_step = is_bracketed or not any(word in step for word in (" + ", " - ", " if "))
    if text.startswith((f"{variable} + ", f"{variable} - ")) and is_one_step:
        return f"{variable} {operator}= {step[1:-1] if is_bracketed else step}"
    return f"{variable} = {text}"


def _widen_target(writer: Writer, site: Site, target: Version, names: list[str]) -> None:
    written = sole_target(site.statement)
    nodes = [node for node in getattr(written, "elts", [written]) if getattr(node, "id", None) == target.name]
    if names and (len(nodes) != 1 or isinstance(site.statement, ast.AnnAssign)):
        raise refusal(migration.ESCAPES, site, site.statement, "this kind of assignment is not followed")
    if names:
        _replace_with_several(writer, site, nodes[0], [target.name, *names])


def _replace_with_several(writer: Writer, site: Site, node: ast.expr, texts: list[str]) -> None:
    """The added items go outside any brackets of the node's own, which would make a tuple of them."""
    end = _end_of_brackets(writer.source, site, node)
    if end == writer.source.span(node)[1] or len(texts) == 1:
        writer.replace(site, node, ", ".join(texts))
    else:
        writer.replace(site, node, texts[0])
        writer.replace_span(site, end - 1, end, ", ".join([")", *texts[1:]]))


def _end_of_brackets(source: SourceFile, site: Site, node: ast.expr) -> int:
    parent, (start, end) = site.parents[node], source.span(node)
    if isinstance(parent, ast.keyword):
        return source.span(parent)[1]
    if not isinstance(parent, ast.Call | ast.Tuple | ast.List):
        return end
    items = [parent.func, *parent.args] if isinstance(parent, ast.Call) else parent.elts
    position, closing = items.index(node), [end]
    while (match := _NEXT_TOKEN.match(source.text, closing[-1])) and match.group(1) == ")":
        closing.append(match.end())
    if position == 0:
        return closing[-1] if match and match.group(1) == "," and len(items) > 1 else end
    opened = re.sub("#.*", "", source.text[source.span(items[position - 1])[1] : start]).count("(")
    return closing[opened - (isinstance(parent, ast.Call) and position == 1)]
