"""Descriptor writes are asynchronous. This shows that the port waits for one wherever the original relies on its order.

The original relies on it across a barrier, and between the same lane of two accesses to a tensor. Between other lanes
it would be a race.
"""

from collections.abc import Iterator

from tileport.prove.execution import START_NEXT_KERNEL, WAIT_FOR_EARLIER_KERNEL
from tileport.prove.obligations import Obligations
from tileport.prove.operations import reshaped
from tileport.prove.pairing import tensors
from tileport.prove.terms import Term, all_of, conjuncts, equals, negated, product, substitute, symbol
from tileport.prove.trace import Access, Barrier, Event, Loop, flattened, fresh_lanes, is_within

NO_READ_BACK = "what a program writes through one argument, it reaches through another only after a barrier"
NO_POINTER_READ_BACK = "no pointer load reaches, through another argument, what its program wrote by a descriptor"
NO_SIGNALS = "no other program or kernel takes an atomic for a sign that earlier accesses are done"
OWN_ROWS_APART = "two rows that a store writes in two passes of a loop are the same or do not overlap"
_RELAXED, _ACQUIRE, _RELEASE = 1, 2, 3  # the default does both, so it says nothing of the author's intent


def prove_order(proof: Obligations) -> None:
    order = _Order(proof)
    written = [(theirs, write[-1]) for theirs, group in proof.pairing.writes for write in group]
    runs = set.intersection(*({*conjuncts(access.guard)} for access in proof.port.accesses)) if written else set()
    for barrier, ours in proof.pairing.barriers:  # a program that has returned early need not come to it
        context = proof.where(barrier.guard, *sorted(runs, key=lambda term: term.id))
        proof.require(ours.guard, context, "the port may skip a barrier", barrier.place, ours.place)
    for _, effect in proof.pairing.effects:
        if effect.head not in (WAIT_FOR_EARLIER_KERNEL, START_NEXT_KERNEL):
            for access in (one for one in proof.port.accesses if not one.by_pointers):
                proof.refuse("a call with an effect is not ordered with a descriptor's access", None, access.place)
    for theirs, write in written:
        if not write.by_pointers:
            order.require_at_barriers(write)
            order.require_atomic_may_relax(theirs, write)
        for later, loop in order.after(write):
            if isinstance(later, Access) and not (write.by_pointers and later.by_pointers):
                order.require_apart(theirs, write, later, loop)


class _Order:
    def __init__(self, proof: Obligations) -> None:
        self._proof, self._events = proof, list(flattened(proof.port.events))
        self._checked: set[object] = set()

    def after(self, event: Event) -> Iterator[tuple[Event, Loop | None]]:
        """What may come later: further on, or in a later iteration of a loop."""
        yield from ((later, None) for later in self._events[self._events.index(event) + 1 :])
        for loop in (loop for loop in self._events if isinstance(loop, Loop)):
            if event in (inside := list(flattened(loop.events))):
                yield from ((later, loop) for later in inside)

    def _is_awaited(self, write: Access, later: Event, loop: Loop | None) -> bool:
        proof, start, end = self._proof, self._events.index(write), self._events.index(later)
        if loop is None:
            stretches = [(self._events[start + 1 : end], [write.guard, later.guard])]
        else:  # in the write's iteration, or in that of the later event
            first = self._events.index(loop)
            last = first + len(list(flattened(loop.events)))
            stretches = [(self._events[start + 1 : last + 1], [write.guard]), (self._events[first:end], [later.guard])]
        # One thread issues a descriptor's access and waits for it. Only a barrier orders that with the other threads.
        by_pointers = write.by_pointers or (isinstance(later, Access) and later.by_pointers)
        waits = [True] * (not write.by_pointers) + [False] * by_pointers
        for events, guards in stretches:
            for event in events:
                is_next = isinstance(event, Barrier) and [event.waits] == waits[:1]
                if is_next and proof.comparer.holds(event.guard, proof.where(*guards), tries_hard=False):
                    del waits[0]
        return not waits

    def require_at_barriers(self, write: Access) -> None:
        for theirs, ours in self._proof.pairing.barriers:
            for loop in (loop for later, loop in self.after(write) if later is ours and not ours.waits):
                follows = any(isinstance(later, Access) for later, _ in self.after(ours))
                if follows and not self._is_awaited(write, ours, loop):
                    self._proof.refuse("a barrier does not wait for a descriptor write", theirs.place, ours.place)

    def require_atomic_may_relax(self, theirs: Access, write: Access) -> None:
        proof = self._proof
        if signal := next((one for one in proof.original.accesses if one.writes and one.is_result_used), None):
            reason = "programs may synchronise through this atomic, which does not order descriptor writes"
            proof.refuse(reason, signal.place, write.place)
        if theirs.ordering and theirs.ordering[0] in (_ACQUIRE, _RELEASE):
            proof.refuse("an atomic that acquires or releases has become relaxed", theirs.place, write.place)
        for atomic in proof.original.accesses:
            if atomic.ordering and atomic.ordering[0] == _RELEASE:
                proof.refuse("an atomic that releases does not order descriptor writes", atomic.place, write.place)
            if atomic.ordering and atomic.ordering[0] != _RELAXED:
                proof.assumptions[NO_SIGNALS] = None

    def require_apart(self, theirs: Access, write: Access, later: Access, loop: Loop | None) -> None:
        proof = self._proof
        overtakes = not write.by_pointers and later.by_pointers and not later.writes
        if not _may_share(write, later):
            proof.assumptions[NO_POINTER_READ_BACK if overtakes else NO_READ_BACK] = None
            return
        if overtakes:
            reason = "a pointer load can overtake a descriptor write to the same tensor, even after a wait"
            proof.refuse(reason, theirs.place, later.place)
        for other in self._originals_of(later):
            is_same_write = other is theirs and loop is None
            commutes = other.operation == theirs.operation and other.operation not in ("store", "xchg", "cas")
            if is_same_write or commutes or (key := (theirs, other, loop)) in self._checked:
                continue
            if self._never_meet(theirs, other, loop):
                self._checked.add(key)
            elif not self._is_awaited(write, later, loop):
                reason = "this access may overtake an earlier write to the same elements"
                proof.refuse(reason, other.place, later.place)

    def _originals_of(self, access: Access) -> list[Access]:
        proof = self._proof
        if access.writes:
            return [theirs for theirs, group in proof.pairing.writes if any(access in write for write in group)]
        epoch = proof.comparer.epoch(access.before)
        loads = (one for one in proof.original.accesses if not one.writes and one.before is epoch)
        return [one for one in loads if _may_share(one, access)]

    def _never_meet(self, write: Access, later: Access, loop: Loop | None) -> bool:
        """In the same lane."""
        if [size for size in write.shape if size > 1] != [size for size in later.shape if size > 1]:
            return True
        index = fresh_lanes(write.shape)
        first, second = write.lane(index), later.lane(reshaped(index, write.shape, later.shape))
        happens, address = all_of([later.guard, is_within(index, write.shape), second.is_live]), second.address
        if loop is not None:
            inner = [one for one in later.loops if one.path[: len(loop.path)] == loop.path]
            shift = {one.iteration: symbol("later", one.path, 0, 2**63) for one in inner}
            shift[loop.iteration] = loop.iteration + shift[loop.iteration] + 1
            happens, address = substitute(happens, shift), substitute(address, shift)
        proof = self._proof
        context, goal = proof.where(write.guard, first.is_live, happens), negated(equals(first.address, address))
        if proof.comparer.holds(goal, context, tries_hard=False):
            return True
        strides = _arguments(first.address - address)
        moving = context.adding(*(negated(equals(one, 0)) for one in strides))
        if not proof.comparer.holds(goal, moving):
            if later is not write or loop is None:
                return False
            # Each pass of the loop writes a row, if a stride takes it from one to the next.
            rows = first.address - substitute(first.address, {loop.iteration: shift[loop.iteration]})
            is_strided = rows.constant is None and all(_arguments(product(one)) for one in rows.polynomial)
            if not is_strided or not proof.comparer.holds(goal, moving.adding(equals(rows, 0))):
                return False
            proof.assumptions[OWN_ROWS_APART] = None
        for one in strides:
            if not proof.comparer.holds(negated(equals(one, 0)), context, tries_hard=False):
                proof.assumptions[f"`{one.data[1]}` is not 0"] = None
        return True


def _may_share(a: Access, b: Access) -> bool:
    """Whether they may go through one argument."""
    return not tensors(a) or not tensors(b) or bool(tensors(a) & tensors(b))


def _arguments(distance: Term) -> list[Term]:
    factors = (atom for monomial in distance.polynomial for atom in monomial)
    return list(dict.fromkeys(atom for atom in factors if atom.kind == "argument"))
