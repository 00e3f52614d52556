"""Between the shape of a tile and that of its descriptor's block."""

from tileport.codegen.code import Binding, Code, call
from tileport.codegen.device_printer import Speller
from tileport.descriptors.plan.forms import row_count
from tileport.descriptors.plan.model import AccessPlan, Form
from tileport.ir.atoms import Shape, axes
from tileport.ir.poly import ONE, Poly


class Shaper:
    """A tile goes to a block by dropping its axes of size 1, permuting the rest, and reshaping. A load goes back."""

    def __init__(self, speller: Speller, plan: AccessPlan) -> None:
        self.speller, self.tile = speller, plan.tile
        self.order = [dimension.axis for dimension in plan.dimensions if dimension.axis is not None]
        self.block: Shape = tuple(dimension.block for dimension in plan.dimensions)
        if plan.form is Form.ROWS:
            self.order[:0] = sorted(axes(plan.rows), reverse=True)
            self.block = (row_count(plan), self.block[-1])
        self.natural = sorted(self.order, reverse=True)

    def to_tile(self, code: Code) -> Code:
        tile, shape = self.tile, self.block
        if self.order != self.natural:
            code = self._reshape(code, shape, self._sizes(self.order))
            code, shape = self._permute(code, self.order, self.natural), self._sizes(self.natural)
        if tile.flattened_from is not None:
            return self._reshape(code, shape, tile.flattened_from)
        loaded = tuple(
            size if axis in self.order else ONE for axis, size in reversed(list(enumerate(tile.shape[::-1])))
        )
        if not shape:
            return self._broadcast(code, tile.shape)
        code = self._reshape(code, shape, loaded)
        return (
            code
            if loaded == tile.shape
            else call(f"{self.speller.tl}.broadcast_to", code, self.speller.sizes(tile.shape))
        )

    def to_block(self, code: Code, shape: Shape | None) -> Code:
        whole = self.tile.flattened_from or self.tile.shape
        if shape is None or _squeezed(shape, whole) != whole:
            code, shape = self._broadcast(code, whole), whole
        if self.order != self.natural:
            code = self._reshape(code, shape, self._sizes(self.natural))
            code, shape = self._permute(code, self.natural, self.order), self._sizes(self.order)
        return self._reshape(code, shape, self.block) if self.block else code

    def _sizes(self, order: list[int]) -> Shape:
        return tuple(self.tile.size(axis) for axis in order)

    def _broadcast(self, code: Code, shape: Shape) -> Code:
        return call(self.speller.workspace.vocabulary.use("_broadcast"), code, self.speller.sizes(shape))

    def _reshape(self, code: Code, old: Shape, new: Shape) -> Code:
        if old == new:
            return code
        return call(f"{code.within(Binding.ATOM)}.reshape", *map(self.speller.size, new))

    def _permute(self, code: Code, old: list[int], new: list[int]) -> Code:
        if len(old) == 2:
            return call(f"{self.speller.tl}.trans", code)
        return call(f"{self.speller.tl}.permute", code, *(old.index(axis) for axis in new))


def _squeezed(shape: Shape, like: Shape) -> tuple[Poly, ...]:
    """The shape as broadcasting sees it beside another, unless it is a scalar."""
    return (ONE,) * (len(like) - len(shape)) + shape if shape else ()
