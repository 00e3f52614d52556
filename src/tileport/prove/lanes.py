"""Guesses which lane of an access of the original each lane of the port's stands for."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tileport.prove.operations import reshaped
from tileport.prove.terms import Term, div, number
from tileport.prove.trace import Access, Index, fresh_lanes

Address = Callable[[Index], Term]


@dataclass(frozen=True)
class Correspondence:
    back: Callable[[Index], Index]  # from a lane of the port's to the original's
    forth: Callable[[Index], Index]
    by_address: bool = False  # the port's block is a window, and a lane's address tells whether it is the original's
    is_identity: bool = False


def correspondences(original: Access, shape: Sequence[int], address: Address | None) -> Iterator[Correspondence]:
    """The likeliest first. `address` is given for a descriptor, whose last axis is contiguous."""
    theirs = original.shape
    if math.prod(theirs) == math.prod(shape):
        same = tuple(shape) == theirs
        yield Correspondence(lambda j: reshaped(j, shape, theirs), lambda i: reshaped(i, theirs, shape), False, same)
    long_theirs, long_ours = ([axis for axis, size in enumerate(each) if size > 1] for each in (theirs, shape))
    for pairs in _matchings(long_theirs, theirs, long_ours, shape):
        if [a for a, _ in pairs] != long_theirs:
            yield Correspondence(_moved([(b, a) for a, b in pairs], len(theirs)), _moved(pairs, len(shape)))
    if address is None:
        return
    outer = [axis for axis in long_ours if axis < len(shape) - 1]
    for along in (None, *reversed(long_theirs)):
        step = original.size if along is None else _step(original, along)
        for pairs in _matchings([a for a in long_theirs if a != along], theirs, outer, shape) if step else ():
            yield _through_window(original, shape, address, pairs, along, step)


def _matchings(
    theirs: Sequence[int], their_shape: Sequence[int], ours: Sequence[int], shape: Sequence[int]
) -> Iterator[list[tuple[int, int]]]:
    for order in itertools.permutations(theirs) if len(theirs) == len(ours) else ():
        if all(their_shape[a] == shape[b] for a, b in zip(order, ours, strict=True)):
            yield list(zip(order, ours, strict=True))


def _moved(pairs: Sequence[tuple[int, int]], rank: int) -> Callable[[Index], Index]:
    sources = {to: source for source, to in pairs}
    return lambda index: tuple(index[sources[axis]] if axis in sources else number(0) for axis in range(rank))


def _step(access: Access, axis: int) -> int:
    """The bytes from one lane to the next along an axis, if that is a positive constant."""
    index = fresh_lanes(access.shape)
    return max(access.lane(index).address.polynomial.get((index[axis],), 0), 0)


def _through_window(
    original: Access,
    shape: Sequence[int],
    address: Address,
    pairs: Sequence[tuple[int, int]],
    along: int | None,
    step: int,
) -> Correspondence:
    to_theirs, to_ours = _moved([(b, a) for a, b in pairs], len(original.shape)), _moved(pairs, len(shape))

    def back(j: Index) -> Index:
        i = to_theirs(j)
        if along is None:
            return i
        return (*i[:along], div(address(j) - original.lane(i).address, step), *i[along + 1 :])

    def forth(i: Index) -> Index:
        j = to_ours(i)
        return (*j[:-1], div(original.lane(i).address - address(j), original.size))

    return Correspondence(back, forth, by_address=True)
