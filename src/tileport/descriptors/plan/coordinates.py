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
    Width,
    atoms,
    born,
    born_since,
    deep_atoms,
    is_const,
    is_op,
    lone,
    on_host,
    only_on_device,
)
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.values import Num

LOADED_INDICES = "an index loaded from memory is not negative where its access is unmasked"


def smallest(values: Sequence[Poly]) -> Poly:
    return functools.reduce(lambda a, b: apply(Ops.MIN, a, b, _width(a, b)), values)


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
        if lowers[lane]:
            dimension.origin = smallest(lowers[lane])
        else:
            dimension.origin = _origin(tile, dimension, offset.divmod(dimension.stride)[0], uppers, obligations)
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
    fixed = [tile.base.poly, *(part for d in plan.dimensions for part in (d.stride, d.block, d.extent or ZERO))]
    for loop in reversed(tile.access.point.loops()):
        assert loop.parent is not None
        since = loop.parent.clock
        if max(map(born, fixed)) < since and _split(
            plan, plan.base.having(born_since(since)), since, spare, obligations
        ):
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
        if origin is None and not (plan.base - terms).divmod(stride)[0] and stride.constant is None:
            origin = index if trust_loaded_indices(index, obligations) else None
        if origin is None or not obligations.is_aligned(stride) or not obligations.prover.nonnegative(stride):
            return False
        found.append(Dimension(ONE, stride, origin))
    for dimension in found:
        dimension.extent = _reach(dimension, obligations)
        plan.base -= dimension.origin * dimension.stride
    plan.dimensions[:0] = found
    return True


def loaded_atoms(poly: Poly) -> list[Atom]:
    """The data in an index. What a branch or a loop makes of them may well be negative, so that is looked into."""
    seen: dict[Defined, None] = {}
    pending = [poly]
    while pending:
        for atom in deep_atoms(pending.pop()):
            if isinstance(atom, Defined) and atom not in seen:
                seen[atom] = None
                pending += [value for _, value in atom.definition.alternatives]
                pending += atom.definition.operands if atom.definition.kind is Kind.ITERATION else ()
    return [atom for atom in seen if atom.definition.kind not in (Kind.ITERATION, Kind.JOIN, Kind.DIVISION)]


def trust_loaded_indices(index: Poly, obligations: Obligations) -> bool:
    """For the whole index of a dimension, a negative value would be out of bounds in the original."""
    trusted = obligations.prover.nonnegative(index, filter(_comes_from_a_load, loaded_atoms(index)))
    if trusted:
        obligations.assumptions.append(LOADED_INDICES)
    return trusted


def _comes_from_a_load(atom: Atom) -> bool:
    """A sum or a rounded float that the kernel makes of its own numbers is no index from memory."""
    seen, pending = {atom}, [atom]
    while pending:
        if isinstance(last := pending.pop(), Defined):
            if last.definition.kind is Kind.LOAD:
                return True
            parts = (*last.definition.operands, *(value for _, value in last.definition.alternatives))
            fresh = {inner for part in parts for inner in deep_atoms(part)} - seen
            seen |= fresh
            pending += fresh
    return False


def _origin(tile: Tile, dimension: Dimension, available: Poly, uppers: list[Poly], obligations: Obligations) -> Poly:
    loops = tile.access.point.loops()
    since = loops[-1].parent.clock if loops and loops[-1].parent else 2**62
    if uppers:  # the terms that the mask compares too
        wanted = Poly.total(term for term in available.summands() if any(upper.contains(-term) for upper in uppers))
    else:
        wanted = Poly.total(
            term
            for term in available.summands()
            if (born(term) >= since and (dimension.stride != ONE or _steps_by_block(term, dimension.block)))
            or (not term.divmod(dimension.block)[1] and tile.width is Width.NARROW)
        )
    # An offset that is passed in may be negative; in the base it needs no proof.
    wanted -= Poly.total(term for term in wanted.summands() if on_host(term) and not is_const(term))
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
    is_plain = all(atom.on_host or is_op(atom, Ops.NUM_PROGRAMS) for atom in atoms(extent))
    return extent if is_plain and len(extent.terms) <= 2 else None


def _width(*polys: Poly) -> Width:
    return max((atom.width for poly in polys for atom in atoms(poly)), default=Width.NARROW)
