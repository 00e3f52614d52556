"""The terms for one axis of a tile: its index vector, its share of the address, and its mask."""

import ast
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from tileport.ir import terms
from tileport.ir.dtypes import INT64, IntType
from tileport.ir.intervals import INT32_RANGE
from tileport.ir.operators import Ops
from tileport.ir.terms import Apply, Term, arithmetic
from tileport.pointers.flow import FunctionFlow, Place, Version
from tileport.pointers.naming import axis_labels
from tileport.pointers.operands import Operand, Purity, Reads, may_be_constant, spelling
from tileport.pointers.syntax import Make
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
    def __init__(self, flow: FunctionFlow, makes: list[Make], vectors: Vectors, tl: str) -> None:
        self._vectors, self._makes, self._tl = vectors, makes, tl
        self._own: dict[str, list[Version]] = {}  # the user's vectors and masks, by their spelling
        for version in flow.versions:
            if (written := version.written) and _may_be_vector(*written):
                self._own.setdefault(spelling(*written), []).append(version)

    def address(self, axis: Axis, stride: Operand) -> Term:
        own = self._own_index(axis)
        index = axis.spread(_named(own) if own else self._vectors.use(self._index(axis)))
        if stride.literal == 1:
            return index
        return arithmetic(Ops.MUL, terms.cast(index, INT64, is_method=True) if own else index, stride.term)

    def mask(self, axis: Axis, used_at: Place, even_if_full: bool = False) -> Term | None:
        """None where every lane is in range."""
        extent, own = axis.extent, self._own_index(axis)
        assert extent is not None
        if not even_if_full and _is_inside(axis, extent):
            return None
        if own and axis.is_nonnegative and not isinstance(extent.term, terms.Cast):
            reads = extent.reads | {(own.name, own)}
            mask = self._find([f"{own.name}<{extent.key}"], reads, axis.place)
            if mask and used_at.names.get(mask.name) is mask:
                return axis.spread(terms.Name(mask.name))
        index = self._index(axis)
        vector = _named(own) if own else self._vectors.use(index)
        # Triton does not compile a comparison of int32 with a constant past its range.
        is_small = (
            (extent.literal or 2**31) < 2**31 or extent.node is None or not may_be_constant(axis.place, extent.node)
        )
        compared = terms.cast(vector, INT64, is_method=True) if own and not is_small else vector
        test = Apply((compared, extent.term), Ops.LT)
        test = test if axis.is_nonnegative else Apply((Apply((vector, terms.number(0)), Ops.GE), test), Ops.BIT_AND)
        reads = index.reads | extent.reads | ({(own.name, own)} if own else set())
        labels = [own.name.partition("_")[2]] * ("_" in own.name[1:-1]) if own else []
        labels += axis.labels[:1]
        extent_word = extent.node.id.lower() if isinstance(extent.node, ast.Name) else labels[0]
        labels += [f"{labels[0]}_{extent_word}"] if extent_word != labels[0] else axis.labels[1:]
        key = index.key, extent.key, axis.is_nonnegative
        request = Request(key, axis.place, used_at, test, reads, index.shape, labels, axis.may_be_named)
        return axis.spread(self._vectors.use(replace(request, index=None if own else index, is_mask=True)))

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

    def _own_index(self, axis: Axis) -> Version | None:
        """The user's own int32 vector. From a multiple of its size, a power of two, it cannot overflow."""
        offset, lanes = axis.offsets[0], f"{self._tl}.arange(0,{axis.block.key})"
        if len(axis.offsets) > 1 or offset.purity is not Purity.PURE or axis.block.node is None:
            return None
        node = offset.node if isinstance(offset.term, terms.Source) else None  # not if it may be unsigned
        factors = (node.left, node.right) if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult) else ()
        if offset.literal != 0 and all(spelling(axis.place, factor) != axis.block.key for factor in factors):
            return None
        spellings = [lanes] if offset.literal == 0 else [f"{offset.key}+{lanes}", f"{lanes}+{offset.key}"]
        own = self._find(spellings, offset.reads | axis.block.reads, axis.place)
        if own is None or own.place is None:
            return None
        # If a new vector is needed before theirs is defined, it serves throughout.
        for make in (make for make in self._makes if make.place.start <= own.place.start):
            pairs = zip(make.offsets, make.block, strict=True)
            if any(
                (spelling(make.place, a), spelling(make.place, b)) == (offset.key, axis.block.key) for a, b in pairs
            ):
                return None
        return own

    def _find(self, spellings: list[str], reads: Reads, place: Place) -> Version | None:
        for version in (version for text in spellings for version in self._own.get(text, [])):
            assert version.place is not None
            is_same = all(version.place.names.get(name) is read for name, read in reads)
            if is_same and place.names.get(version.name) is version and version.name not in place.assigned:
                return version
        return None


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


def _named(own: Version) -> Term:
    return terms.Name(own.name, type=IntType.INT32, range=INT32_RANGE)


def _may_be_vector(place: Place, value: ast.expr) -> bool:
    has_lanes = any(getattr(call.func, "attr", "") == "arange" for call in place.calls)
    return hasattr(value, "lineno") and (has_lanes or isinstance(value, ast.Compare))


def _is_inside(axis: Axis, extent: Operand) -> bool:
    if len(axis.offsets) > 1 or axis.block.node is None:
        return False
    start, size, end = axis.offsets[0].literal, axis.block.literal, extent.literal
    if start is not None and size is not None and end is not None:
        return start >= 0 and start + size <= end
    return start == 0 and (extent.key, extent.reads) == (axis.block.key, axis.block.reads)
