"""The code for one axis of a tile: its index vector, its share of the address, and its mask."""

import ast
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from tileport.codegen.printer import Binding
from tileport.pointers.code import Code, call, infix
from tileport.pointers.flow import Flow, Origin, Site, Version
from tileport.pointers.naming import axis_labels
from tileport.pointers.syntax import Make
from tileport.pointers.terms import Purity, Reads, Term, plus, spelling
from tileport.pointers.vectors import Request, Vectors


@dataclass(frozen=True)
class Axis:
    site: Site  # where its terms have their meaning
    position: int
    rank: int
    offsets: list[Term]  # to be summed, in int64
    block: Term  # a size, or a variable that holds its `tl.arange`
    extent: Term | None
    is_nonnegative: bool
    may_be_named: bool

    def spread(self, vector: str) -> str:
        """The vector, laid along this axis."""
        index = ", ".join(":" if axis == self.position else "None" for axis in range(self.rank))
        return f"{vector}[{index}]" if self.rank > 1 else vector

    @cached_property
    def labels(self) -> list[str]:
        return axis_labels(self.offsets, self.block, self.extent, self.position, self.rank)


class AxisWriter:
    def __init__(self, flow: Flow, makes: list[Make], vectors: Vectors, tl: str) -> None:
        self._vectors, self._tl = vectors, tl
        self._makes = makes
        self._own: dict[str, list[Version]] = {}  # the user's vectors and masks, by their spelling
        for version in flow.versions:
            site, value = version.site, version.value
            if site and version.origin is Origin.ASSIGNED and version.position is None and _may_be_vector(site, value):
                assert value is not None
                self._own.setdefault(_key(site, value), []).append(version)

    def lanes(self, block: Term) -> Code:
        return block.code if block.node is None else call(f"{self._tl}.arange", 0, block.code)

    def address(self, axis: Axis, stride: Term) -> str:
        own = self._own_index(axis)
        index = axis.spread(own.name if own else self._vectors.placeholder(self._index(axis)))
        if stride.literal == 1:
            return index
        return infix(Code(f"{index}.to({self._tl}.int64)" if own else index), "*", stride.code).text

    def mask(self, axis: Axis, used_at: Site, even_if_full: bool = False) -> str | None:
        """None where every lane is in range."""
        extent, own = axis.extent, self._own_index(axis)
        assert extent is not None
        if not even_if_full and _is_inside(axis, extent):
            return None
        if own and axis.is_nonnegative:
            reads = extent.reads | {(own.name, own)}
            mask = self._find([f"{own.name}<{extent.key}"], reads, axis.site)
            if mask and used_at.names.get(mask.name) is mask:
                return axis.spread(mask.name)
        index = self._index(axis)
        vector = Code(own.name if own else self._vectors.placeholder(index))
        test = infix(vector, "<", Code(extent.code.within(Binding.SUM)))
        test = test if axis.is_nonnegative else infix(infix(vector, ">=", Code("0")), "&", test)
        reads = index.reads | extent.reads | ({(own.name, own)} if own else set())
        labels = [own.name.partition("_")[2]] * ("_" in own.name[1:-1]) if own else []
        labels += axis.labels[:1]
        extent_word = extent.node.id.lower() if isinstance(extent.node, ast.Name) else labels[0]
        labels += [f"{labels[0]}_{extent_word}"] if extent_word != labels[0] else axis.labels[1:]
        key = index.key, extent.key, axis.is_nonnegative
        request = Request(key, axis.site, used_at, test.text, reads, index.shape, labels, axis.may_be_named)
        return axis.spread(self._vectors.placeholder(replace(request, index=None if own else index, is_mask=True)))

    def _index(self, axis: Axis) -> Request:
        offsets = [offset for offset in axis.offsets if offset.literal != 0]
        lanes = self.lanes(axis.block)
        if not offsets or not offsets[0].is_wide:
            lanes = Code(f"{lanes}.to({self._tl}.int64)")
        # Only the first two summands meet before the sum is int64.
        total = reduce(plus, offsets[1:], infix(offsets[0].code, "+", lanes) if offsets else lanes)
        reads = axis.block.reads.union(*(offset.reads for offset in offsets))
        shape = axis.block.key, axis.block.reads
        key = tuple(offset.key for offset in offsets), shape
        return Request(key, axis.site, axis.site, total.text, reads, shape, axis.labels, axis.may_be_named)

    def _own_index(self, axis: Axis) -> Version | None:
        """The user's own int32 vector. From a multiple of its size, a power of two, it cannot overflow."""
        offset, lanes = axis.offsets[0], f"{self._tl}.arange(0,{axis.block.key})"
        if len(axis.offsets) > 1 or offset.purity is not Purity.PURE or axis.block.node is None:
            return None
        node = offset.node
        factors = (node.left, node.right) if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult) else ()
        if offset.literal != 0 and all(_key(axis.site, factor) != axis.block.key for factor in factors):
            return None
        spellings = [lanes] if offset.literal == 0 else [f"{offset.key}+{lanes}", f"{lanes}+{offset.key}"]
        own = self._find(spellings, offset.reads | axis.block.reads, axis.site)
        if own is None or own.site is None:
            return None
        # If a new vector is needed before theirs is defined, it serves throughout.
        for make in (make for make in self._makes if make.site.start <= own.site.start):
            pairs = zip(make.offsets, make.block, strict=True)
            if any((_key(make.site, a), _key(make.site, b)) == (offset.key, axis.block.key) for a, b in pairs):
                return None
        return own

    def _find(self, spellings: list[str], reads: Reads, site: Site) -> Version | None:
        for version in (version for text in spellings for version in self._own.get(text, [])):
            assert version.site is not None
            is_same = all(version.site.names.get(name) is read for name, read in reads)
            if is_same and site.names.get(version.name) is version and version.name not in site.assigned:
                return version
        return None


def _may_be_vector(site: Site, value: ast.expr | None) -> bool:
    has_lanes = any(getattr(call.func, "attr", "") == "arange" for call in site.calls)
    return hasattr(value, "lineno") and (has_lanes or isinstance(value, ast.Compare))


def _key(site: Site, node: ast.expr) -> str:
    return spelling(site, node).text.replace(" ", "")


def _is_inside(axis: Axis, extent: Term) -> bool:
    if len(axis.offsets) > 1 or axis.block.node is None:
        return False
    start, size, end = axis.offsets[0].literal, axis.block.literal, extent.literal
    if start is not None and size is not None and end is not None:
        return start >= 0 and start + size <= end
    return start == 0 and (extent.key, extent.reads) == (axis.block.key, axis.block.reads)
