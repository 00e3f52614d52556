"""Assignments, arguments and results that hand a block pointer on, with the parts that travel beside it."""

import ast
import re

from tileport.diagnostics.rules import migration
from tileport.ir.lowered import Assign, Increment
from tileport.ir.operators import Ops
from tileport.ir.terms import Apply, Name, Term
from tileport.pointers.flow import Origin, Place, Version, sole_target
from tileport.pointers.holders import Move
from tileport.pointers.layouts import Layout
from tileport.pointers.printing import Item, Tuple
from tileport.pointers.syntax import refusal
from tileport.pointers.values import Values
from tileport.pointers.writer import Writer
from tileport.source.files import SourceFile

_NEXT_TOKEN = re.compile(r"(?:\s|#.*\n)*(.)")


def rewrite_move(writer: Writer, values: Values, layout: Layout, move: Move, receiver: Writer, is_packed: bool) -> None:
    """`receiver` writes the function that holds the target, which may be a parameter that takes a tuple."""
    place, target, value = move.place, move.target, move.value
    is_named = target.origin in (Origin.ASSIGNED, Origin.PARAMETER)
    names = [receiver.variable(layout, target.name, part) for part in layout.carried] if is_named else []
    is_result = isinstance(value, ast.Call) and values.is_helper_result(place, value, move.position)
    if is_result and (not layout.carried or target.origin is Origin.OTHER):
        return
    if is_result and target.origin is Origin.ASSIGNED and getattr(place.statement, "value", None) is value:
        _widen_target(writer, place, target, names)
        return
    if not layout.carried and not values.is_rewritten(place, value):
        return
    pointers = values.pointers(place, value)
    parts = [values.carried(place, value, part) for part in layout.carried if target.origin is not Origin.OTHER]
    if isinstance(place.statement, ast.Assign) and place.statement.value is value and _are_independent(place):
        _assign(writer, move, pointers, dict(zip(names, parts, strict=True)), may_vanish=bool(layout.borrowed))
        return
    if is_packed:
        writer.replace(place, value, Tuple((pointers, *parts)))
        return
    if isinstance(place.parents[value], ast.keyword):
        _replace_with_several(writer, place, value, [pointers, *zip(names, parts, strict=True)])
        return
    if target.origin is Origin.ASSIGNED:
        _widen_target(writer, place, target, names)
    _replace_with_several(writer, place, value, [pointers, *parts])


def _are_independent(place: Place) -> bool:
    """Whether the parts can be assigned one by one: none is computed from a load through the pointer itself."""
    return len(place.calls) < 2 or sum(node.id in place.assigned for node in place.reads) < 2


def _assign(writer: Writer, move: Move, pointers: Term, parts: dict[str, Term], may_vanish: bool) -> None:
    place, name = move.place, move.target.name
    lines = [_assignment(variable, term) for variable, term in parts.items() if not _is_name(term, variable)]
    if _is_name(pointers, name) and (lines or may_vanish):
        writer.keep_comments(place, move.value)
        if lines:
            writer.replace_statement(place, lines)
        else:
            writer.remove(place)
        return
    writer.replace(place, move.value, pointers)
    is_read = any(node.id == name for node in place.reads)
    for line in lines:
        (writer.insert_above if is_read else writer.insert_below)(place, line)


def _assignment(variable: str, term: Term) -> Assign | Increment:
    """With `+=` for one step, which is int64 as the variable is. Several must not be summed among themselves."""
    if isinstance(term, Apply) and term.operation in (Ops.ADD, Ops.SUB) and _is_name(term.operands[0], variable):
        return Increment(variable, term.operands[1], term.operation)
    return Assign(variable, term)


def _is_name(term: Term, name: str) -> bool:
    return isinstance(term, Name) and term.id == name


def _widen_target(writer: Writer, place: Place, target: Version, names: list[str]) -> None:
    written = sole_target(place.statement)
    nodes = [node for node in getattr(written, "elts", [written]) if getattr(node, "id", None) == target.name]
    if names and (len(nodes) != 1 or isinstance(place.statement, ast.AnnAssign)):
        raise refusal(migration.ESCAPES, place, place.statement, "this kind of assignment is not followed")
    if names:
        _replace_with_several(writer, place, nodes[0], [Name(name) for name in (target.name, *names)])


def _replace_with_several(writer: Writer, place: Place, node: ast.expr, items: list[Item]) -> None:
    """The added items go outside any brackets of the node's own, which would make a tuple of them."""
    end = _end_of_brackets(writer.source, place, node)
    if end == writer.source.span(node)[1] or len(items) == 1:
        writer.replace(place, node, *items)
    else:
        writer.replace(place, node, items[0])
        writer.replace_span(place, end - 1, end, items[1:], after="), ")


def _end_of_brackets(source: SourceFile, place: Place, node: ast.expr) -> int:
    parent, (start, end) = place.parents[node], source.span(node)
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
