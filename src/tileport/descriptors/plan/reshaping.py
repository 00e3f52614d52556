"""Readings of a tile that bring it closer to what a descriptor can do."""

import dataclasses
import functools

from tileport.analysis.masks import Bound, Mask
from tileport.analysis.operators import apply
from tileport.analysis.ranges import ranges_of
from tileport.analysis.signs import as_inequality
from tileport.analysis.tiles import Tile
from tileport.descriptors.plan.coordinates import loaded_atoms
from tileport.descriptors.plan.obligations import Obligations
from tileport.descriptors.plan.strides import MAX_INTERLEAVE, strides_of
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import (
    UNKNOWN_AXIS,
    Guard,
    Lane,
    Op,
    Param,
    atoms,
    axes,
    deep_atoms,
    is_op,
    lone,
    on_host,
    varies_by_lane,
)
from tileport.ir.base_pointer import steps_to
from tileport.ir.intervals import SIZE_RANGE
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.requirements import Need


def with_matching_sizes(tile: Tile, obligations: Obligations) -> Tile:
    """Ranges of different sizes on one axis are equal, or one of them is 1 and broadcasts. Require the former."""
    for lane in (*tile.strides, *(bound.lane for bound in tile.mask.bounds)):
        size = tile.size(lane.axis)
        if size != lane.size and not (on_host(size) and on_host(lane.size)):
            raise Refusal(unsupported.LAYOUT, "two ranges on one axis may differ in size")
        if size != lane.size:
            obligations.require(Need.EQUALS, lane.size, size)
    strides: dict[Lane, Poly] = {}
    for lane, stride in tile.strides.items():
        same = Lane(lane.axis, tile.size(lane.axis))
        strides[same] = stride + strides.get(same, 0)
    return dataclasses.replace(tile, strides={lane: stride for lane, stride in strides.items() if stride})


def find_contiguous(tile: Tile, obligations: Obligations) -> tuple[Tile, Lane | None]:
    """The axis along which elements are next to each other, or nearly. A run-time stride is required to be 1."""
    lanes = [lane for lane in reversed(tile.strides) if lane.axis not in axes(tile.indexed)]
    steps = {lane: step for lane in lanes if 0 < (step := tile.strides[lane].constant or 0) <= MAX_INTERLEAVE}
    if steps:
        return tile, min(steps, key=lambda lane: steps[lane])
    strides = strides_of(obligations.trace, obligations.options)
    named = {atom: lane for lane in reversed(lanes) if (atom := strides.argument(tile.strides[lane])) is not None}
    if (unit := strides.innermost(tile, list(named))) is None:
        return tile, None
    obligations.require(Need.EQUALS, unit.poly, ONE)
    return tile.with_unit(unit), named[unit]


def without_lower_bound(tile: Tile, inner: Lane, obligations: Obligations) -> Tile | None:
    """For a load of part of a row: the row from its start, since the part may start off a 16-byte boundary.

    The lanes that this adds lie between the tensor's start and a live lane. The caller must mask them off.
    """
    lowers, uppers = (tile.mask.limits(inner.axis, upper) for upper in (False, True))
    if tile.access.writes or tile.is_block_pointer or tile.mask.residual or not isinstance(tile.base, Param):
        return None
    if len(lowers) != 1 or tile.offset.contains(lowers[0]) or obligations.is_aligned(lowers[0]):
        return None
    if any(map(on_host, tile.offset.summands())) or not obligations.prover.nonnegative(tile.offset):
        return None  # an offset that is passed in may be negative
    kept = [bound for bound in tile.mask.bounds if bound.is_upper or bound.lane.axis != inner.axis]
    is_any_live = [apply(Ops.LT, -lowers[0], end) for end in (inner.size, *uppers)]
    return dataclasses.replace(tile, mask=Mask(kept, [*tile.mask.gates, *is_any_live]))


def with_safe_box(tile: Tile, obligations: Obligations) -> Tile:
    """A descriptor touches a whole box. The mask may be what keeps it inside the tensor, so the box shrinks to it."""
    residual, moving = tile.mask.residual, {lane.axis for lane in tile.strides}
    if not residual:
        return tile
    if any(map(is_flat_bound, residual)):
        raise Refusal(unsupported.LAYOUT, "the mask bounds a flattened index, so its box may leave the tensor")
    spans = {condition: _axes_of(condition, tile) for condition in residual}
    joining = [condition for condition in residual if len(spans[condition]) > 1]
    joined = {axis for condition in joining for axis in spans[condition]}
    if len(joined & moving) > 1 and not all(map(_is_triangular, joining)):
        raise Refusal(unsupported.LAYOUT, "the mask joins two axes, so a corner of its box may lie outside the tensor")
    shrunk = {axis for span in spans.values() for axis in span}
    spans |= {bound.as_condition(): {bound.lane.axis} for bound in tile.mask.bounds if bound.lane.axis in shrunk}
    kept = [bound for bound in tile.mask.bounds if not bound.is_upper or bound.lane.axis not in shrunk]
    mask, starts_inside = Mask(kept, list(tile.mask.gates), residual), _starts_inside(tile, obligations)
    for axis in sorted(shrunk):
        lane, related = Lane(axis, tile.size(axis)), joined if axis in joined else {axis}
        live = functools.reduce(lambda a, b: Op(Ops.BIT_AND, (a, b)).poly, (c for c in spans if spans[c] & related))
        mask.bounds.append(Bound(lane, Op(Ops.END_OF_LIVE, (live, lane.poly)).poly, is_upper=True))
        if not starts_inside and axis in moving:
            mask.bounds.append(Bound(lane, -Op(Ops.FIRST_LIVE, (live, lane.poly)).poly, is_upper=False))
    return dataclasses.replace(tile, mask=mask)


def _axes_of(condition: Poly, tile: Tile) -> set[int]:
    return set(range(len(tile.shape))) if UNKNOWN_AXIS in axes(condition) else set(axes(condition))


def _is_triangular(condition: Poly) -> bool:
    """As `column <= row + k` is. The first and the last corner of the live lanes' box are then live themselves."""
    atom = condition.symbol
    slack = atom.operands[0] - atom.operands[1] if is_op(atom, Ops.EQ) else as_inequality(Guard(condition, True))
    parts = slack.having(varies_by_lane).collect(varies_by_lane) if slack is not None else {}
    weights = [weight.constant for part, weight in parts.items() if lone(part, Lane) is not None]
    return len(parts) == 2 and set(weights) == {1, -1}


def _starts_inside(tile: Tile, obligations: Obligations) -> bool:
    """Whether the first corner of the box that the bounds give is at or after the tensor's start."""
    lowers = {lane: tile.mask.limits(lane.axis, upper=False) for lane in tile.strides}
    skipped = Poly.total(limits[0] * tile.strides[lane] for lane, limits in lowers.items() if limits)
    corners = dict.fromkeys((tile.offset - skipped, tile.offset))
    # An index from memory is valid, unless the mask is from memory too, and may be what keeps the access in bounds.
    is_valid = not any(map(loaded_atoms, tile.mask.residual))

    def is_forward(offset: Poly) -> bool:
        return obligations.prover.nonnegative(offset, loaded_atoms(offset) if is_valid else ())

    return any(map(is_forward, corners)) and all(map(is_forward, steps_to(tile.base, obligations.trace.arithmetic)))


def is_flat_bound(condition: Poly) -> bool:
    for atom in deep_atoms(condition):
        slack = as_inequality(Guard(atom.poly, True)) if len(atom.axes) > 1 else None
        parts = slack.having(varies_by_lane).collect(varies_by_lane) if slack is not None else {}
        weights = [weight for part, weight in parts.items() if lone(part, Lane) is not None]
        if len(weights) > 1 and any(weight.constant not in (1, -1) for weight in weights):
            return True
    return False


def flattened(tile: Tile, obligations: Obligations) -> Tile | None:
    """A matrix whose rows follow each other with no gap, as one long row."""
    if len(tile.shape) != 2 or len(tile.strides) != 2 or tile.indexed:
        return None
    (outer, outer_stride), (inner, inner_stride) = tile.strides.items()
    if outer_stride != inner.size * inner_stride:
        return None
    lane, flat = Lane(0, outer.size * inner.size), outer.poly * inner.size + inner.poly
    mask = Mask(gates=tile.mask.gates)
    of_rows = [bound for bound in tile.mask.bounds if bound.lane.axis == outer.axis]
    if any(one.limit != (inner.size if one.is_upper else ZERO) for one in tile.mask.bounds if one not in of_rows):
        return None
    for condition in tile.mask.residual:
        slack = as_inequality(Guard(condition, True))
        if slack is None or (slack + flat).having(varies_by_lane):
            return None
        mask.bounds.append(Bound(lane, slack + flat + 1, is_upper=True))
    mask.bounds[:0] = [Bound(lane, _countable(one, obligations) * inner.size, one.is_upper) for one in of_rows]
    return dataclasses.replace(
        tile, shape=(lane.size,), strides={lane: inner_stride}, mask=mask, flattened_from=tile.shape
    )


def _countable(bound: Bound, obligations: Obligations) -> Poly:
    """A limit that the author only compares with may be so large that a product of it overflows."""
    ranges = ranges_of(obligations.trace)
    large = [atom.poly for atom in atoms(bound.limit) if not ranges.of(atom.poly).is_within(SIZE_RANGE)]
    if not all(on_host(value) and ranges.is_sized(value) for value in large):
        least, most = (ZERO, bound.lane.size) if bound.is_upper else (-bound.lane.size, ZERO)
        return apply(Ops.MAX, apply(Ops.MIN, bound.limit, most), least)
    for size in large:
        obligations.require(Need.AT_LEAST, size)
        obligations.require(Need.BELOW, size, Poly.of(2**31))
    return bound.limit
