"""Between the shape of a tile and that of its descriptor's block."""

from tileport.codegen.device_terms import DeviceTerms
from tileport.descriptors.plan.forms import row_count
from tileport.descriptors.plan.model import AccessPlan, Form
from tileport.ir.atoms import Shape, axes
from tileport.ir.poly import ONE, Poly
from tileport.ir.terms import Term, attribute, call, number, support, tl


class Shaper:
    """A tile goes to a block by dropping its axes of size 1, permuting the rest, and reshaping. A load goes back."""

    def __init__(self, terms: DeviceTerms, plan: AccessPlan) -> None:
        self.terms, self.tile = terms, plan.tile
        self.order = [dimension.axis for dimension in plan.dimensions if dimension.axis is not None]
        self.block: Shape = tuple(dimension.block for dimension in plan.dimensions)
        if plan.form is Form.ROWS:
            self.order[:0] = sorted(axes(plan.rows), reverse=True)
            self.block = (row_count(plan), self.block[-1])
        self.natural = sorted(self.order, reverse=True)

    def to_tile(self, value: Term) -> Term:
        tile, shape = self.tile, self.block
        if self.order != self.natural:
            value = self._reshape(value, shape, self._sizes(self.order))
            value, shape = self._permute(value, self.order, self.natural), self._sizes(self.natural)
        if tile.flattened_from is not None:
            return self._reshape(value, shape, tile.flattened_from)
        loaded = tuple(
            size if axis in self.order else ONE for axis, size in reversed(list(enumerate(tile.shape[::-1])))
        )
        if not shape:
            return self._broadcast(value, tile.shape)
        value = self._reshape(value, shape, loaded)
        return value if loaded == tile.shape else tl("broadcast_to", value, self.terms.sizes(tile.shape))

    def to_block(self, value: Term, shape: Shape | None) -> Term:
        whole = self.tile.flattened_from or self.tile.shape
        if shape is None or _squeezed(shape, whole) != whole:
            value, shape = self._broadcast(value, whole), whole
        if self.order != self.natural:
            value = self._reshape(value, shape, self._sizes(self.natural))
            value, shape = self._permute(value, self.natural, self.order), self._sizes(self.order)
        return self._reshape(value, shape, self.block) if self.block else value

    def _sizes(self, order: list[int]) -> Shape:
        return tuple(self.tile.size(axis) for axis in order)

    def _broadcast(self, value: Term, shape: Shape) -> Term:
        return support("_broadcast", value, self.terms.sizes(shape))

    def _reshape(self, value: Term, old: Shape, new: Shape) -> Term:
        if old == new:
            return value
        return call(attribute(value, "reshape"), *map(self.terms.size, new))

    def _permute(self, value: Term, old: list[int], new: list[int]) -> Term:
        if len(old) == 2:
            return tl("trans", value)
        return tl("permute", value, *(number(old.index(axis)) for axis in new))


def _squeezed(shape: Shape, like: Shape) -> tuple[Poly, ...]:
    """The shape as broadcasting sees it beside another, unless it is a scalar."""
    return (ONE,) * (len(like) - len(shape)) + shape if shape else ()
