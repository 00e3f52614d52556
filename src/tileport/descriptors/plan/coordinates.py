"""Splitting a tile's offset between the descriptor's base and its coordinates.

Any split addresses the same memory, provided that no live lane gets a negative coordinate, which a descriptor would
clip. A good split leaves a base and extents that do not change in loops, so that the descriptor is built once.
"""

import functools
from collections.abc import Sequence

from tileport.analysis.operators import apply
from tileport.analysis.tiles import Tile
from tileport.descriptors.plan.model import AccessPlan, Dimension
from tileport.descriptors.plan.obligations import Obligations
from tileport.ir.atoms import (
    Atom,
    Defined,
    Kind,
    Lane,
    Param,
    atoms,
    behind,
    born,
    born_since,
    is_const,
    is_defined,
    is_op,
    lone,
    on_host,
    only_on_device,
)
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.values import Num


def smallest(values: Sequence[Poly]) -> Poly:
    return functools.reduce(lambda a, b: apply(Ops.MIN, a, b), values)


def lay_out(plan: AccessPlan, lanes: Sequence[Lane], offset: Poly, obligations: Obligations) -> None:
    """Give the plan a dimension for each lane, in that order, and a base with the rest of the offset."""
    tile = plan.tile
    dimensions = {lane: Dimension(lane.size, tile.strides[lane], axis=lane.axis) for lane in lanes}
    lowers = {lane: tile.mask.limits(lane.axis, upper=False) for lane in lanes}
    # A lower bound fixes its coordinate. Then long strides choose first, since every term is a multiple of 1.
    for lane in sorted(
        lanes, key=lambda lane: (not lowers[lane], -tile.strides[lane].degree, tile.strides[lane] == ONE)
    ):
        dimension, uppers = dimensions[lane], tile.mask.limits(lane.axis, upper=True)
        available = offset.divmod(dimension.stride)[0]
        if lowers[lane]:
            dimension.origin = _origin_above(lowers[lane], available, obligations)
        else:
            dimension.origin = _origin(tile, dimension, available, uppers, obligations)
        offset -= dimension.origin * dimension.stride
        dimension.clips = bool(uppers)
        if uppers:
            dimension.extent = smallest([dimension.origin + upper for upper in uppers])
        elif not lowers[lane] or obligations.prover.nonnegative(dimension.origin):
            dimension.extent = _reach(dimension, obligations)
    plan.dimensions += dimensions.values()
    plan.base = tile.base.poly + offset


def split_off_dimensions(plan: AccessPlan, spare: int, obligations: Obligations) -> None:
    """Turn terms `index * stride` of the base into dimensions, where that frees the descriptor from a loop."""
    tile = plan.tile
    fixed = [tile.base.poly, *plan.layout]
    for loop in reversed(tile.access.point.loops()):
        assert loop.parent is not None
        since = loop.parent.clock
        moving = plan.base.having(born_since(since))
        if max(map(born, fixed)) < since and _split(plan, moving, since, spare, obligations):
            break
    # A row picked by the program id: the tensor is a matrix, and reads best as one.
    offset = plan.base - tile.base.poly
    picks_row = [is_op(index.symbol, Ops.PROGRAM_ID) for index in offset.collect(only_on_device)] == [True]
    held = tile.access.point.names.get(tile.base)
    if len(plan.dimensions) == 1 and picks_row and isinstance(held, Num) and held.poly == tile.base.poly:
        _split(plan, offset, 0, spare, obligations)


def indices_by_stride(terms: Poly) -> dict[Poly, Poly]:
    """Terms as `index * stride`, where the host knows the stride and the index takes the sign."""
    indices: dict[Poly, Poly] = {}
    for index, stride in terms.collect(only_on_device).items():
        sign = -1 if all(coefficient < 0 for coefficient in stride.terms.values()) else 1
        indices[stride * sign] = indices.get(stride * sign, ZERO) + index * sign
    return indices


def _split(plan: AccessPlan, terms: Poly, since: int, spare: int, obligations: Obligations) -> bool:
    indices = indices_by_stride(terms)
    if len(indices) > spare:
        return False
    found = []
    for stride, index in indices.items():
        origin = _anchored(index, since, obligations)
        if origin is None or not obligations.is_aligned(stride) or not obligations.prover.nonnegative(stride):
            return False
        found.append(Dimension(ONE, stride, origin))
    for dimension in found:
        dimension.extent = _reach(dimension, obligations)
        plan.base -= dimension.origin * dimension.stride
    plan.dimensions[:0] = found
    return True


def passed_in(offset: Poly) -> Poly:
    """The part that run-time arguments alone give."""
    return Poly.total(term for term in offset.summands() if on_host(term) and not is_const(term))


def loaded_atoms(poly: Poly) -> list[Atom]:
    """The data in an index. What a branch or a loop makes of them may well be negative, so that is looked into."""
    inside = dict.fromkeys(atom for part in behind([poly]) for atom in atoms(part))
    structure = (Kind.ITERATION, Kind.JOIN, Kind.DIVISION)
    return [
        atom
        for atom in inside
        if is_op(atom, Ops.ADD) or (isinstance(atom, Defined) and not is_defined(atom, *structure))
    ]


def _origin(tile: Tile, dimension: Dimension, available: Poly, uppers: list[Poly], obligations: Obligations) -> Poly:
    loops = tile.access.point.loops()
    since = loops[-1].parent.clock if loops and loops[-1].parent else 2**62
    if uppers:  # the terms that the mask compares too
        wanted = Poly.total(term for term in available.summands() if any(upper.contains(-term) for upper in uppers))
    else:
        # The last of 2**31 elements is past any extent, so each program's block is a row of its own.
        is_whole_tensor = len(tile.strides) == 1 and dimension.stride == ONE and not tile.indexed
        wanted = Poly.total(
            term
            for term in available.summands()
            if (born(term) >= since and (dimension.stride != ONE or _steps_by_block(term, dimension.block)))
            or (not term.divmod(dimension.block)[1] and tile.type.is_narrow and not is_whole_tensor)
        )
    # An offset that is passed in may be negative; in the base it needs no proof.
    shifts = passed_in(wanted)
    # One that is taken off could put the base far before the tensor, so what makes up for it goes there too.
    wanted = wanted.having(born_since(since)) if min(shifts.terms.values(), default=0) < 0 else wanted - shifts
    wanted -= Poly.total(term for term in wanted.summands() if lone(term, Param) and term != dimension.block)
    if obligations.prover.nonnegative(wanted):
        return wanted
    moving = wanted.having(born_since(since))
    still = Poly.total(term for term in (wanted - moving).summands() if obligations.prover.nonnegative(term))
    for loop in reversed(loops):
        assert loop.parent is not None
        anchored = _anchored(wanted.having(born_since(loop.parent.clock)), loop.parent.clock, obligations)
        if anchored is not None:
            return still + anchored
    return still


def _origin_above(limits: list[Poly], available: Poly, obligations: Obligations) -> Poly:
    """A lower bound fixes the base at the first index that it admits. A wide window's is far before the tensor."""
    prover = obligations.prover
    if len(limits) == 1 and available.contains(limits[0]):
        return limits[0]
    shared = (term for term in available.summands() if all(limit.contains(term) for limit in limits))
    index = Poly.total(term for term in shared if prover.is_sure(term))
    starts = [index - limit for limit in limits]
    starts += [] if any(map(prover.is_sure, starts)) else [ZERO]
    starts = [start for start in starts if not start or not prover.is_sure(-start)] or [ZERO]
    return index - functools.reduce(lambda a, b: apply(Ops.MAX, a, b), dict.fromkeys(starts))


def _steps_by_block(term: Poly, block: Poly) -> bool:
    counter = lone(term, Defined)
    if counter is not None and counter.definition.kind is Kind.ITERATION:
        term = counter.definition.operands[2]
    return not term.divmod(block)[1]


def _anchored(index: Poly, since: int, obligations: Obligations) -> Poly | None:
    """The index, shifted by something that the loop leaves alone so that it is never negative."""
    if obligations.prover.nonnegative(index):
        return index
    lowest = obligations.prover.extreme(index, highest=False, since=since)
    return index - lowest if lowest is not None and born(lowest) < since else None


def _reach(dimension: Dimension, obligations: Obligations) -> Poly | None:
    """An extent that covers every coordinate, where a plain one exists."""
    highest = obligations.prover.extreme(dimension.origin, highest=True)
    if highest is None:
        return None
    extent = highest + dimension.block
    is_plain = on_host(extent) and len(extent.terms) <= 2 and (is_const(extent) or extent.symbol is not None)
    return extent if is_plain or is_op(extent.symbol, Ops.NUM_PROGRAMS) else None
