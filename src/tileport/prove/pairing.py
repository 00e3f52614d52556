"""Decides which writes, barriers and loops of the port stand for which of the original's.

This is only a guess, and proves nothing: each pair is then an obligation. Pairs keep their order.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tileport.prove.execution import WAIT_FOR_EARLIER_KERNEL
from tileport.prove.findings import Place
from tileport.prove.terms import FALSE, Term, conjuncts, negated
from tileport.prove.trace import Access, Barrier, Claim, Effect, Event, Loop, Trace, corners, fresh_lanes, tensors_of

# Two atomics that together store some lanes of a block, and leave the others as they are.
_HALVES = (("and", "or"), ("umin", "umax"))

Step = Access | Effect | Barrier | Loop
Write = tuple[Access, ...]  # one access, or two halves


class Unpaired(Exception):
    def __init__(self, reason: str, original: Place | None, port: Place | None) -> None:
        super().__init__(reason)
        self.reason, self.original, self.port = reason, original, port


@dataclass
class Pairing:
    writes: list[tuple[Access, list[Write]]] = field(default_factory=list)  # at most one of the port's takes place
    barriers: list[tuple[Barrier, Barrier]] = field(default_factory=list)
    effects: list[tuple[Effect, Effect]] = field(default_factory=list)
    loops: list[tuple[Loop, Loop]] = field(default_factory=list)
    epochs: dict[Term, Term] = field(default_factory=dict)  # each state of the port's memory, as the original's


def pair(original: Trace, port: Trace, pairing: Pairing) -> None:
    _pair(original.events, port.events, pairing)


def tensors(access: Access) -> frozenset[str]:
    return frozenset(tensors_of(access.lane(corners(access.shape)[0]).address))


def _steps(events: Sequence[Event]) -> list[Step]:
    return [e for e in events if not isinstance(e, Claim) and (not isinstance(e, Access) or e.writes)]


def _pair(original: Sequence[Event], port: Sequence[Event], pairing: Pairing) -> None:
    theirs, ours = _steps(original), _steps(port)
    furthest = [(0, 0)]

    @functools.cache
    def best(i: int, j: int) -> tuple[int, tuple[tuple[int | None, tuple[Write, ...] | int], ...]] | None:
        """The likeliest way to pair what is left, with its score."""
        if i == len(theirs) and j == len(ours):
            return 0, ()
        furthest[0] = max(furthest[0], (i, j))
        ways: list[tuple[int, int | None, tuple[Write, ...] | int, int]] = []
        if j < len(ours) and _may_be_extra(ours[j]):
            ways.append((0, None, j, 1))
        if i < len(theirs) and j < len(ours):
            step = theirs[i]
            if isinstance(step, Access):
                ways += [(score, i, group, sum(map(len, group))) for score, group in _groups(step, ours[j:])]
            elif (score := _likeness(step, ours[j])) is not None:
                ways.append((score, i, j, 1))
        rests = ((way, best(i + (way[1] is not None), j + way[3])) for way in ways)
        found = [(way[0] + rest[0], (way[1:3], *rest[1])) for way, rest in rests if rest]
        return max(found, key=lambda one: one[0], default=None)

    if (chosen := best(0, 0)) is None:
        left, right = (
            steps[at] if at < len(steps) else None for steps, at in zip((theirs, ours), *furthest, strict=True)
        )
        reason = f"where the original has {_in_words(left)}, the port has {_in_words(right)}"
        raise Unpaired(reason, left and left.place, right and right.place)
    for number, taken in chosen[1]:
        _record(None if number is None else theirs[number], ours[taken] if isinstance(taken, int) else taken, pairing)


def _record(theirs: Step | None, ours: Step | tuple[Write, ...], pairing: Pairing) -> None:
    if isinstance(theirs, Access) and isinstance(ours, tuple):
        pairing.writes.append((theirs, list(ours)))
        pairing.epochs[ours[-1][-1].after] = theirs.after
    elif isinstance(theirs, Loop) and isinstance(ours, Loop):
        pairing.loops.append((theirs, ours))
        pairing.epochs |= {} if theirs.epochs else ours.epochs  # only the port's has a barrier
        _pair(theirs.events, ours.events, pairing)
    elif isinstance(theirs, Barrier) and isinstance(ours, Barrier):
        pairing.barriers.append((theirs, ours))
        pairing.epochs[ours.after] = theirs.after
    elif isinstance(theirs, Effect) and isinstance(ours, Effect):
        pairing.effects.append((theirs, ours))
        pairing.epochs[ours.after] = theirs.after
    else:
        assert theirs is None and isinstance(ours, Access | Barrier | Effect)
        pairing.epochs[ours.after] = ours.before


def _may_be_extra(step: Step) -> bool:
    if isinstance(step, Access):  # wholly out of range
        return step.operation == "store" and step.lane(fresh_lanes(step.shape)).is_live is FALSE
    return isinstance(step, Barrier) or (isinstance(step, Effect) and step.head == WAIT_FOR_EARLIER_KERNEL)


def _likeness(theirs: Step, ours: Step) -> int | None:
    if isinstance(theirs, Barrier) and isinstance(ours, Barrier) and theirs.waits == ours.waits:
        return -abs(ours.depth - theirs.depth) - abs(len(conjuncts(ours.guard)) - len(conjuncts(theirs.guard)))
    if isinstance(theirs, Effect) and isinstance(ours, Effect) and theirs.head == ours.head:
        return 0
    if isinstance(theirs, Loop) and isinstance(ours, Loop) and len(theirs.bounds) == len(ours.bounds):
        return 0
    return None


def _groups(theirs: Access, ours: Sequence[Step]) -> Iterator[tuple[int, tuple[Write, ...]]]:
    """Each run of writes at the start that exclude one another, as the arms of a branch do."""
    group: list[Write] = []
    score = 0
    while write := _first_write(theirs, ours[sum(map(len, group)) :]):
        if not all(_exclude(other[0].guard, write[0].guard) for other in group):
            return
        score += len(set(conjuncts(group[-1][0].guard)) & set(conjuncts(write[0].guard))) if group else 0
        group.append(write)
        following = next(iter(ours[sum(map(len, group)) :]), None)
        if write[0].turn is None or not isinstance(following, Access) or following.turn is not write[0].turn:
            yield score, tuple(group)  # the turns of one loop stand for one write


def _first_write(theirs: Access, ours: Sequence[Step]) -> Write:
    first, second = [*ours[:2], None, None][:2]
    if not isinstance(first, Access):
        return ()
    if first.operation == theirs.operation:
        return (first,)
    if theirs.operation != "store" or not isinstance(second, Access) or first.descriptor is None:
        return ()
    is_one_block = first.descriptor is second.descriptor and first.guard is second.guard and first.turn is second.turn
    return (first, second) if is_one_block and (first.operation, second.operation) in _HALVES else ()


def _exclude(a: Term, b: Term) -> bool:
    for one, other in ((a, b), (b, a)):
        parts = set(conjuncts(other))
        if any(parts.issuperset(conjuncts(negated(part))) for part in conjuncts(one)):
            return True
    return False


def _in_words(step: Step | None) -> str:
    if isinstance(step, Access):
        return "a store" if step.operation == "store" else f"an atomic {step.operation}"
    return {Loop: "a loop", Barrier: "a barrier", Effect: "a call with an effect"}.get(type(step), "nothing more")
