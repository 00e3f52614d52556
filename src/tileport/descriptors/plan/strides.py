"""Which argument is a tensor's innermost stride. This only chooses a reading: the choice becomes a requirement."""

import functools
import re
from collections.abc import Iterator

from tileport.analysis.host.launches import launches_of
from tileport.analysis.host.tensors import Stride
from tileport.analysis.tiles import Tile
from tileport.descriptors.plan.model import Options
from tileport.ir.atoms import (
    Atom,
    Kind,
    Lane,
    Op,
    Param,
    alternatives,
    atoms,
    axes,
    deep_atoms,
    is_defined,
    is_op,
    lone,
    only_on_device,
)
from tileport.ir.base_pointer import find_base, origins
from tileport.ir.operators import COMPARISONS, Ops
from tileport.ir.poly import ONE, ZERO, Poly, Symbol
from tileport.ir.trace import Trace
from tileport.ir.values import BlockPtr, Choice, Num, Value, leaves

MAX_INTERLEAVE = 8
_LAST_ITEM = 64  # what an index of -1 counts back from
_WHOLE_OFFSET = re.compile(r"offset|start|base")  # such an argument moves a tensor, and picks no column
_CHANNELS = re.compile(r"_(dim|channels?|feat(ure)?s?)$")
_TOKENS = re.compile(r"_(tok(en)?s?|seqlen|time)$")


@functools.lru_cache(maxsize=1)
def strides_of(trace: Trace, options: Options) -> "Strides":
    return Strides(trace, dict(options.contiguous))


def stride_arguments(trace: Trace) -> dict[str, list[str]]:
    """For each tensor, the arguments that multiply an index in its addresses, as `--contiguous` names them."""
    found: dict[str, dict[str, None]] = {}
    for address in (address for access in trace.accesses for address in addresses(access.arguments["pointer"])):
        base = find_base(address, trace.arithmetic)
        names = [_name(atom) for atom in atoms(address.having(only_on_device)) if is_argument(atom)]
        for tensor in origins(base, trace.arithmetic) if base is not None else ():
            found.setdefault(_name(tensor), {}).update(dict.fromkeys(names))
    return {tensor: list(names) for tensor, names in found.items()}


class Strides:
    """The user's word counts first. Then come a block pointer's `order`, the launches, the addresses, and names."""

    def __init__(self, trace: Trace, contiguous: dict[str, str]) -> None:
        self._trace = trace
        own = stride_arguments(trace) if contiguous else {}
        self._stated = {tensor: stride for tensor, stride in contiguous.items() if stride in own.get(tensor, ())}

    def argument(self, stride: Poly) -> Atom | None:
        """The argument, if the stride is one stride argument, perhaps times a small number."""
        if len(stride.terms) != 1 or stride.degree != 1 or not 0 < _coefficient(stride) <= MAX_INTERLEAVE:
            return None
        atom = atoms(stride)[0]
        return atom if self._is_stride(atom) else None

    def is_stated(self, tile: Tile) -> bool:
        return bool(self._stated_for(tile))

    def innermost(self, tile: Tile, candidates: list[Atom]) -> Atom | None:
        """Among the strides of one tile."""
        if stated := self._stated_for(tile):
            return next((atom for atom in candidates if _name(atom) in stated), None)
        if channels := [atom for atom in candidates if atom in self._channels_last]:
            return channels[0]
        ordered = _fastest(tile.variant.pointer)
        # Triton holds nobody to `order`, so the launches may well contradict it.
        if ordered is not None and ordered in candidates and not self._is_passed_as_outer(ordered):
            return ordered
        inner = [atom for atom in candidates if self.may_be_innermost(atom)]
        return functools.reduce(lambda a, b: b if self._is_inside(b, a) else a, inner) if inner else None

    def may_be_innermost(self, atom: Atom) -> bool:
        if not self._is_stride(atom) or self._is_passed_as_outer(atom) or self.is_of_tokens(atom):
            return False
        return self._is_passed_as_last(atom) or atom not in self._outer

    def may_be_aligned(self, stride: Poly) -> bool:
        """Whether a launch can be expected to make the stride of a column a multiple of 16 bytes."""
        for term in stride.summands():
            sizes = (atom for atom in atoms(term) if isinstance(atom, Param) and not self._is_declared(atom))
            has_size = any(size.const for size in sizes)
            if not has_size and any(map(self.may_be_innermost, filter(self._is_declared, deep_atoms(term)))):
                return False  # a diagonal, or a choice between innermost strides
        return self._outer.get(stride.symbol, True)

    def is_of_tokens(self, atom: Atom) -> bool:
        return atom in self._channels_last.values()

    def is_size_or_stride(self, atom: Atom) -> bool:
        return self._is_declared(atom) or atom in self._sizes

    def _stated_for(self, tile: Tile) -> set[str]:
        tensors = map(_name, origins(tile.base, self._trace.arithmetic))
        return {self._stated[tensor] for tensor in tensors if tensor in self._stated}

    def _is_stride(self, atom: Atom) -> bool:
        return is_argument(atom) and (self._is_declared(atom) or not (atom.const or atom in self._sizes))

    def _is_declared(self, atom: Atom) -> bool:
        if "stride" in atom.lower() or atom in self._ordered or _name(atom) in self._stated.values():
            return True
        if atom not in self._passed:
            return False
        # A literal 1 is a stride if it is passed beside one, as in `x.stride(0), 1`.
        distance = 0 if atom in self._sizes else 1
        near = (own for other, own in self._passed.items() if abs(_position(other)[0] - _position(atom)[0]) <= distance)
        return any(own.tensor != ONE for own in near)

    def _is_passed_as_last(self, atom: Atom) -> bool:
        return atom in self._passed and self._passed[atom].is_last

    def _is_passed_as_outer(self, atom: Atom) -> bool:
        own = self._passed.get(atom)
        if own is None or own.is_last:
            return False
        later = (other for other in self._passed.values() if other.tensor == own.tensor)
        return own.is_outer or any(_depth(other) > _depth(own) >= 0 for other in later)

    def _is_inside(self, inner: Atom, outer: Atom) -> bool:
        """Failing a launch, strides are passed in the order of the dimensions, though that of a batch may trail."""
        mine, theirs = (_depth(self._passed[atom]) if atom in self._passed else -1 for atom in (inner, outer))
        if mine != theirs and (min(mine, theirs) >= 0 or any(map(self._is_passed_as_last, (inner, outer)))):
            return mine > theirs
        return ("batch" not in inner.lower(), _position(inner)) > ("batch" not in outer.lower(), _position(outer))

    @functools.cached_property
    def _passed(self) -> dict[Atom, Stride]:
        """Whose stride each argument is. Where launches differ in that, the dimension is left open."""
        launches = launches_of(self._trace.kernel.function)
        passed: dict[Atom, Stride] = {}
        for parameter in self._trace.parameters:
            # A launch that leaves out a tensor passes 0, and one that cannot be read says nothing.
            telling = (launch for launch in launches if (launch.facts.arguments or {}).get(parameter.name))
            found = [launch.strides.get(parameter.name) for launch in telling]
            if (strides := [stride for stride in found if stride is not None]) and len(strides) == len(found):
                first = next((stride for stride in strides if stride.tensor != ONE), strides[0])
                is_agreed = len({stride.dimension for stride in strides}) == 1
                passed[parameter] = first if is_agreed else Stride(first.tensor, None)
        return passed

    @functools.cached_property
    def _channels_last(self) -> dict[Atom, Atom]:
        """Strides of channels, with those of their tokens, where a tile has both and vectors run along the first.

        Convolutions take a view of shape (channels, tokens) and want the channels next to each other.
        """
        pointers = (access.arguments["pointer"] for access in self._trace.accesses)
        steps = (address.collect(only_on_device) for pointer in pointers for address in addresses(pointer))
        tiles = {tuple(self.argument(step) for index, step in own.items() if axes(index)) for own in steps}
        pairs = [pair for tile in tiles if len(tile) == 2 for pair in (tile, tile[::-1])]
        launches = launches_of(self._trace.kernel.function)
        return {
            a: b
            for a, b in sorted(pairs, key=repr)
            if a and b and _CHANNELS.search(a) and _TOKENS.search(b) and (a,) in tiles and (b,) not in tiles
            if not any(launch.facts.translate(b.poly) == ONE for launch in launches)
        }

    @functools.cached_property
    def _ordered(self) -> set[Atom]:
        """The strides that an `order` names first, unless they are sizes too."""
        pointers = [one for access in self._trace.accesses for one in _block_pointers(access.arguments["pointer"])]
        sizes = {atom for pointer in pointers for size in (*pointer.shape, *pointer.block) for atom in atoms(size)}
        return set(filter(None, map(_fastest, pointers))) - sizes - self._sizes

    @functools.cached_property
    def _sizes(self) -> set[Atom]:
        """What masks compare with, and what addresses divide by."""
        given = (value for access in self._trace.accesses for value in access.arguments.values())
        inside = (atom for value in given for leaf in leaves(value) for atom in deep_atoms(leaf.poly))
        return {
            size
            for atom in inside
            if is_op(atom, *COMPARISONS, Ops.DIV, Ops.MOD, Ops.CDIV)
            for operand in atom.operands
            if (size := lone(operand, Param)) is not None
        }

    @functools.cached_property
    def _outer(self) -> dict[Symbol | None, bool]:
        """The strides beside which some address has a finer step, and whether their rows may be long."""
        pointers = (access.arguments["pointer"] for access in self._trace.accesses)
        outer: dict[Symbol | None, bool] = {}
        for address in dict.fromkeys(address for pointer in pointers for address in addresses(pointer)):
            for atom, is_long in self._outer_in(address):
                outer[atom] = is_long or outer.get(atom, False)
        return outer

    def _outer_in(self, address: Poly) -> Iterator[tuple[Atom, bool]]:
        base = find_base(address, self._trace.arithmetic)
        steps = (address - base.poly if base is not None else ZERO).collect(only_on_device)
        scalar = steps.pop(ONE, ZERO)
        indexed = {atom: step for step in steps.values() if (atom := self.argument(step)) is not None}
        lanes = [atom for index, step in steps.items() if axes(index) and (atom := self.argument(step)) is not None]
        moving = [*lanes, *(atom for step in steps.values() for atom in atoms(step) if self._is_declared(atom))]
        has_unit_index = any(
            0 < abs(step.constant or 0) <= MAX_INTERLEAVE and not self._is_scaled(index)
            for index, step in steps.items()
        )
        has_column = len(lanes) == 1 and any(map(self._picks_column, scalar.summands()))
        constant = scalar.terms.get((), 0)
        for atom, step in indexed.items():
            inner = [other for other in atoms(scalar) if self._is_declared(other) and self._is_inside(other, atom)]
            if has_unit_index or has_column or any(self._is_inside(other, atom) for other in moving):
                yield atom, True
            elif inner or not 0 <= constant < _coefficient(step):  # in `2 * i * stride + 1`, it picks one of a pair
                # Columns that are only ever picked by small constants are those of a short row, such as (x, y, z).
                yield atom, constant >= MAX_INTERLEAVE

    def _picks_column(self, term: Poly) -> bool:
        atom = lone(term, Param)
        return atom is not None and not self._is_declared(atom) and not _WHOLE_OFFSET.search(atom.lower())

    def _is_scaled(self, index: Poly, depth: int = 3) -> bool:
        """Whether an offset that a branch or a loop made has been multiplied by a stride already."""
        values = [value for atom in atoms(index) for _, value in alternatives(atom)] if depth else []
        values += [atom.definition.operands[2] for atom in atoms(index) if is_defined(atom, Kind.ITERATION)]
        return any(any(map(self._is_declared, atoms(value))) or self._is_scaled(value, depth - 1) for value in values)


def addresses(pointer: Value) -> Iterator[Poly]:
    """On each path. That of a block pointer lacks its offsets."""
    if isinstance(pointer, Choice):
        yield from (address for side in (pointer.then, pointer.otherwise) for address in addresses(side))
    elif isinstance(pointer, BlockPtr):
        along = zip(reversed(pointer.block), reversed(pointer.strides), strict=True)
        yield pointer.base.poly + Poly.total(Lane(axis, size).poly * step for axis, (size, step) in enumerate(along))
    elif isinstance(pointer, Num):
        yield pointer.poly


def _block_pointers(pointer: Value) -> Iterator[BlockPtr]:
    if isinstance(pointer, Choice):
        yield from (*_block_pointers(pointer.then), *_block_pointers(pointer.otherwise))
    elif isinstance(pointer, BlockPtr):
        yield pointer


def _fastest(pointer: Value) -> Atom | None:
    """The stride that `order` names first. That of a vector says nothing, and neither does one beside a literal 1."""
    if not isinstance(pointer, BlockPtr) or len(pointer.strides) < 2 or ONE in pointer.strides:
        return None
    named = (lone(stride, Atom) for position, stride in enumerate(pointer.strides) if position == pointer.fastest)
    return next(named, None)


def is_argument(atom: Symbol | None) -> bool:
    return isinstance(atom, Param) or (is_op(atom, Ops.ITEM) and atom.on_host)


def _name(atom: Atom) -> str:
    return f"{atom.operands[0]!r}[{atom.operands[1]!r}]" if is_op(atom, Ops.ITEM) else str(atom)


def _depth(stride: Stride) -> int:
    """It grows towards the last dimension, and is -1 where that is not known."""
    return -1 if stride.dimension is None else stride.dimension % _LAST_ITEM


def _coefficient(term: Poly) -> int:
    return next(iter(term.terms.values()))


def _position(argument: Atom) -> tuple[int, int]:
    if isinstance(argument, Param):
        return argument.position, 0
    container = lone(argument.operands[0], Param) if isinstance(argument, Op) else None
    if not isinstance(argument, Op) or container is None or argument.name != Ops.ITEM:
        return -1, 0
    return container.position, (argument.operands[1].constant or 0) % _LAST_ITEM
