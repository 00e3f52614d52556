"""Kernels in which some accesses use descriptors and the others stay with pointers."""

import functools
import itertools
from collections.abc import Callable, Collection

from tileport.analysis.masks import read_mask
from tileport.analysis.operators import apply
from tileport.analysis.signs import Prover, as_inequality
from tileport.analysis.tiles import Tile, infer_tile, prover_for, variants
from tileport.descriptors.plan.aliasing import awaits, can_precede, comes_back_to, pattern_of, publishes
from tileport.diagnostics.messages import Refusal
from tileport.ir.atoms import Atom, Guard, deep_atoms, is_op
from tileport.ir.base_pointer import find_base, origins
from tileport.ir.dtypes import IntType
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.trace import Access, Trace
from tileport.ir.values import BlockPtr, Choice, Num, Value, leaves


def tensors_of(trace: Trace, pointer: Value) -> set[Atom] | None:
    """The arguments that it may point into; None if that cannot be told."""
    bases = [find_base(leaf.poly, trace.arithmetic) for leaf in leaves(pointer) if not leaf.const]
    found = {tensor for base in bases if base is not None for tensor in origins(base, trace.arithmetic)}
    return found if None not in bases and found <= set(trace.parameters) else None


def conflicts(trace: Trace, planned: Collection[Access]) -> dict[Access, str]:
    """The planned accesses that the card might reorder with a pointer access."""
    writes = [access for access in trace.accesses if access.writes]
    barriers = [barrier.point for name, barrier in trace.effects if name == "debug_barrier"]
    # Such a barrier may order two arguments that are one tensor. A load that no store precedes reads nothing back.
    if any(can_precede(write, barrier) for write in writes for barrier in barriers):
        late = [one for one in planned if one.writes or any(can_precede(write, one) for write in writes)]
        if late:
            return dict.fromkeys(late, "a barrier follows a store, so memory may be read back under any name")
    tensors = {access: tensors_of(trace, access.arguments["pointer"]) for access in trace.accesses}
    others = [access for access in trace.accesses if access not in planned]
    mixed, tiles = {}, functools.cache(functools.partial(_tiles_of, trace))
    for access in (access for access in trace.accesses if access in planned):
        for other in others:
            mine, theirs = tensors[access], tensors[other]
            if (access.writes or other.writes) and (not mine or not theirs or mine & theirs):
                action = "writes" if other.writes else "reads"
                mixed[access] = f"line {other.location.line} {action} the same tensor through pointers"
                break
            if any(_may_be_ordered(trace, a, b, tiles) for a, b in ((access, other), (other, access))):
                mixed[access] = f"line {other.location.line} may have to stay in order with it, and uses pointers"
                break
    return mixed


def _may_be_ordered(trace: Trace, first: Access, later: Access, tiles: Callable[[Access], list[Tile]]) -> bool:
    """Through two arguments that are one tensor, or by a signal from one program to another."""
    if can_precede(first, later) and (awaits(first) or (first.writes and publishes(later))):
        return True
    if not first.writes:
        return False
    pairs = itertools.product(tiles(first), tiles(later))
    return any(pattern_of(a) == pattern_of(b) and comes_back_to(trace, a, b) for a, b in pairs)


def _tiles_of(trace: Trace, access: Access) -> list[Tile]:
    try:
        return [infer_tile(trace, variant, prover_for(variant)) for variant in variants(access)]
    except Refusal:
        return []


def is_idle_unless(access: Access, gate: Poly) -> bool:
    """Whether an access through pointers touches nothing where the gate is false."""
    pointer, mask = access.arguments["pointer"], access.arguments.get("mask")
    if gate in _needed_extents(pointer, access.checked_axes):
        return True
    if not isinstance(mask, Num) or (slack := as_inequality(Guard(gate, True))) is None:
        return False
    prover = Prover((), sizes=mask.shape or ())
    limits = (bound.limit for bound in read_mask(mask.poly).bounds if bound.is_upper)
    # A live lane is under its limit, which is then at least 1.
    return any(_is_signed_like(limit, gate) and prover.is_sure(slack - limit + 1) for limit in limits)


def _is_signed_like(limit: Poly, gate: Poly) -> bool:
    """A launch check sees to what the gate reads. Any other data or clamp could make the comparison unsigned."""
    others = set(deep_atoms(limit)).difference(deep_atoms(gate))
    return not any(atom.type is IntType.DATA or is_op(atom, Ops.MIN, Ops.MAX) for atom in others)


def _needed_extents(pointer: Value, checked: list[object]) -> set[Poly]:
    """That each extent which a block pointer checks is positive."""
    if isinstance(pointer, Choice):
        return _needed_extents(pointer.then, checked) & _needed_extents(pointer.otherwise, checked)
    if not isinstance(pointer, BlockPtr):
        return set()
    return {apply(Ops.LT, ZERO, extent) for axis, extent in enumerate(pointer.shape) if axis in checked}
