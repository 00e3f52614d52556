"""Shows that each write of the port changes just the bytes that the original's does, to the same values."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tileport.prove import floats
from tileport.prove.comparing import Doubt
from tileport.prove.lanes import Correspondence, correspondences
from tileport.prove.obligations import Obligations, Unproved
from tileport.prove.pairing import Write, tensors
from tileport.prove.simplifying import Context, without_remainders
from tileport.prove.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    any_of,
    conjuncts,
    div,
    divides,
    equals,
    limits,
    mod,
    negated,
    number,
    wrap,
)
from tileport.prove.trace import CHUNK, Access, Index, Lane, fresh_lanes, is_within, memory
from tileport.prove.ttir import is_integer
from tileport.prove.turns import Whole

ROWS_APART = "two rows that the original writes are the same or do not overlap, and no other kernel writes between them"
ONE_VALUE = "programs or lanes that store to one 8- or 16-bit element store the same value"
NO_NAN_NEARBY = "a NaN beside a float atomic may become another NaN"
_WORD = 4  # bytes


@dataclass
class _Block:
    """A write of the port, in the original's elements. Each of its own may be a word of several."""

    halves: Write
    size: int
    lanes: Correspondence | None = None

    @property
    def access(self) -> Access:
        return self.halves[0]

    @property
    def pack(self) -> int:
        return self.access.size // self.size

    @cached_property
    def whole(self) -> Whole:
        return Whole(self.access)

    @property
    def guard(self) -> Term:
        return self.whole.guard

    @property
    def shape(self) -> tuple[int, ...]:
        shape = self.whole.shape
        return shape and (*shape[:-1], shape[-1] * self.pack)

    def lane(self, index: Index) -> Lane:
        if self.pack == 1:
            return self.whole.lane(index)
        is_live, address = self.whole.lane((*index[:-1], div(index[-1], self.pack)))
        return Lane(is_live, without_remainders(address + mod(index[-1], self.pack) * self.size))

    def all_lanes(self) -> Iterator[tuple[Index, list[Term]]]:
        """For each position in a word: any lane there, with its values."""
        own, bits = fresh_lanes(self.access.shape), 8 * self.size
        word, values = self.whole.index(own), [value.at(own) for half in self.halves for value in half.values]
        if self.pack == 1:
            yield word, values
        for k in range(self.pack) if self.pack > 1 else ():
            parts = [wrap(div(mod(value, 2 ** (bits * (k + 1))), 2 ** (bits * k)), bits) for value in values]
            yield (*word[:-1], word[-1] * self.pack + k), parts


def prove_writes(proof: Obligations) -> None:
    proved = [(original, _prove(proof, original, group)) for original, group in proof.pairing.writes]
    if ROWS_APART in proof.assumptions:
        _require_rows(proof, proved)


def _prove(proof: Obligations, original: Access, group: Sequence[Write]) -> list[_Block]:
    blocks = [_Block(halves, original.size) for halves in group]
    for block in blocks:
        _require_same_kind(proof, original, block)
    options = [_options(proof, original, block) for block in blocks]
    failures = []
    for attempt in range(min(map(len, options))):
        for block, each in zip(blocks, options, strict=True):
            block.lanes = each[attempt]
        try:
            _require_every_lane(proof, original, blocks)
            for block in blocks:
                _require_same_lanes(proof, original, block)
            return blocks
        except Unproved as failure:
            failures.append(failure)
    raise failures[0] if failures else _unlike(proof, original, blocks[0].access)


def _unlike(proof: Obligations, original: Access, port: Access) -> Unproved:
    return Unproved(
        Doubt("the blocks differ in shape or in type", proof.comparer.everywhere, FALSE, original.place, port.place)
    )


def _require_same_kind(proof: Obligations, original: Access, block: _Block) -> None:
    port, places = block.access, (original.place, block.access.place)
    if len(block.halves) == 2:
        index = fresh_lanes(port.shape)
        for a, b in zip(port.offsets(index), block.halves[1].offsets(index), strict=True):
            proof.require(equals(a, b), proof.where(port.guard), "two atomics may be at different offsets", *places)
        if not block.pack or not is_integer(port.element) or (block.pack > 1 and port.operation == "umin"):
            raise _unlike(proof, original, port)
        if block.pack == 1 and port.operation == "and":
            proof.refuse("these atomics can mix the bits of two values that are stored to one element", *places)
        if block.pack > 1:
            proof.assumptions[ONE_VALUE] = None
    elif port.size != original.size or (port.element != original.element and port.operation != "store"):
        raise _unlike(proof, original, port)
    elif port.carried_by:  # it stores by two atomics, and gives the rest of each 16 bytes a neutral operand
        if port.operation == "store" and port.size < _WORD:
            proof.assumptions[ONE_VALUE] = None
        if port.operation == "fadd":
            proof.assumptions[NO_NAN_NEARBY] = None
    elif port.by_pointers and port.ordering != original.ordering:
        proof.refuse("the atomics differ in their semantics or their scope", *places)


def _options(proof: Obligations, original: Access, block: _Block) -> list[Correspondence]:
    address = (lambda j: block.lane(j).address) if block.access.descriptor else None
    options = list(correspondences(original, block.shape, address))
    if original.is_result_used or block.access.is_result_used:  # what an atomic finds is known by its lane
        return [
            option
            for option in options
            if option.is_identity and block.access.by_pointers and block.access.turn is None
        ]
    direct = [option for option in options if not option.by_address]
    if len(direct) > 1:
        index = fresh_lanes(block.shape)
        context, (is_live, ours) = proof.where(block.guard, original.guard), block.lane(index)

        def distance(option: Correspondence) -> int:
            theirs = original.lane(option.back(index))
            inside = proof.comparer.assuming(context, theirs.is_live, is_live)
            return len(proof.comparer.simplified(theirs.address - ours, inside).polynomial)

        direct = [min(direct, key=distance)]
    return [*direct, *(option for option in options if option.by_address)]


def _is_own(original: Access, block: _Block, index: Index) -> Term:
    """Whether the original writes this lane of the port's."""
    assert block.lanes
    theirs = block.lanes.back(index)
    is_live, address = original.lane(theirs)
    is_there = equals(address, block.lane(index).address) if block.lanes.by_address else TRUE
    return all_of([original.guard, is_within(theirs, original.shape), is_live, is_there])


def _require_every_lane(proof: Obligations, original: Access, blocks: Sequence[_Block]) -> None:
    index, places = fresh_lanes(original.shape), (original.place, blocks[0].access.place)
    context = proof.where(original.guard, original.lane(index).is_live)
    reason = "the port may leave out a lane that the original writes"
    proof.require(any_of(block.guard for block in blocks), context, reason, *places)
    for block in blocks:
        assert block.lanes
        inside = proof.comparer.assuming(context, block.guard)
        ours = tuple(without_remainders(proof.comparer.simplified(j, inside)) for j in block.lanes.forth(index))
        is_live, address = block.lane(ours)
        proof.require(all_of([is_within(ours, block.shape), is_live]), inside, reason, *places)
        proof.require_equal(original.lane(index).address, address, inside, "the writes' addresses may differ", *places)
        for i, again in zip(index, block.lanes.back(ours), strict=True):
            proof.require(equals(i, again), inside, reason, *places)


def _require_same_lanes(proof: Obligations, original: Access, block: _Block) -> None:
    assert block.lanes
    comparer, places = proof.comparer, (original.place, block.access.place)
    for index, values in block.all_lanes():
        is_own, (is_live, address) = _is_own(original, block, index), block.lane(index)
        context = proof.where(block.guard, is_live)
        for part in conjuncts(is_own):
            if not comparer.holds(part, context, tries_hard=False):
                _require_harmless(proof, original, block, index, values, comparer.assuming(context, negated(part)))
            context = comparer.assuming(context, part)
        theirs = tuple(without_remainders(comparer.simplified(i, context)) for i in block.lanes.back(index))
        proof.require_equal(
            original.lane(theirs).address, address, context, "the writes' addresses may differ", *places
        )
        element = block.access.element if len(block.halves) == 1 else f"i{8 * block.size}"
        wanted = [_as(value.at(theirs), original.element, element) for value in original.values] * len(block.halves)
        for a, b in zip(wanted, values, strict=True):
            proof.require_equal(a, b, context, "the written values may differ", *places)


def _as(value: Term, element: str, other: str) -> Term:
    return value if element == other else floats.operate(("bitcast", element), other, value)


def _require_harmless(
    proof: Obligations, original: Access, block: _Block, index: Index, values: Sequence[Term], context: Context
) -> None:
    """A lane that the original does not write must get a neutral operand, or what it holds already."""
    port, comparer, places = block.access, proof.comparer, (original.place, block.access.place)
    reason = "the port may write a lane that the original does not"
    neutral = [_neutral(half.operation, half.element, 8 * block.size) for half in block.halves]
    if port.descriptor and all(
        one is not None and comparer.equal(one, value, context) for one, value in zip(neutral, values, strict=False)
    ):
        if not is_integer(port.element):
            proof.assumptions[NO_NAN_NEARBY] = None
        return
    if port.descriptor and port.operation == "store" and values[0].op == "ite":
        held = memory(port.before, port.element, block.lane(index).address)
        if comparer.equal(held, values[0], context):
            assert block.lanes
            first = (*index[:-1], index[-1] - mod(index[-1], CHUNK // block.size))
            reason = "the port may write back 16 bytes of which the original writes none"
            proof.require(_is_own(original, block, first), context, reason, *places)
            proof.assumptions[ROWS_APART] = None
            return
    proof.require(FALSE, context, reason, *places)


def _neutral(operation: str, element: str, bits: int) -> Term | None:
    if operation[0] == "f":
        return floats.constant({"fadd": -0.0, "fmin": math.inf, "fmax": -math.inf}[operation], element)
    low, high = limits(bits)
    value = {"add": 0, "or": 0, "xor": 0, "umax": 0, "and": -1, "umin": -1, "min": high, "max": low}.get(operation)
    return None if value is None else number(value)


def _require_rows(proof: Obligations, proved: Sequence[tuple[Access, Sequence[_Block]]]) -> None:
    """Writing back a row's tail is safe only if no other program writes there.

    Let every write be to one tensor, and cover a prefix of each 16 bytes. Then one that reached a tail would also cover
    the row's last element and go on, which is a row that overlaps another.
    """
    reason = "the port writes back the bytes after a row, which another of the original's writes may be changing"
    for original, blocks in proved:
        if tensors(original) != tensors(proved[0][0]) or len(tensors(original)) != 1:
            proof.refuse(reason, original.place, blocks[0].access.place)
        for block in blocks:
            if block.access.descriptor is None:
                proof.refuse(reason, original.place, block.access.place)
            index = fresh_lanes(block.shape)
            is_inner = negated(divides(CHUNK // block.size, index[-1]))
            context = proof.where(block.guard, block.lane(index).is_live, _is_own(original, block, index), is_inner)
            before = _is_own(original, block, (*index[:-1], index[-1] - 1))
            proof.require(before, context, reason, original.place, block.access.place)
