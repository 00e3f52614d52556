"""What a host function shows of its tensors: their ranks, which are contiguous, and so what their strides are."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tileport.analysis.host.facts import Known
from tileport.analysis.host.operations import attribute_of, item_of, last_size
from tileport.ir.atoms import Op, Param, deep_atoms, is_op, lone, rewrite
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly, Symbol


class Stride(NamedTuple):
    tensor: Poly
    dimension: int | None  # from the end, as -1, wherever the rank is known

    @property
    def is_last(self) -> bool:
        return self.dimension == -1

    @property
    def is_outer(self) -> bool:
        return (self.dimension or 0) < -1


class Tensors:
    def __init__(self, known: Sequence[Known]) -> None:
        facts = [guard.condition.symbol for where, guard in known if guard.holds and not where]
        self._contiguous = {atom.operands[0] for atom in facts if is_op(atom, Ops.IS_CONTIGUOUS)}
        pairs = [(atom.operands[0].symbol, atom.operands[1]) for atom in facts if is_op(atom, Ops.EQ)]
        self._equal: dict[Symbol | None, Poly] = {a: b for a, b in pairs if is_op(a, Ops.ITEM) and b.symbol}
        self.ranks: dict[Poly, int] = {}  # by shape
        for left, right in pairs:
            if is_op(left, Ops.RANK) and right.constant:
                self.ranks[left.operands[0]] = right.constant
            elif is_op(left, Ops.ITEM) and right == item_of(left.operands[0], -ONE):  # it was unpacked
                self.ranks[self.shape_behind(left.operands[0])] = (left.operands[1].constant or 0) + 1

    def shape_behind(self, sizes: Poly) -> Poly:
        """For the strides of a tensor, its shape."""
        return (attribute_of(sizes.symbol.operands[0], "shape") or ZERO) if is_op(sizes.symbol, Ops.STRIDE) else sizes

    def spread(self, value: Poly) -> list[Poly]:
        """The items behind a star, if they can be counted."""
        if not is_op(star := value.symbol, Ops.STARRED) or (count := self._length(star.operands[0])) is None:
            return [value]
        return [item_of(star.operands[0], Poly.of(position)) for position in range(count)]

    def as_stride(self, value: Poly) -> Stride | None:
        """A literal 1 is the last of no tensor, and a 0 stands in for the stride of one that is absent."""
        atom = value.symbol
        if is_op(atom, Ops.SELECT):
            found = [self.as_stride(side) for side in atom.operands[1:] if side]
            is_one_kind = None not in found and len({stride.dimension for stride in found if stride}) == 1
            return found[0] if is_one_kind else None
        if not is_op(atom, Ops.ITEM) or not is_op(strides := atom.operands[0].symbol, Ops.STRIDE):
            return Stride(ONE, -1) if value == ONE else None
        tensor, dimension = strides.operands[0], atom.operands[1].constant
        if is_op(turned := tensor.symbol, Ops.TRANSPOSED) and dimension is not None:
            tensor, rank = turned.operands[0], self._length(Op(Ops.STRIDE, turned.operands).poly) or 2
            dimension -= rank * (dimension >= 0)
            return Stride(tensor, {-1: -2, -2: -1}.get(dimension, dimension))
        if dimension is not None and dimension >= 0:
            dimension -= self._length(strides.poly) or 0
        sizes = self._sizes(tensor)
        is_unit = dimension is not None and dimension < 0 and sizes and set(sizes[dimension:][1:]) == {ONE}
        return Stride(tensor, -1 if is_unit else dimension)

    def simplify(self, poly: Poly) -> Poly:
        """Say what can be said in terms of last sizes, since those are what people assert."""
        return rewrite(rewrite(rewrite(poly, self._plainer), self._equal.get), self._equal.get)

    def _plainer(self, atom: Symbol) -> Poly | None:
        if is_op(atom, Ops.NUMEL):
            return last_size(atom.operands[0]) * Op(Ops.ROWS, atom.operands).poly
        if not is_op(atom, Ops.ITEM) or (stride := self.as_stride(atom.poly)) is None:
            return None
        if not self._is_contiguous(stride.tensor):
            return None
        if stride.is_last or (stride.is_outer and (sizes := self._sizes(stride.tensor))):
            return ONE if stride.is_last else self.simplify(math.prod(sizes[stride.dimension :][1:], start=ONE))
        return last_size(stride.tensor) * (ONE if stride.dimension == -2 else Op(Ops.ROWS, atom.operands).poly)

    def _is_contiguous(self, tensor: Poly) -> bool:
        atom = tensor.symbol
        if is_op(atom, Ops.LIKE, Ops.VIEW) and self._is_contiguous(atom.operands[atom.name is Ops.VIEW]):
            return True
        return tensor in self._contiguous or is_op(atom, Ops.FRESH, Ops.CONTIGUOUS)

    def _sizes(self, tensor: Poly) -> list[Poly]:
        shape = attribute_of(tensor, "shape") or ZERO
        rank = self._length(Op(Ops.STRIDE, (tensor,)).poly)
        return [item_of(shape, Poly.of(position)) for position in range(rank or 0)]

    def _length(self, sizes: Poly) -> int | None:
        shape = self.shape_behind(sizes)
        atom = shape.symbol
        if is_op(atom, Ops.SELECT):
            return max(filter(None, map(self._length, atom.operands[1:])), default=None)
        if not is_op(atom, Ops.TUPLE):
            return self.ranks.get(shape)
        # The one argument of `torch.empty(shape)` may be a whole shape.
        is_doubtful = shape != sizes and len(atom.operands) == 1 and not _is_a_number(atom.operands[0])
        has_star = any(is_op(item.symbol, Ops.STARRED) for item in atom.operands)
        return self.ranks.get(shape) if is_doubtful or has_star else len(atom.operands)


def offset_of(tensor: Poly, is_flat: bool) -> Poly:
    """Where a view starts along the last dimension, as in `x[:, 1:]`. For a flat tensor, `x[1:]` counts too."""
    atom = tensor.symbol
    if not is_op(atom, Ops.ITEM):
        return ZERO
    index = atom.operands[1]
    if is_op(index.symbol, Ops.TUPLE) and len(indices := index.symbol.operands) > 1:
        return indices[-1].symbol.operands[0] if is_op(indices[-1].symbol, Ops.SLICE) else indices[-1]
    return index.symbol.operands[0] if is_flat and is_op(index.symbol, Ops.SLICE) else ZERO


def _is_a_number(poly: Poly) -> bool:
    is_made_of_shapes = any(is_op(atom, Ops.TUPLE, Ops.SLICE, Ops.STARRED) for atom in deep_atoms(poly))
    return lone(poly, Param) is None and not is_made_of_shapes
