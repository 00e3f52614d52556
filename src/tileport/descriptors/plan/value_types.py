"""What a planned access requires of the types of the arguments."""

import itertools
from collections.abc import Iterator

from tileport.analysis.integers import data_sources, integer_requirements, integer_sources, loaded_from
from tileport.analysis.ranges import ranges_of
from tileport.analysis.signs import as_inequality
from tileport.analysis.tiles import Tile
from tileport.backends.tma import ATOMIC_DTYPES
from tileport.descriptors.plan.model import AccessPlan
from tileport.descriptors.plan.obligations import Obligations
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import (
    Defined,
    Guard,
    Kind,
    Param,
    atoms,
    behind,
    deep_atoms,
    is_const,
    is_defined,
    is_op,
    on_host,
    rewrite,
)
from tileport.ir.base_pointer import base_candidates, origins
from tileport.ir.intervals import INT32_RANGE
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.requirements import Need, Requirement
from tileport.ir.trace import Trace
from tileport.ir.values import BlockPtr


def require_types(plan: AccessPlan, obligations: Obligations) -> None:
    tile, trace = plan.tile, obligations.trace
    if tile.access.operation in ATOMIC_DTYPES:
        obligations.require_of_elements(Need.DTYPE, dtypes=ATOMIC_DTYPES[tile.access.operation])
    if plan.keeps_address:
        return
    parts = behind(_parts_of(tile))
    # A cast made no difference, and `x < n` was the same as `x <= n - 1`: both hold only for integers.
    cast = set(trace.taken_as_integers)
    used = (
        {source for part in parts for atom in atoms(part) for source in integer_sources(atom.poly) or ()}
        if cast
        else set()
    )
    slacks = (as_inequality(Guard(bound.condition, True)) for bound in tile.mask.bounds if bound.condition is not None)
    compared = [slack for slack in slacks if slack is not None]
    integers = (cast & used).union(*(integer_sources(slack) or () for slack in compared), _offset_tensors(trace, tile))
    obligations.require_all(
        integer_requirements(trace, (source for source in integers if source.poly not in tile.shape))
    )
    obligations.require_all(_signed_limits(tile, obligations))
    obligations.require_if_given(filter(None, (_not_uint32(trace, x) for x in _signed_operands(trace, tile, parts))))
    # The sum of short unsigned data is a uint32.
    sums = [atom.poly for part in behind(compared) for atom in atoms(part) if is_defined(atom, Kind.REDUCTION)]
    wide: set[Param] = set().union(*(data_sources(poly) or () for poly in (*sums, *_data_products(trace, parts))))
    wide = wide.union(*_negated_tensors(trace, tile))
    obligations.require_all(Requirement(Need.NOT_SHORT, element=tensor) for tensor in sorted(wide))


def _offset_tensors(trace: Trace, tile: Tile) -> set[Param]:
    """Arithmetic on a uint32 wraps around, and a block pointer reads one as signed. A port would do neither."""
    offsets = tile.variant.pointer.offsets if isinstance(tile.variant.pointer, BlockPtr) else ()
    return loaded_from(trace, [*offsets, tile.address - tile.base.poly])


def _signed_limits(tile: Tile, obligations: Obligations) -> Iterator[Requirement]:
    comparisons = (bound.condition.symbol for bound in tile.mask.bounds if bound.condition is not None)
    for comparison in (atom for atom in comparisons if is_op(atom, Ops.LT, Ops.LE)):
        for index, limit in itertools.permutations(comparison.operands):
            if (needed := _not_uint32(obligations.trace, limit)) and not obligations.prover.is_sure(index):
                yield needed


def _signed_operands(trace: Trace, tile: Tile, parts: list[Poly]) -> Iterator[Poly]:
    """The limits in the author's minimums and maximums, and what is taken from the pointer."""
    for atom in (atom for part in parts for atom in deep_atoms(part) if is_op(atom, Ops.MIN, Ops.MAX)):
        yield from itertools.filterfalse(
            ranges_of(trace).is_sized, atom.operands if atom.computed_in is not None else ()
        )
    for number, _ in trace.computed:
        if number.poly.terms.get((tile.base,)) and len(number.inputs) == 2 and number.inputs[1].const:
            pointer, offset = (one.poly for one in number.inputs)
            yield from [offset] if number.poly == pointer - offset else []


def _not_uint32(trace: Trace, value: Poly) -> Requirement | None:
    """A constexpr that is just past int32 becomes a uint32, beside which a negative number is a large one."""
    is_constexpr = is_const(value) and on_host(value) and value.constant is None
    if not is_constexpr or ranges_of(trace).of(value).high <= INT32_RANGE.high:
        return None
    is_int64 = Requirement(Need.AT_LEAST, value=value, bound=Poly.of(2**32))
    return Requirement(Need.BELOW, value=value, bound=Poly.of(2**31), unless=is_int64)


def _negated_tensors(trace: Trace, tile: Tile) -> Iterator[set[Param]]:
    """Triton negates what is taken from a pointer in its own type, in which it may wrap around. Raises Refusal."""
    pointers = {tile.base, *origins(tile.base, trace.arithmetic)}
    used = {atom for part in behind([tile.address]) for atom in atoms(_without_views(part))}
    for pointer, offset in trace.subtracted:
        if pointers.intersection(base_candidates(pointer)) and used.intersection(atoms(_without_views(offset))):
            if (tensors := data_sources(offset)) is None:
                raise Refusal(unsupported.OUT_OF_REACH, "an offset of a short type is taken from the pointer")
            yield tensors


def _parts_of(tile: Tile) -> list[Poly]:
    """What the port may compute anew."""
    mask = tile.mask
    return [tile.address - tile.base.poly, *(bound.limit for bound in mask.bounds), *mask.gates, *mask.residual]


def _data_products(trace: Trace, parts: list[Poly]) -> Iterator[Poly]:
    """Those that the original takes in the type of its data, and the port in a wider one."""
    plain = [_without_views(part) for part in parts] if trace.data_products else []
    for product in trace.data_products:
        term = _without_views(next(product.summands(), product))
        if any(part.divmod(term)[0] for part in plain):
            yield product


def _without_views(poly: Poly) -> Poly:
    return rewrite(poly, lambda atom: Defined(atom.definition).poly if isinstance(atom, Defined) else None)
