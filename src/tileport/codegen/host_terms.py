"""Polynomials as terms, in Python's exact integers. `device_terms` adds what differs in a kernel."""

import functools
from collections.abc import Iterable

from tileport.codegen.printer import Printer
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import Atom, Constant, Global, Guard, Op, Param, atoms, is_op
from tileport.ir.dtypes import IntType
from tileport.ir.operators import COMPARISONS, MIRRORED, OPPOSITE, Ops
from tileport.ir.poly import ONE, Poly
from tileport.ir.terms import (
    Apply,
    Builtin,
    Literal,
    Name,
    Subscript,
    Term,
    arithmetic,
    attribute,
    call,
    joined,
    number,
    support,
)


class HostTerms:
    """What the host can compute from a kernel's arguments."""

    def poly(self, poly: Poly) -> Term:
        return self.total((term, self.product(self.factors(term))) for term in in_reading_order(poly))

    def total(self, summands: Iterable[tuple[Poly, Term]]) -> Term:
        """Each polynomial gives a sign, and its term the magnitude."""
        total = None
        for sign, term in summands:
            if total is not None:
                total = self.arithmetic(Ops.SUB if is_negative(sign) else Ops.ADD, total, term)
            else:
                total = self.arithmetic(Ops.NEG, term) if is_negative(sign) else term
        return total or number(0)

    def product(self, factors: list[Term]) -> Term:
        return functools.reduce(functools.partial(self.arithmetic, Ops.MUL), factors)

    def factors(self, term: Poly) -> list[Term]:
        """Of one term, without its sign."""
        ((monomial, coefficient),) = term.terms.items()
        ordered = sorted(atoms(term), key=lambda atom: (atom.on_host, atom.const, -atom.born))
        factors = [self.atom(atom) for atom in ordered for _ in range(monomial.count(atom))]
        return factors if abs(coefficient) == 1 and monomial else [*factors, number(abs(coefficient))]

    def arithmetic(self, operation: Ops, *operands: Term) -> Term:
        return arithmetic(operation, *operands)

    def atom(self, atom: Atom) -> Term:
        if isinstance(atom, Param):
            return Name(atom.name, type=IntType.CONSTANT)
        if isinstance(atom, Constant):
            return Literal(atom.value, type=IntType.CONSTANT)
        if isinstance(atom, Global):
            if atom.literal is not None and not atom.endswith("@"):
                return number(atom.literal)
            name = Name(atom.variable.name, set_at=0)
            return name if atom.literal is None else python("int", name)  # a `tl.constexpr` lacks some operators
        if not isinstance(atom, Op):  # as in `tensors[i]`, in a loop
            raise Refusal(unsupported.OUT_OF_REACH, "the launch check needs a value that only the kernel knows")
        return self.operation(atom)

    def operation(self, atom: Op) -> Term:
        name = atom.name
        if name in COMPARISONS:
            return self.comparison(atom, name)
        if name is Ops.AT_LAUNCH:
            return self.poly(atom.operands[0])
        if name is Ops.NOT:
            return self.guard(Guard(atom.operands[0], False))
        operands = tuple(self.operand(atom, operand) for operand in atom.operands)
        if name is Ops.ITEM:
            return Subscript(operands)
        if name is Ops.CDIV:
            rounded = arithmetic(Ops.SUB, arithmetic(Ops.ADD, *operands), number(1))
            return Apply((rounded, operands[1]), Ops.DIV, type=IntType.CONSTANT)
        if name is Ops.NEXT_POWER_OF_2:
            largest = arithmetic(Ops.SUB, python("int", operands[0]), number(1))
            return Apply((number(1), call(attribute(largest, "bit_length"))), Ops.SHL, type=IntType.CONSTANT)
        if name is Ops.ELEMENTS_IN_16_BYTES:
            return Apply((number(16), attribute(operands[0], "dtype", "itemsize")), Ops.DIV)
        if name is Ops.STEPS_BEFORE:
            before = support("_storage_offset", operands[0])
            is_positive = atom.operands[1].constant or is_op(atom.operands[1].symbol, Ops.ELEMENTS_IN_16_BYTES)
            stride = operands[1] if is_positive else python("max", operands[1], number(1))
            return before if atom.operands[1] == ONE else Apply((before, stride), Ops.DIV)
        return Apply(operands, Ops.SELECT if name is Ops.WHERE else name, type=IntType.CONSTANT)

    def operand(self, _operation: Op, operand: Poly) -> Term:
        return self.poly(operand)

    def comparison(self, atom: Op, name: Ops) -> Apply:
        left, right = atom.operands
        if left.constant is not None:
            left, name, right = right, MIRRORED[name], left
        return Apply((self.operand(atom, left), self.operand(atom, right)), name)

    def guard(self, guard: Guard) -> Term:
        atom = guard.condition.symbol
        if guard.holds:
            return self.poly(guard.condition)
        if is_op(atom, Ops.IS_NONE):
            return Apply((self.operand(atom, atom.operands[0]),), Ops.IS_NOT_NONE)
        # The author's may compare floats, and NaN is neither less nor not.
        if is_op(atom, Ops.EQ, Ops.NE) or (is_op(atom, Ops.LT, Ops.LE) and atom.computed_in is None):
            return self.comparison(atom, OPPOSITE[atom.name])
        return Apply((self.poly(guard.condition),), Ops.NOT)

    def guards(self, guards: Iterable[Guard]) -> Term:
        return joined(Ops.AND, map(self.guard, guards))


HOST = HostTerms()


def shown(poly: Poly) -> str:
    """For a message."""
    return Printer().text(HOST.poly(poly))


def python(function: str, *arguments: Term) -> Term:
    """A call of one of Python's builtins."""
    return call(Builtin(function, package=""), *arguments)


def is_negative(term: Poly) -> bool:
    return all(coefficient < 0 for coefficient in term.terms.values())


def in_reading_order(poly: Poly) -> list[Poly]:
    return sorted(poly.summands(), key=lambda term: (is_negative(term), term.constant is not None))
