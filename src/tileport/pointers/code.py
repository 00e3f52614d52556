"""Expressions as text, with just enough known about them to place brackets."""

from dataclasses import dataclass

from tileport.codegen.printer import Binding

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

    def __str__(self) -> str:
        return self.text

    def within(self, binding: Binding) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def infix(left: Code, operator: str, right: Code) -> Code:
    binding = _BINDINGS[operator]
    tighter = Binding(binding + 1)
    chains = binding in (Binding.SUM, Binding.PRODUCT, Binding.AND, Binding.OR)
    return Code(f"{left.within(binding if chains else tighter)} {operator} {right.within(tighter)}", binding)


def call(function: str, *arguments: object) -> Code:
    return Code(f"{function}({', '.join(map(str, arguments))})")


def conditional(test: Code, then: Code, otherwise: Code) -> Code:
    text = f"{then.within(Binding.OR)} if {test.within(Binding.OR)} else {otherwise}"
    return Code(text, Binding.CONDITIONAL)
