"""The parts of a strip as the arguments of the support functions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from tileport.analysis.masks import read_mask
from tileport.ascend.analysis.column_ranges import Strip
from tileport.ascend.analysis.conditions import settled
from tileport.ascend.analysis.operands import ElementType
from tileport.codegen.device_terms import DeviceTerms
from tileport.codegen.widening import as_signed, widened
from tileport.ir.atoms import Atom, Guard, Lane, Op, axes, is_const
from tileport.ir.dtypes import IntType
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, Poly
from tileport.ir.terms import (
    Apply,
    Builtin,
    Evidence,
    Name,
    Offset,
    Reason,
    Term,
    arithmetic,
    attribute,
    common_type,
    joined,
    number,
    tl,
)


class Label(Atom):
    """A constant that the rewrite has given a name."""

    const = on_host = True

    @staticmethod
    def identity(*parts: object) -> str:
        return str(parts[0])


class ColumnTerms(DeviceTerms):
    """A vector core is slow in int64. So this widens only for an operand whose own address is int64."""

    is_wide = False

    def atom(self, atom: Atom) -> Term:
        if isinstance(atom, Label):
            return Name(str(atom), set_at=0, type=IntType.CONSTANT, value=atom.poly)
        return super().atom(atom)

    def name_to_keep(self, atom: Op) -> None:
        """Each bound is needed once."""

    def arithmetic(self, operation: Ops, *operands: Term) -> Term:
        if self.is_wide:
            return super().arithmetic(operation, *operands)
        return arithmetic(operation, *(map(as_signed, operands) if common_type(operands) is IntType.DATA else operands))

    def index(self, poly: Poly) -> Term:
        """Into a buffer. Known at compile time if it can be."""
        return self.size(poly) if is_const(poly) else self.narrowed(poly, Evidence(Reason.AS_WRITTEN))

    def count(self, poly: Poly) -> Term:
        return self.size(poly) if is_const(poly) else self.poly(poly)

    def all_of(self, conditions: Iterable[Poly]) -> Term:
        """Constants go last, which triton-ascend 3.2 requires."""
        return joined(
            Ops.BIT_AND, (self.test(Guard(condition, True)) for condition in sorted(conditions, key=is_const))
        )

    def channel_mask(self, conditions: Sequence[Poly], block: Poly) -> Term:
        """Always a tensor, so that the helpers can give it a second axis."""
        if any(map(axes, conditions)):
            return self.all_of(conditions)
        every = Apply((tl("arange", number(0), self.size(block)), self.size(block)), Ops.LT)
        return joined(Ops.BIT_AND, [every, self.all_of(conditions)]) if conditions else every

    def first_column(
        self, strip: Strip, position: Poly, block: Poly, shorten: Callable[[Poly], Poly] = Poly.of
    ) -> Term:
        """The pointers of one column. Its place in the row is kept apart, so that the author's names spell the rest."""
        terms = self._for(strip)
        row, column = strip.origin - strip.column * strip.stride, strip.column + position
        cancelling = Poly.total(part for part in column.summands() if row.contains(-part * strip.stride))
        pointers = terms.address(row + cancelling * strip.stride, strip.operand.base)
        if strip.stride and (column := settled(column - cancelling)):
            step = widened(self.poly(shorten(column))) if terms.is_wide else self.poly(shorten(column))
            step = step if strip.stride == ONE else arithmetic(Ops.MUL, step, self.poly(strip.stride))
            pointers = Offset((pointers, step), Ops.ADD)
        return Offset((pointers, tl("arange", number(0), number(1))), Ops.ADD) if block == ONE else pointers

    def as_run(
        self,
        strip: Strip,
        position: Poly,
        conditions: Sequence[Poly],
        block: Poly,
        shorten: Callable[[Poly], Poly] = Poly.of,
    ) -> list[Term] | None:
        """Its first address, two strides and a count of channels, if it may prove to be one run as it compiles."""
        lane, mask = Lane(0, block), [read_mask(condition) for condition in conditions]
        across, first = strip.origin.divmod(lane.poly)
        bounds = [bound for part in mask for bound in part.bounds]
        if block == ONE or across == ONE or not is_const(across) or not is_const(strip.stride) or axes(first):
            return None
        if len(bounds) != 1 or not bounds[0].is_upper or bounds[0].lane != lane or any(part.residual for part in mask):
            return None
        channels = self.poly(bounds[0].limit)
        if gates := [gate for part in mask for gate in part.gates]:
            channels = tl("where", self.all_of(gates), channels, number(0))
        address = self.first_column(replace(strip, origin=first), position, block, shorten)
        return [address, self.size(across), self.size(strip.stride), channels]

    def stride(self, strip: Strip) -> Term:
        """As the launch gave it if possible, since a cast would hide a stride of 1 from the helpers."""
        return self._for(strip).count(strip.stride)

    def element(self, element: ElementType) -> Term:
        if element.pointer is None:
            return Builtin(element.name or "")
        return attribute(self.pointer_like(element.pointer), "dtype", "element_ty")

    def _for(self, strip: Strip) -> "ColumnTerms":
        terms = ColumnTerms(self.workspace, self.point)
        terms.is_wide = strip.operand.is_wide
        return terms
