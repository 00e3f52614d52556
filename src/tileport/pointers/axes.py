"""The terms for one axis of a tile: its index vector, its share of the address, and its mask."""

import ast
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from tileport.ir import terms
from tileport.ir.dtypes import INT64, IntType
from tileport.ir.intervals import INT32_RANGE
from tileport.ir.operators import Ops
from tileport.ir.terms import Apply, Term, arithmetic
from tileport.pointers.flow import Place
from tileport.pointers.naming import axis_labels
from tileport.pointers.operands import Operand
from tileport.pointers.vectors import Request, Vectors


@dataclass(frozen=True)
class Axis:
    place: Place  # where its operands have their meaning
    position: int
    rank: int
    offsets: list[Operand]  # to be summed, in int64
    block: Operand  # a size, or a variable that holds its `tl.arange`
    extent: Operand | None
    is_nonnegative: bool
    may_be_named: bool

    def spread(self, vector: Term) -> Term:
        """The vector, laid along this axis."""
        index = [terms.Literal(... if axis == self.position else None) for axis in range(self.rank)]
        return terms.Subscript((vector, *index), type=vector.type, range=vector.range) if self.rank > 1 else vector

    @cached_property
    def labels(self) -> list[str]:
        return axis_labels(self.offsets, self.block, self.extent, self.position, self.rank)


class AxisWriter:
    """It leaves the author's own int32 vectors alone. Widened only after their sum, they compile to slower code."""

    def __init__(self, vectors: Vectors) -> None:
        self._vectors = vectors

    def address(self, axis: Axis, stride: Operand) -> Term:
        index = axis.spread(self._vectors.use(self._index(axis)))
        return index if stride.literal == 1 else arithmetic(Ops.MUL, index, stride.term)

    def mask(self, axis: Axis, used_at: Place, even_if_full: bool = False) -> Term | None:
        """None where every lane is in range."""
        extent = axis.extent
        assert extent is not None
        if not even_if_full and _is_inside(axis, extent):
            return None
        index = self._index(axis)
        vector = self._vectors.use(index)
        test = Apply((vector, extent.term), Ops.LT)
        test = test if axis.is_nonnegative else Apply((Apply((vector, terms.number(0)), Ops.GE), test), Ops.BIT_AND)
        labels = axis.labels[:1]
        extent_word = extent.node.id.lower() if isinstance(extent.node, ast.Name) else labels[0]
        labels += [f"{labels[0]}_{extent_word}"] if extent_word != labels[0] else axis.labels[1:]
        key, reads = (index.key, extent.key, axis.is_nonnegative), index.reads | extent.reads
        request = Request(key, axis.place, used_at, test, reads, index.shape, labels, axis.may_be_named, index)
        return axis.spread(self._vectors.use(request))

    def _index(self, axis: Axis) -> Request:
        offsets = [offset for offset in axis.offsets if offset.literal != 0]
        total = lanes_of(axis.block)
        # Only the first two summands meet before the sum is int64.
        if not offsets or offsets[0].term.type is not IntType.INT64:
            total = terms.cast(total, INT64, is_method=True)
        total = arithmetic(Ops.ADD, offsets[0].term, total) if offsets else total
        total = reduce(plus, offsets[1:], total)
        reads = axis.block.reads.union(*(offset.reads for offset in offsets))
        shape = axis.block.key, axis.block.reads
        key = tuple(offset.key for offset in offsets), shape
        return Request(key, axis.place, axis.place, total, reads, shape, axis.labels, axis.may_be_named)


def lanes_of(block: Operand) -> Term:
    lanes = block.term if block.node is None else terms.tl("arange", terms.number(0), block.term)
    return replace(lanes, type=IntType.INT32, range=INT32_RANGE)


def plus(total: Term, step: Operand) -> Term:
    """`total` is int64, so that subtracting is the same as adding the negative."""
    term = step.term
    is_repeated = isinstance(term, terms.Source) and term.use is terms.Use.REPEATED
    if is_repeated and isinstance(step.node, ast.UnaryOp) and isinstance(step.node.op, ast.USub):
        return arithmetic(Ops.SUB, total, terms.Source(step.node.operand, terms.Use.REPEATED, range=term.range))
    return arithmetic(Ops.ADD, total, term)


def _is_inside(axis: Axis, extent: Operand) -> bool:
    if len(axis.offsets) > 1 or axis.block.node is None:
        return False
    start, size, end = axis.offsets[0].literal, axis.block.literal, extent.literal
    if start is not None and size is not None and end is not None:
        return start >= 0 and start + size <= end
    return start == 0 and (extent.key, extent.reads) == (axis.block.key, axis.block.reads)
