"""Shows that no access of the port faults: each keeps the card's rules, and stays where the original may go."""

import itertools
from collections.abc import Iterator, Sequence

from tileport.prove.findings import LONG_STRIDE, Place
from tileport.prove.lanes import correspondences
from tileport.prove.obligations import Obligations
from tileport.prove.pairing import tensors
from tileport.prove.simplifying import Context, attained_at, without_remainders
from tileport.prove.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    any_of,
    at_least,
    below,
    between,
    div,
    divides,
    equals,
    from_polynomial,
    implies,
    negated,
    number,
    substitute,
    subterms,
)
from tileport.prove.trace import (
    CHUNK,
    FIRST_EPOCH,
    Access,
    Barrier,
    Fact,
    Index,
    Layout,
    flattened,
    fresh_lanes,
    is_within,
    node_of,
    tensors_of,
)
from tileport.prove.ttir import size_of
from tileport.prove.turns import Whole

SHORT_STRIDES = "a descriptor's stride is under 2**40 bytes"
ROWS_START_INSIDE = "what loaded indices add to a descriptor's base is not negative, if the original reaches its tile"
_NEAREST = 4  # accesses of the original to try as a partner
_MOST_MOVED = 4
_PRIVATE = ("node", "reached", "trips")
_SMALLEST_PIPELINED = 128  # bytes

_Places = tuple[Place | None, Place | None]  # in the original, and in the port


def prove_safety(proof: Obligations) -> None:
    for access in proof.port.accesses:
        index, partners = fresh_lanes(access.shape), _partners(proof, access)
        if access.descriptor:
            for partner, theirs in _counterparts(access, index, partners[:_NEAREST], outer_only=True):
                _look_at_edges(partner, theirs)
            _require_rules(proof, access, index, partners)
        _require_readable(proof, access, index, partners)
        if access.carried_by == "_load_runs":
            _require_one_tensor(proof, access, index, partners)


def _partners(proof: Obligations, access: Access) -> list[Access]:
    """The original's accesses to the same tensor, the likeliest first."""

    def alike(accesses: Sequence[Access]) -> list[Access]:
        return [one for one in accesses if tensors(one) == tensors(access)]

    ours = [one for one in alike(proof.port.accesses) if one.writes == access.writes]
    epoch, position = proof.comparer.epoch(access.before), ours.index(access)
    paired = [theirs for theirs, group in proof.pairing.writes if any(access in write for write in group)]
    found = alike(proof.original.accesses)
    ranks = {one: n for kind in (False, True) for n, one in enumerate(x for x in found if x.writes == kind)}

    def distance(one: Access) -> tuple[object, ...]:
        is_elsewhere = [loop.path for loop in one.loops] != [loop.path for loop in access.loops]
        return one not in paired, is_elsewhere, one.before is not epoch, one.writes, abs(ranks[one] - position)

    return sorted(found, key=distance)


def _counterparts(
    access: Access, index: Index, partners: Sequence[Access], *, outer_only: bool = False
) -> Iterator[tuple[Access, Index]]:
    """The lanes of the original for which one of the port's may stand."""
    whole = Whole(access)
    index = whole.index(index)
    for partner in partners:
        pack = max(access.size // partner.size, 1) if access.descriptor else 1  # its elements may be words
        shape = whole.shape and (*whole.shape[:-1], whole.shape[-1] * pack)

        def address(j: Index, pack: int = pack) -> Term:
            return whole.lane((*j[:-1], div(j[-1], pack))).address

        for option in correspondences(partner, shape, address if access.descriptor else None):
            theirs = option.back(index and (*index[:-1], index[-1] * pack))
            is_cut = outer_only and option.by_address
            yield (
                partner,
                tuple(
                    number(0) if is_cut and "address" in {one.kind for one in i.symbols} else without_remainders(i)
                    for i in theirs
                ),
            )


def _look_at_edges(access: Access, index: Index) -> None:
    """So that there are facts about the first and the last lane of each axis."""
    if len(index) <= 3:
        for edge in itertools.product(
            *({i: 0, number(0): 0, number(n - 1): 0} for i, n in zip(index, access.shape, strict=True))
        ):
            access.lane(edge)


def _require_rules(proof: Obligations, access: Access, index: Index, partners: Sequence[Access]) -> None:
    assert access.descriptor
    descriptor, context = access.descriptor, proof.where(access.guard)
    places = partners[0].place if partners else None, access.place
    is_aligned = divides(CHUNK, descriptor.base.at())
    proof.require(is_aligned, context, "the descriptor's base may be off a 16-byte boundary", *places)
    _require_strides(proof, descriptor, context, places)
    _require_extents(proof, access, index, context, places)
    if access.operation in ("and", "or", "xor") and access.size == 8 and not descriptor.type.is_unsigned:
        proof.require(FALSE, context, "a bitwise descriptor atomic on int64 crashes the card", *places)
    if not access.writes:
        if _may_be_pipelined_short(proof, access):
            proof.refuse("a pipelined loop may load a block of under 128 bytes, which crashes the card", *places)
        _require_mapped_base(proof, access, index, partners, places)


def _require_strides(proof: Obligations, descriptor: Layout, context: Context, places: _Places) -> None:
    (*outer, last), size = (stride.at() for stride in descriptor.strides), size_of(descriptor.type.element)
    proof.require(equals(last, 1), context, "the descriptor's last stride may not be 1", *places)
    for stride in outer:
        proof.require(divides(CHUNK, stride * size), context, "a stride may not be a multiple of 16 bytes", *places)
        inside = context
        is_short = below((stride.args[0] if stride.op == "wrap" and stride.data == 64 else stride) * size, 2**40)
        if not proof.comparer.holds(is_short, context, tries_hard=False):
            if proof.comparer.holds(negated(is_short), context, tries_hard=False):
                proof.require(is_short, context, LONG_STRIDE, *places)
            proof.assumptions[SHORT_STRIDES], inside = None, proof.comparer.assuming(context, is_short)
        proof.require(at_least(stride, 0), inside, "a stride may be negative", *places)


def _axes(access: Access, index: Index) -> Iterator[tuple[Term, Term, int]]:
    """The extent of each, and the block's offset and length along it."""
    assert access.descriptor
    extents = (extent.at() for extent in access.descriptor.extents)
    return zip(extents, access.offsets(index), access.descriptor.type.shape, strict=True)


def _require_extents(proof: Obligations, access: Access, index: Index, context: Context, places: _Places) -> None:
    def require(goal: Term, reason: str) -> None:
        proof.require(goal, context, reason, *places)

    for extent, offset, length in _axes(access, index):
        require(between(1, extent, 2**31), "an extent may be empty, which crashes the card")
        require(at_least(2**31, offset + length), "a block may end beyond int32")
        if access.writes:
            require(at_least(offset, 0), "a write's offset may be negative, which crashes the card")
    require(divides(CHUNK, access.offsets(index)[-1] * access.size), "the inner offset may be off a 16-byte boundary")


def _require_mapped_base(
    proof: Obligations, access: Access, index: Index, partners: Sequence[Access], places: _Places
) -> None:
    assert access.descriptor
    base = access.descriptor.base.at()
    if any(base is storage.pointer for storage in proof.storages.values()):
        return
    outside = any_of(negated(between(1 - length, offset, extent)) for extent, offset, length in _axes(access, index))
    context = proof.where(access.guard, outside)
    if proof.comparer.holds(FALSE, context, tries_hard=False):
        return
    look_at_other_programs(proof, partners, base := proof.comparer.simplified(base, context))
    goal = _is_mapped(proof, base, context)
    if "memory" in base.heads and not proof.comparer.holds(goal, context):
        proof.assumptions[ROWS_START_INSIDE] = None
        context = context.adding(_picks_no_negative_row(proof, partners, base, context))
    reason = "a load that is wholly out of range reads at its base, which may be outside the tensor"
    proof.require(goal, context, reason, *places)


def _require_one_tensor(proof: Obligations, access: Access, index: Index, partners: Sequence[Access]) -> None:
    """A load in runs also reads what lies between its lanes."""
    is_live, address = access.lane(index)
    context = proof.where(access.guard, is_live)
    choices = tensors_of(proof.comparer.simplified(address, context)).values()
    if not choices or not all(choice.symbols.isdisjoint(index) for choice in choices):
        reason = "a load in runs reads what lies between its lanes, which may be in different tensors"
        proof.require(FALSE, context, reason, partners[0].place if partners else None, access.place)


def _picks_no_negative_row(proof: Obligations, partners: Sequence[Access], base: Term, context: Context) -> Term:
    """It is said only of an offset that the original adds too, in a lane that is live: -1 may well mark a gap."""
    picked = {m: c for m, c in base.polynomial.items() if any("memory" in atom.heads for atom in m)}
    uses = (use for partner in partners[:_NEAREST] for use in _in_first_programs(partner, ()))
    lives = [
        happens
        for happens, address in uses
        if picked.items() <= proof.comparer.simplified(address, context).polynomial.items()
    ]
    is_live, is_forward = any_of(lives), at_least(from_polynomial(picked), 0)
    never_is = proof.comparer.holds(FALSE, context.adding(is_live, is_forward), tries_hard=False)
    is_meant_to_go_back = never_is or min(picked.values(), default=0) < 0
    return TRUE if is_meant_to_go_back else implies(is_live, is_forward)


def _may_be_pipelined_short(proof: Obligations, access: Access) -> bool:
    assert access.descriptor
    lanes = 1
    for length in access.shape:
        lanes *= length
    if lanes * access.size >= _SMALLEST_PIPELINED or not access.loops or not access.loops[-1].may_be_pipelined:
        return False
    loop = access.loops[-1]
    is_in_branch = access.guard is not all_of([loop.guard, loop.is_reached, loop.continues])
    return not is_in_branch and not any(isinstance(event, Barrier | type(loop)) for event in flattened(loop.events))


def look_at_other_programs(proof: Obligations, partners: Sequence[Access], wanted: Term = TRUE) -> None:
    """The grid has a first program along each axis, and a loop a first iteration. What they reach is there."""
    points = [attained_at(one) for one in subterms([wanted]) if one.kind == "node" and node_of(one)[0].extreme]
    for partner in partners[:_NEAREST]:
        if (partner, *points) in proof.looked_at:
            continue
        proof.looked_at.add((partner, *points))
        for happens, address in _in_first_programs(partner, points):
            for name, condition in tensors_of(address).items():
                claim = proof.storages[name].holds(address, partner.size)
                proof.original.facts[Fact(all_of([happens, condition]), claim)] = None


def _in_first_programs(access: Access, points: Sequence[Term]) -> Iterator[tuple[Term, Term]]:
    """Whether a lane is reached, and its address, with some of the program's ids and iterations at 0."""
    index = fresh_lanes(access.shape)
    is_live, address = access.lane(index)
    inside = list(subterms([happens := all_of([access.guard, is_live]), address]))
    # Each program has its own view of what has been written, and its own reductions.
    is_private = any(one.kind in _PRIVATE or (one.kind == "epoch" and one is not FIRST_EPOCH) for one in inside)
    movable = [one for one in inside if one.kind == "iteration" or (one.kind == "program" and not is_private)]
    subsets = (itertools.combinations(movable[:_MOST_MOVED], n + 1) for n in range(_MOST_MOVED))
    zeros = {i: number(0) for i in index}
    lanes = [zeros, *(zeros | {i: point} for i in index for point in (i, *points) if i.high == point.high)]
    for moved, lane in itertools.product(itertools.chain(*subsets), lanes):
        change = dict.fromkeys(moved, number(0)) | lane
        yield substitute(happens, change), substitute(address, change)


def _is_mapped(proof: Obligations, address: Term, context: Context) -> Term:
    """That it is in one of the aligned 16 bytes that hold a tensor's storage."""
    address = without_remainders(proof.comparer.simplified(address, context))
    goals = []
    for name, condition in tensors_of(address).items():
        storage, chunk = proof.storages[name], div(address, CHUNK) * CHUNK
        goals += [
            implies(condition, at_least(chunk + (CHUNK - 1), storage.start)),
            implies(condition, below(chunk, storage.end)),
        ]
    return all_of(goals) if goals else FALSE


def _require_readable(proof: Obligations, access: Access, index: Index, partners: Sequence[Access]) -> None:
    comparer, (is_live, address) = proof.comparer, access.lane(index)
    lanes = [(partner, theirs, partner.lane(theirs)) for partner, theirs in _counterparts(access, index, partners)]
    context, place = proof.where(access.guard, is_live), partners[0].place if partners else None
    for partner, theirs, (their_live, their_address) in lanes:
        is_same = comparer.simplified(their_address, context) is comparer.simplified(address, context)
        if (is_same and partner.size >= access.size) or (access.descriptor and not tensors(access)):
            happens = all_of([partner.guard, is_within(theirs, partner.shape), their_live])
            is_near = TRUE if is_same else equals(div(address, CHUNK), div(their_address, CHUNK))
            if comparer.holds(all_of([happens, is_near]), context, tries_hard=not tensors(access)):
                return
    near = [(partner, theirs) for partner, theirs, _ in lanes[: 2 * _NEAREST]]
    for partner, theirs in near:
        _look_at_edges(partner, theirs)
    if access.descriptor:
        first = (*index[:-1], div(index[-1], CHUNK // access.size) * (CHUNK // access.size))
        for partner, theirs in _counterparts(access, first, partners[:_NEAREST]):
            partner.lane(theirs)
            near.append((partner, theirs))
    else:
        proof.require(divides(access.size, address), context, "an address may be misaligned", place, access.place)
    reason = f"the port may {'write' if access.writes else 'read'} beyond what the original shows the tensor to hold"
    if not comparer.holds(goal := _is_mapped(proof, address, context), context):
        for partner, theirs in near:  # a window's lane is found by its address, which is still in the port's terms
            _look_at_edges(partner, tuple(without_remainders(comparer.simplified(i, context)) for i in theirs))
        look_at_other_programs(proof, partners, goal)
        proof.require(goal, context, reason, place, access.place)
