"""Turns a doubt into small launches on which it may show."""

from collections.abc import Iterator, Sequence

from tileport.prove.comparing import Comparer, Doubt
from tileport.prove.findings import Witness
from tileport.prove.launches import Launches
from tileport.prove.operations import program, programs
from tileport.prove.terms import Term, at_least, between, equals, implies, mod, negated, subterms
from tileport.prove.trace import CHUNK, FIRST_EPOCH, Loop, Trace, corners, flattened, room_before, span_of, tensors_of
from tileport.prove.ttir import size_of

_MOST_ELEMENTS = 2**22
_MOST_STEPS = 64  # programs along an axis, or iterations of a loop
_MODEST = 4096
# The smallest sizes may hide a difference, and the strides of a sample may make the original race at other sizes.
_STYLES = ((True, 1), (False, 1), (False, 16))  # whether it is as small as can be, and a factor for its strides


def witnesses(doubt: Doubt, comparer: Comparer, launches: Launches) -> Iterator[Witness]:
    search, found = _Search(doubt, comparer, launches), list[Witness]()
    for is_small, scale in _STYLES:
        if (values := comparer.solver.example(search.query, search.wishes(is_small, scale), search.wanted)) is None:
            return
        if (witness := search.witness(values)) not in found:
            found.append(witness)
            yield witness


class _Search:
    def __init__(self, doubt: Doubt, comparer: Comparer, launches: Launches) -> None:
        self._doubt, self._storages, self._strides = doubt, launches.storages, _strides(comparer.original)
        self._numbers = [(one, launches.of(one.term)) for one in launches.parameters if one.kind == "integer"]
        self.query = [*doubt.context.conditions, negated(doubt.goal)]
        self.query += comparer.lemmas(self.query)
        self._iterations = [one for one in subterms(self.query) if one.kind == "iteration"]
        self._loads = [
            (one, name, one.args[1] - self._storages[name].pointer)
            for one in subterms(self.query)
            if one.kind == "memory" and one.sort == "int" and one.args[0] is FIRST_EPOCH
            for name in tensors_of(one.args[1])
        ]
        self._grid = [programs(axis) for axis in range(3)]
        lengths = [each(name) for name in self._storages for each in (span_of, room_before)]
        self.query += [at_least(_MOST_ELEMENTS, length) for length in lengths]
        self.query += [at_least(_MOST_STEPS, one) for one in (*self._grid, *self._iterations)]
        for loop in (one for one in flattened(comparer.original.events) if isinstance(one, Loop) and one.bounds):
            start, stop, step = loop.bounds
            self.query.append(implies(loop.guard, at_least(step * _MOST_STEPS, stop - start)))
        self.wanted = [*self._grid, *lengths, *(term for _, term in self._numbers)]
        self.wanted += [mod(storage.pointer, CHUNK) for storage in self._storages.values()]
        self.wanted += [term for load, _, offset in self._loads for term in (load, offset)]

    def wishes(self, is_small: bool, scale: int) -> Iterator[Sequence[Term]]:
        """The weightiest first."""
        yield from (_at_most(program(axis) + 1, 1, 2, 4) for axis in range(3))
        yield from ([equals(one, int(not is_small)), *_at_most(one + 1, 2, 4)] for one in self._iterations)
        yield from (_at_most(one, 1, 2, 4) if is_small else [equals(one, 2), *_at_most(one, 4)] for one in self._grid)
        for parameter, term in sorted(self._numbers, key=lambda item: item[1].symbols.isdisjoint(self._strides)):
            sample = int(parameter.sample)
            same, less, more = equals(term, sample), between(1, term, sample), between(sample, term, 4 * sample + 64)
            if term.symbols.isdisjoint(self._strides):
                yield [*(_at_most(term, 2, 8, 32) if is_small else ()), same, less, more, between(-64, term, _MODEST)]
            else:
                scaled = [between(sample * scale, term, 2 * sample * scale + CHUNK)] if scale > 1 else []
                yield [*scaled, same, more, less, between(-_MODEST, term, _MODEST)]
        yield from ([between(0, one, 4), between(0, one, 64), between(-4, one, _MODEST)] for one, _, _ in self._loads)
        for name, storage in self._storages.items():
            yield [equals(room_before(name), 0), at_least(_MODEST, room_before(name))]
            yield [equals(mod(storage.pointer, CHUNK), 0)]
            yield _at_most(span_of(name), _MODEST, 16 * _MODEST)

    def witness(self, values: dict[Term, int]) -> Witness:
        witness = Witness([values[size] for size in self._grid], cause=self._doubt.cause)
        witness.numbers = {parameter.name: values[term] for parameter, term in self._numbers}
        for name, storage in self._storages.items():
            witness.before[name], witness.spans[name] = values[room_before(name)], values[span_of(name)]
            witness.misalignments[name] = values[mod(storage.pointer, CHUNK)]
        witness.contents = [(name, values[at], size_of(one.data[1]), values[one]) for one, name, at in self._loads]
        return witness


def _at_most(term: Term, *limits: int) -> list[Term]:
    return [between(1, term, limit + 1) for limit in limits]


def _strides(original: Trace) -> set[Term]:
    """The arguments that only addresses have."""
    in_addresses, in_masks = set[Term](), set[Term]()
    for access in original.accesses:
        is_live, address = access.lane(corners(access.shape)[1])
        in_addresses |= address.symbols
        in_masks |= is_live.symbols | access.guard.symbols
    return {one for one in in_addresses - in_masks if one.kind == "argument"}
