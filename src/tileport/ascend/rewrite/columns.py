"""Spelling the parts of a strip as the arguments of the support functions."""

import functools
from collections.abc import Callable, Iterable, Sequence

from tileport.ascend.analysis.column_ranges import Strip
from tileport.ascend.analysis.operands import ElementType
from tileport.codegen.code import Code, call, infix
from tileport.codegen.device_printer import Speller
from tileport.ir.atoms import Atom, Guard, Lane, axes, is_const
from tileport.ir.poly import ONE, Poly
from tileport.ir.values import Num


class Label(Atom):
    """A constant that the rewrite has given a name."""

    const = on_host = True

    @staticmethod
    def identity(*parts: object) -> str:
        return str(parts[0])


class ColumnSpeller(Speller):
    def atom(self, atom: Atom) -> Code:
        return Code(str(atom)) if isinstance(atom, Label) else super().atom(atom)

    def _suits(self, value: Num) -> bool:
        # An index of channels fits in 32 bits, whatever it is then multiplied by.
        is_index = any(isinstance(term.symbol, Lane) for term in value.poly.summands())
        return super()._suits(value) or (is_index and len(value.poly.terms) == 2 and not self._needs_const)

    def index(self, poly: Poly) -> Code:
        """Known at compile time if it can be."""
        return self.size(poly) if is_const(poly) else self.coordinate(poly)

    def all_of(self, conditions: Iterable[Poly]) -> Code:
        """Constants go last, which triton-ascend 3.2 requires."""
        tests = (self.test(Guard(condition, True)) for condition in sorted(conditions, key=is_const))
        return functools.reduce(lambda a, b: infix(a, "&", b), tests)

    def channel_mask(self, conditions: Sequence[Poly], block: Poly) -> Code:
        """Always a tensor, so that the helpers can give it a second axis."""
        if any(map(axes, conditions)):
            return self.all_of(conditions)
        every = infix(call(f"{self.tl}.arange", 0, self.size(block)), "<", self.size(block))
        return infix(every, "&", self.all_of(conditions)) if conditions else every

    def first_column(
        self, strip: Strip, position: Poly, block: Poly, shorten: Callable[[Poly], Poly] = Poly.of
    ) -> Code:
        """The pointers of one column. Its place in the row is kept apart, so that the user's names spell the rest."""
        operand = strip.operand
        pointers = self.address(strip.origin - strip.column * strip.stride, operand.base, operand.is_wide)
        if strip.stride and (column := strip.column + position):
            step = self.poly(shorten(column))
            step = call(f"{self.tl}.cast", step, f"{self.tl}.int64") if operand.is_wide else step
            pointers = infix(pointers, "+", step if strip.stride == ONE else infix(step, "*", self.poly(strip.stride)))
        return infix(pointers, "+", call(f"{self.tl}.arange", 0, 1)) if block == ONE else pointers

    def stride(self, strip: Strip) -> Code:
        """As the launch gave it if possible, since a cast would hide a stride of 1 from the helpers."""
        if is_const(strip.stride):
            return self.size(strip.stride)
        return self.widened(strip.stride, strip.operand.is_wide and strip.stride.symbol is None)

    def element(self, element: ElementType) -> str:
        if element.pointer is None:
            return f"{self.tl}.{element.name}"
        return f"{self.pointer_like(element.pointer)}.dtype.element_ty"
