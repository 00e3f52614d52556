"""Polynomials as Python expressions. This much is the same on the host and in a kernel."""

import functools
from collections.abc import Iterable

from tileport.codegen.code import Binding, Code, call, conditional, infix
from tileport.ir.atoms import Atom, Constant, Global, Guard, Op, Param, atoms, is_op
from tileport.ir.operators import COMPARISONS, MIRRORED, OPPOSITE, Ops
from tileport.ir.poly import Poly


class Printer:
    """Prints what the host can compute from a kernel's arguments."""

    def poly(self, poly: Poly) -> Code:
        return add_up((term, self.term(term)) for term in in_reading_order(poly))

    def term(self, term: Poly) -> Code:
        """One term, without its sign."""
        return functools.reduce(lambda a, b: infix(a, "*", b), self.factors(term))

    def factors(self, term: Poly) -> list[Code]:
        ((monomial, coefficient),) = term.terms.items()
        ordered = sorted(atoms(term), key=lambda atom: (atom.on_host, atom.const, -atom.born))
        factors = [self.atom(atom) for atom in ordered for _ in range(monomial.count(atom))]
        return factors + [Code(str(abs(coefficient)))] * (abs(coefficient) != 1 or not monomial)

    def atom(self, atom: Atom) -> Code:
        if isinstance(atom, Param):
            return Code(atom.name)
        if isinstance(atom, Constant):
            return Code(repr(atom.value).replace("`", "\\x60"))  # which would end a code span in the notes
        if isinstance(atom, Global):
            if not atom.endswith("@"):
                return Code(str(atom.literal), Binding.UNARY)
            # A `tl.constexpr` lacks some of an integer's operators.
            return Code(atom.variable.name) if atom.literal is None else call("int", atom.variable.name)
        assert isinstance(atom, Op)
        return self.operation(atom)

    def operation(self, atom: Op) -> Code:
        name, operands = atom.name, [self.operand(atom, operand) for operand in atom.operands]
        if name in COMPARISONS:
            return self._comparison(atom, name)
        if name in (Ops.SELECT, Ops.WHERE):
            return conditional(*operands)
        if name in (Ops.MIN, Ops.MAX):
            return call(str(name), *operands, width=max(operand.width for operand in operands))
        if name == Ops.CDIV:
            return infix(infix(infix(operands[0], "+", operands[1]), "-", Code("1")), "//", operands[1])
        if name == Ops.NEXT_POWER_OF_2:
            return infix(Code("1"), "<<", Code(f"(int({operands[0]}) - 1).bit_length()"))
        if name == Ops.ITEM:
            return Code(f"{operands[0].within(Binding.ATOM)}[{operands[1]}]")
        if name == Ops.ELEMENTS_IN_16_BYTES:
            return Code(f"16 // {operands[0].within(Binding.ATOM)}.dtype.itemsize", Binding.PRODUCT)
        if name == Ops.IS_NONE:
            return infix(operands[0], "is", Code("None"))
        if name == Ops.NOT:
            return self.guard(Guard(atom.operands[0], False))
        if name == Ops.INVERT:
            return Code(f"~{operands[0].within(Binding.UNARY)}", Binding.UNARY, operands[0].width)
        return infix(operands[0], str(name), operands[1])

    def operand(self, _operation: Op, operand: Poly) -> Code:
        return self.poly(operand)

    def guard(self, guard: Guard) -> Code:
        atom = guard.condition.symbol
        if guard.holds:
            return self.poly(guard.condition)
        if is_op(atom, Ops.IS_NONE):
            return infix(self.poly(atom.operands[0]), "is not", Code("None"))
        if is_op(atom, Ops.EQ, Ops.NE) or (is_op(atom, Ops.LT, Ops.LE) and not atom.operands[0]):
            return self._comparison(atom, OPPOSITE[atom.name])
        return Code(f"not {self.poly(guard.condition).within(Binding.BITWISE)}", Binding.NOT)

    def guards(self, guards: Iterable[Guard]) -> Code:
        return functools.reduce(lambda a, b: infix(a, "and", b), map(self.guard, guards))

    def _comparison(self, atom: Op, name: Ops) -> Code:
        left, right = atom.operands
        if left.constant is not None:
            left, name, right = right, MIRRORED[name], left
        return infix(self.operand(atom, left), str(name), self.operand(atom, right))


def is_negative(term: Poly) -> bool:
    return all(coefficient < 0 for coefficient in term.terms.values())


def in_reading_order(poly: Poly) -> list[Poly]:
    return sorted(poly.summands(), key=lambda term: (is_negative(term), term.constant is not None))


def add_up(terms: Iterable[tuple[Poly, Code]]) -> Code:
    """Each term gives its sign, and its code the magnitude."""
    total = None
    for term, code in terms:
        if total is not None:
            total = infix(total, "-" if is_negative(term) else "+", code)
        elif is_negative(term):
            total = Code(f"-{code.within(Binding.UNARY)}", Binding.UNARY, code.width)
        else:
            total = code
    return total or Code("0")
