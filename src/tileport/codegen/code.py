"""Expressions as text, with just enough known about them to place brackets and casts."""

import ast
import enum
from collections.abc import Iterable
from dataclasses import dataclass

from tileport.ir.atoms import Width


class Binding(enum.IntEnum):
    """Python's operator precedence, loosest first."""

    CONDITIONAL = enum.auto()
    OR = enum.auto()
    AND = enum.auto()
    NOT = enum.auto()
    COMPARISON = enum.auto()
    BITWISE = enum.auto()  # all of them, so that mixed ones get brackets
    SUM = enum.auto()
    PRODUCT = enum.auto()
    UNARY = enum.auto()
    ATOM = enum.auto()


_BINDINGS = {
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!=", "is", "is not"), Binding.COMPARISON),
    **dict.fromkeys(("&", "|", "^", "<<", ">>"), Binding.BITWISE),
    **dict.fromkeys(("*", "//", "%"), Binding.PRODUCT),
    "+": Binding.SUM,
    "-": Binding.SUM,
    "and": Binding.AND,
    "or": Binding.OR,
}


@dataclass(frozen=True)
class Code:
    text: str
    binding: Binding = Binding.ATOM
    width: Width = Width.NARROW

    def __str__(self) -> str:
        return self.text

    def within(self, binding: Binding) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def infix(left: Code, operator: str, right: Code) -> Code:
    binding = _BINDINGS[operator]
    tighter = Binding(binding + 1)
    chains = binding in (Binding.SUM, Binding.PRODUCT, Binding.AND, Binding.OR)
    width = Width.NARROW if binding <= Binding.COMPARISON else max(left.width, right.width)
    return Code(f"{left.within(binding if chains else tighter)} {operator} {right.within(tighter)}", binding, width)


def call(function: str, *arguments: object, width: Width = Width.NARROW) -> Code:
    return Code(f"{function}({', '.join(map(str, arguments))})", width=width)


def listed(items: Iterable[object]) -> str:
    return f"[{', '.join(map(str, items))}]"


def conditional(test: Code, then: Code, otherwise: Code) -> Code:
    text = f"{then.within(Binding.OR)} if {test.within(Binding.OR)} else {otherwise}"
    return Code(text, Binding.CONDITIONAL, max(then.width, otherwise.width))


def binding_of(node: ast.expr) -> Binding:
    if isinstance(node, ast.BinOp):
        if isinstance(node.op, ast.Add | ast.Sub):
            return Binding.SUM
        return Binding.PRODUCT if isinstance(node.op, ast.Mult | ast.FloorDiv | ast.Mod | ast.Div) else Binding.BITWISE
    if isinstance(node, ast.Compare):
        return Binding.COMPARISON
    is_primary = isinstance(node, ast.Name | ast.Call | ast.Subscript | ast.Attribute)
    return Binding.ATOM if is_primary else Binding.CONDITIONAL
