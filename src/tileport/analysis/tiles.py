"""An access as a tile: a base, a stride and bounds for each axis, and any part of the address that is not affine."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from tileport.analysis.masks import Bound, Mask, read_mask
from tileport.analysis.operators import apply
from tileport.analysis.signs import Prover
from tileport.analysis.wraparound import is_unobserved, wrapped_indices
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported, walls
from tileport.ir.atoms import (
    UNKNOWN_AXIS,
    Atom,
    Guard,
    Guards,
    Kind,
    Lane,
    Shape,
    atoms,
    axes,
    deep_atoms,
    is_defined,
    is_op,
    lone,
    rewrite,
    varies_by_lane,
)
from tileport.ir.base_pointer import base_candidates, find_base
from tileport.ir.dtypes import IntType
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly, Symbol
from tileport.ir.trace import Access, Trace
from tileport.ir.values import (
    BlockPtr,
    Choice,
    Num,
    Value,
    broadcast,
    implied,
    is_absent,
    leaves,
    literal,
    settle,
    with_inputs,
)
from tileport.source.operations import OPERATIONS


@dataclass(frozen=True)
class Variant:
    """An access on one path through the branches that chose its pointer and its mask."""

    access: Access
    choices: Guards
    pointer: Value
    mask: Value | None

    @property
    def guards(self) -> Guards:
        return self.access.guards + implied(*self.choices)


@dataclass(frozen=True)
class Tile:
    """The address of a lane is `base + offset + sum(lane * stride) + indexed`."""

    variant: Variant
    shape: Shape
    base: Atom
    offset: Poly
    strides: dict[Lane, Poly]  # from the outermost axis in
    indexed: Poly
    mask: Mask
    type: IntType  # of the original's address arithmetic
    pads_with_nan: bool = False
    flattened_from: Shape | None = None

    @property
    def access(self) -> Access:
        return self.variant.access

    @property
    def is_block_pointer(self) -> bool:
        return isinstance(self.variant.pointer, BlockPtr)

    @property
    def address(self) -> Poly:
        lanes = Poly.total(lane.poly * stride for lane, stride in self.strides.items())
        return self.base.poly + self.offset + lanes + self.indexed

    def size(self, axis: int) -> Poly:
        return self.shape[-1 - axis]

    def with_address(self, address: Poly) -> "Tile":
        varying = address.having(varies_by_lane)
        parts = varying.collect(varies_by_lane)
        lanes = {lane: stride for part, stride in parts.items() if (lane := lone(part, Lane)) is not None}
        indexed = Poly.total(part * stride for part, stride in parts.items() if lone(part, Lane) is None)
        strides = dict(sorted(lanes.items(), key=lambda item: -item[0].axis))
        tile = dataclasses.replace(self, offset=address - varying - self.base.poly, strides=strides, indexed=indexed)
        assert tile.address == address  # a wrong reading must never become a port
        return tile

    def with_unit(self, stride: Atom) -> "Tile":
        """The same tile, given that a stride is 1."""

        def unit(poly: Poly) -> Poly:
            return poly.substitute(lambda symbol: ONE if symbol == stride else None)

        strides = {lane: unit(value) for lane, value in self.strides.items()}
        return dataclasses.replace(self, offset=unit(self.offset), strides=strides, indexed=unit(self.indexed))


def variants(access: Access, choices: Guards = ()) -> Iterator[Variant]:
    guards = Variant(access, choices, access.arguments["pointer"], None).guards
    pointer = settle(access.arguments["pointer"], guards)
    mask = settle(access.arguments["mask"], guards) if "mask" in access.arguments else None
    choice = next((value for value in (pointer, mask) if isinstance(value, Choice)), None)
    if choice is None:
        yield Variant(access, choices, pointer, None if is_absent(mask) else mask)
        return
    for holds, side in ((True, choice.then), (False, choice.otherwise)):
        if choice is not pointer or not is_absent(side):  # a pointer that is None is never used
            yield from variants(access, (*choices, Guard(choice.condition, holds)))


def prover_for(variant: Variant) -> Prover:
    pointer = variant.pointer
    sizes = pointer.block if isinstance(pointer, BlockPtr) else getattr(pointer, "shape", None) or ()
    return Prover(variant.guards, variant.access.point, sizes)


def infer_tile(trace: Trace, variant: Variant, prover: Prover) -> Tile:
    pointer = variant.pointer
    if isinstance(pointer, BlockPtr):
        return _from_block_pointer(trace, variant, pointer)
    if not isinstance(pointer, Num) or pointer.shape is None or UNKNOWN_AXIS in axes(pointer.poly):
        sources = with_inputs(leaves(pointer))
        unknown = [name for name, call in trace.effects if call.value in sources and name not in (*OPERATIONS, "call")]
        cause = f", since `{unknown[0]}` is not a function that tileport knows" if unknown else ""
        raise Refusal(unsupported.UNKNOWN_ADDRESS, f"the shape of this pointer is not known{cause}")
    condition = variant.mask if isinstance(variant.mask, Num) else Num(ONE)
    if not isinstance(variant.mask, Num | None):
        raise Refusal(unsupported.UNKNOWN_ADDRESS, "the mask is not a tensor")
    fill = [leaf.shape for leaf in leaves(variant.access.arguments.get("other"))]
    shape = broadcast(pointer.shape, condition.shape or (), *(shape or () for shape in fill))
    assert shape is not None
    address, mask = _unwrap(trace, variant.access, _recombine(pointer.poly), condition.poly, prover)
    return Tile(variant, shape, _base_of(trace, address), ZERO, {}, ZERO, mask, pointer.type).with_address(address)


def _from_block_pointer(trace: Trace, variant: Variant, pointer: BlockPtr) -> Tile:
    arguments = variant.access.arguments
    checked = variant.access.checked_axes
    padding = literal(arguments["padding_option"]) if "padding_option" in arguments else ""
    fields = (pointer.base.poly, *pointer.shape, *pointer.strides, *pointer.offsets)
    if ... in (*checked, padding) or any(map(axes, fields)):
        raise Refusal(unsupported.UNKNOWN_ADDRESS, "its boundary check, padding or offsets are not plain scalars")
    rank, base = len(pointer.block), _base_of(trace, pointer.base.poly)
    offset, strides, mask = pointer.base.poly - base.poly, {}, Mask()
    for position, (size, stride, origin) in enumerate(
        zip(pointer.block, pointer.strides, pointer.offsets, strict=True)
    ):
        lane = Lane(rank - 1 - position, size)
        offset += origin * stride
        if stride:
            strides[lane] = stride
        if position in checked:
            mask.bounds += [Bound(lane, origin, False), Bound(lane, pointer.shape[position] - origin, True)]
    return Tile(variant, pointer.block, base, offset, strides, ZERO, mask, pointer.base.type, padding == "nan")


def _base_of(trace: Trace, address: Poly) -> Atom:
    base = find_base(address, trace.arithmetic)
    many = [atom for atom in base_candidates(address) if atom.axes]
    if base is not None and not base.axes and not (many and base in trace.arithmetic):
        return base
    if any(is_op(atom, Ops.WHERE) or _is_loaded_address(atom) for atom in many):
        raise Refusal(walls.NO_SINGLE_BASE, "each lane has an address of its own, loaded or selected at run time")
    raise Refusal(unsupported.UNKNOWN_ADDRESS, "no pointer argument can be found in this address")


def _is_loaded_address(atom: Atom) -> bool:
    return is_defined(atom, Kind.POINTER_CAST) and any(
        inner.axes and not isinstance(inner, Lane) for inner in deep_atoms(atom.definition.operands[0])
    )


def _recombine(address: Poly) -> Poly:
    """`i // n * n + i % n` is `i`."""
    for atom in atoms(address):
        if is_op(atom, Ops.MOD) and atom.axes:
            index, divisor = atom.operands
            quotient = apply(Ops.DIV, index, divisor)
            whole = _replace(address, atom, index - divisor * quotient)
            if quotient.symbol in atoms(address) and quotient.symbol not in atoms(whole):
                return _recombine(whole)
    return address


def _unwrap(trace: Trace, access: Access, address: Poly, condition: Poly, prover: Prover) -> tuple[Poly, Mask]:
    added = []
    for atom, index, bound in wrapped_indices(address, prover):
        is_masked = bound.limit in read_mask(condition).limits(bound.lane.axis, upper=True)
        if is_masked or prover.nonnegative(bound.limit - bound.lane.size):
            address = _replace(address, atom, index)
        elif not access.writes and is_unobserved(trace, access, bound):
            address, condition = _replace(address, atom, index), _replace(condition, atom, index)
            added.append(bound)
    mask = read_mask(condition)
    mask.bounds += added
    return address, mask


def _replace(poly: Poly, atom: Symbol, value: Poly) -> Poly:
    return rewrite(poly, lambda symbol: value if symbol == atom else None)
