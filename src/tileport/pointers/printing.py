"""Validates and prints the new terms, and breaks a long address between its summands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tileport.codegen.printer import Binding, Printer, binding_of
from tileport.codegen.term_checks import TermChecker, Unsafe
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.lowered import Assign, Comment, Increment
from tileport.ir.operators import Ops
from tileport.ir.terms import Apply, List, Source, Term, Use, arithmetic
from tileport.pointers.operands import running_offset
from tileport.pointers.vectors import resolved
from tileport.source.edits import Editor
from tileport.source.layout import LINE_WIDTH, MAY_WRAP, wrap

_PLUS = "\0+"
_WIDEST_LINE = 130

Item = Term | tuple[str, Term]  # of a list of arguments or results; the second kind goes by keyword


@dataclass(frozen=True)
class Tuple(List):
    """Of two items or more."""


class CheckedPrinter(Printer):
    address_plus = _PLUS

    def items(self, items: Sequence[Item], separator: str) -> str:
        pairs = [(f"{item[0]}=", item[1]) if isinstance(item, tuple) else ("", item) for item in items]
        return separator.join(label + self.text(_checked(term)) for label, term in pairs)

    def lines(self, lines: Sequence[Assign | Increment | Comment]) -> str:
        for line in (line for line in lines if isinstance(line, Increment)):
            _checked(arithmetic(line.operation, running_offset(line.target), line.value))
        return self.block(
            [one if isinstance(one, Comment) else replace(one, value=_checked(one.value)) for one in lines]
        )

    def printed(self, term: Term) -> tuple[str, Binding]:
        is_choice = isinstance(term, Apply) and term.operation is Ops.SELECT  # untyped, its like arms become one
        text, binding = super().printed(replace(term, type=None) if is_choice else term)
        if isinstance(term, Tuple):
            return f"({text[1:-1]})", binding
        if isinstance(term, Source) and term.use is Use.KEPT and term.node.lineno != term.node.end_lineno:
            return text if binding_of(term.node) is Binding.ATOM else f"({text})", Binding.ATOM
        return text, binding


def _checked(term: Term) -> Term:
    try:
        TermChecker().check(term := resolved(term))
    except Unsafe as error:
        raise Refusal(unsupported.NOT_SHOWN_SAFE, str(error)) from None
    return term


def fitted(text: str, editor: Editor) -> str:
    width = max(LINE_WIDTH, min(max(map(len, editor.source.lines)), _WIDEST_LINE))  # long lines allow some more
    lines = text.split("\n")
    return "\n".join(_fit(one, width, editor.indent_unit) if _PLUS in one or MAY_WRAP in one else one for one in lines)


def _fit(line: str, width: int, indent_unit: str) -> str:
    """An address that is too long for its line goes in brackets, and if need be one summand to a line."""
    line = line.replace(MAY_WRAP, "")
    flat = line.replace(_PLUS, " + ")
    if len(flat.partition("#")[0].rstrip()) <= width:
        return flat
    match = re.fullmatch(r"(\s*)(\w+ = )([^#]*)", line)
    if match and match.group(3).endswith(" else None") and _is_balanced([match.group(3)]):
        indent, target, choice = match.groups()
        inner, (value, _, test) = indent + indent_unit, choice.replace(_PLUS, " + ").rpartition(" if ")
        return f"{indent}{target}(\n{inner}{value}\n{inner}if {test}\n{indent})"
    if match is None or _PLUS not in line or not _is_balanced(match.group(3).split(_PLUS)):
        return "\n".join(wrap(flat, indent_unit))
    indent, target, total = match.groups()
    inner = indent + indent_unit
    joined = total.replace(_PLUS, " + ")
    if len(inner + joined) <= width:
        return f"{indent}{target}(\n{inner}{joined}\n{indent})"
    summands = (inner + total.replace(_PLUS, f"\n{inner}+ ")).split("\n")
    body = (part for summand in summands for part in wrap(summand, indent_unit, is_inside=True))
    return "\n".join([f"{indent}{target}(", *body, f"{indent})"])


def _is_balanced(summands: list[str]) -> bool:
    return all(sum(map(text.count, "([")) == sum(map(text.count, ")]")) for text in summands)
