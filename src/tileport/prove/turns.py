"""Loops that move one access of the original in several turns, a row at a time or every Nth row.

Such a loop is the port's alone. Its counter is taken for one more lane, and what it carries is solved exactly.
"""

import re

from tileport.prove.findings import Unmodelled
from tileport.prove.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    between,
    conjuncts,
    div,
    ite,
    mod,
    substitute,
    subterms,
    symbol,
)
from tileport.prove.trace import Access, Index, Lane, Node, Tensor

# Only a guess at which loops have no partner. A wrong one fails the proof.
_TAKES_TURNS = re.compile(r"\._(load|store|gather|scatter|atomic_[a-z]+)_(staggered|rows|rows_exact|elements)__")


def takes_turns(function: str) -> bool:
    return bool(_TAKES_TURNS.search(f".{function}"))


def after_all_turns(first: Tensor, carried: Node, following: Tensor, turn: Term) -> Tensor:
    """Each lane must be set in one turn, and kept in all the others."""

    def lane(index: Index) -> Term:
        held, value = carried.at(index), following.at(index)
        if value is held:
            return first.at(index)
        for test in (one for one in subterms([value]) if one.op == "eq"):
            sign = test.args[0].polynomial.get((turn,), 0)
            own = turn - test.args[0] * sign
            if abs(sign) == 1 and turn not in own.symbols and substitute(value, {test: FALSE}) is held:
                result = substitute(substitute(value, {test: TRUE, held: first.at(index)}), {turn: own})
                if not any(one.kind == "node" and one.data[0][1].head == carried.head for one in subterms([result])):
                    return ite(between(0, own, turn.high + 1), result, first.at(index))
        raise Unmodelled("what this loop of the port's carries is not modelled", carried.place)

    return Tensor(first.element, first.shape, lane)


class Whole:
    """An access with all its turns. They interleave along a matrix's first axis, or stand before a vector's."""

    def __init__(self, access: Access) -> None:
        self._access, self._turn = access, access.turn
        self._count = access.turn.high + 1 if access.turn is not None else 1
        self._interleaves = len(access.shape) > 1
        self.shape = access.shape
        if self._turn is not None:
            rows, rest = (self.shape[0], self.shape[1:]) if self._interleaves else (1, self.shape)
            self.shape = (rows * self._count, *rest)
        self.guard = all_of(part for part in conjuncts(access.guard) if self._turn not in part.symbols)

    def index(self, index: Index) -> Index:
        """Of a lane of the present turn."""
        if self._turn is None:
            return index
        return (index[0] * self._count + self._turn, *index[1:]) if self._interleaves else (self._turn, *index)

    def lane(self, index: Index) -> Lane:
        if self._turn is None:
            return self._access.lane(index)
        # The index may speak of the present turn, so it goes in only together with its own.
        blanks = self._blanks()
        is_live, address = self._access.lane(blanks)
        is_live = all_of([*(part for part in conjuncts(self._access.guard) if self._turn in part.symbols), is_live])
        own = (div(index[0], self._count), *index[1:]) if self._interleaves else index[1:]
        change = {self._turn: mod(index[0], self._count), **dict(zip(blanks, own, strict=True))}
        return Lane(substitute(is_live, change), substitute(address, change))

    def _blanks(self) -> Index:
        return tuple(symbol("lane", f"blank {axis}", -(2**63), 2**63) for axis in range(len(self._access.shape)))
