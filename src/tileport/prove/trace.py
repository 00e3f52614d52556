"""What one program of a kernel does, for any arguments: its accesses, loops and barriers, in order.

Branches are flattened. Each event has a guard, which holds exactly where the event takes place.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from tileport.prove.findings import Place
from tileport.prove.terms import TRUE, Term, all_of, any_of, apply, at_least, between, implies, ite, number, symbol
from tileport.prove.ttir import Type, size_of

Index = tuple[Term, ...]
CHUNK = 16  # bytes: the card reads and writes in these
MOST_BYTES = 2**48  # in a storage
FIRST_EPOCH = apply(("epoch", "first"), "i64")
DIVISIBILITY = "tt.divisibility"
HINTS = (DIVISIBILITY, "tt.contiguity", "tt.constancy")


class Tensor:
    """A function from a lane's index to its value. A scalar has no axes."""

    def __init__(self, element: str, shape: tuple[int, ...], lane: Callable[[Index], Term]) -> None:
        self.element, self.shape, self._lane = element, shape, lane
        self._known: dict[Index, Term] = {}
        self.in_order: Tensor | None = None  # for one whose lanes the compiler may shuffle
        self.half_of: tuple[Tensor, int] | None = None  # for a result of `split`
        self.carried_by = ""  # for the pointers that such a support function is given

    def at(self, index: Index = ()) -> Term:
        if index not in self._known:
            self._known[index] = self._lane(index)
        return self._known[index]


def scalar(element: str, value: Term) -> Tensor:
    return Tensor(element, (), lambda _: value)


@dataclass(frozen=True)
class Layout:
    """A descriptor or a block pointer. Only a block pointer has offsets."""

    type: Type
    base: Tensor
    extents: tuple[Tensor, ...]
    strides: tuple[Tensor, ...]
    offsets: tuple[Tensor, ...]
    pads_with_nan: Tensor

    @property
    def parts(self) -> list[Tensor]:
        return [self.base, self.pads_with_nan, *self.extents, *self.strides, *self.offsets]

    def with_parts(self, parts: Sequence[Tensor]) -> "Layout":
        rank = len(self.extents)
        extents, strides, offsets = (tuple(parts[2 + n * rank :][:rank]) for n in range(3))
        return replace(self, base=parts[0], pads_with_nan=parts[1], extents=extents, strides=strides, offsets=offsets)


class Lane(NamedTuple):
    is_live: Term  # the guard aside
    address: Term


@dataclass(eq=False)
class Access:
    operation: str  # load, store, or an atomic's: add, fadd, min, umin, max, umax, and, or, xor, xchg, cas
    element: str
    shape: tuple[int, ...]
    lane: Callable[[Index], Lane]
    guard: Term
    place: Place | None
    loops: tuple["Loop", ...]
    before: Term  # the state of memory
    after: Term
    values: tuple[Tensor, ...] = ()
    descriptor: Layout | None = None
    offsets: Callable[[Index], Index] = lambda _: ()  # of a descriptor's block. Each row of a gather has its own
    ordering: tuple[int, int] | None = None  # of an atomic through pointers: its semantics and its scope
    is_result_used: bool = False
    turn: Term | None = None  # the counter of a loop in which it takes turns
    carried_by: str = ""  # the support function that it stands for, which moves these lanes through descriptors

    @property
    def by_pointers(self) -> bool:
        return not self.descriptor and not self.carried_by

    @property
    def size(self) -> int:
        return size_of(self.element)

    @property
    def writes(self) -> bool:
        return self.operation != "load"


@dataclass(eq=False)
class Effect:
    """An operation that may touch memory in a way that is not modelled. The port must repeat it."""

    head: tuple[Hashable, ...]
    operands: Sequence[Tensor]
    guard: Term
    place: Place | None
    before: Term
    after: Term


@dataclass(eq=False)
class Barrier:
    guard: Term
    place: Place | None
    waits: bool  # for descriptor writes. Otherwise it waits for the program's threads
    before: Term
    after: Term
    depth: int


@dataclass(eq=False)
class Claim:
    """A `tl.assume`."""

    condition: Term
    guard: Term
    place: Place | None


@dataclass(eq=False)
class Hint:
    """A `tl.multiple_of`, `tl.max_contiguous` or `tl.max_constancy`. The compiler believes it."""

    kind: str
    amounts: tuple[int, ...]
    value: Tensor
    guard: Term
    place: Place | None


@dataclass(eq=False)
class Loop:
    path: tuple[int, ...]  # its position among the loops, which is also that of its partner
    iteration: Term  # counts from 0
    guard: Term
    place: Place | None
    bounds: tuple[Term, ...] = ()  # start, stop and step. A `while` has none
    bits: int = 32  # of its counter
    is_reached: Term = TRUE  # a `while` gets as far as this iteration's test
    continues: Term = TRUE  # and passes it
    may_be_pipelined: bool = False
    epochs: dict[Term, Term] = field(default_factory=dict)  # at its head and after it, each with that before it
    events: list["Event"] = field(default_factory=list)


Event = Access | Effect | Barrier | Claim | Loop


@dataclass(eq=False, repr=False)
class Node:
    """A tensor whose lanes each depend on many: a reduction, a dot, or what a loop carries.

    Two lanes are equal if their heads are, and their `operands` are for every index into `bound`.
    """

    head: tuple[Hashable, ...]
    element: str
    shape: tuple[int, ...]
    guard: Term
    iterations: Index
    place: Place | None
    bound: tuple[int, ...] = ()
    operands: Callable[[Index, Index], Sequence[Term]] = lambda *_: ()
    extreme: str = ""  # "min" or "max", for such a reduction of integers
    loop: Loop | None = None  # for what it carries: the value on entry, and that after one more iteration
    first: Tensor | None = None
    next: Tensor | None = None
    carried: "Node | None" = None  # for the result of a loop

    def at(self, index: Index) -> Term:
        return apply(("node", self), self.element, *self.iterations, *index)

    @property
    def tensor(self) -> Tensor:
        return Tensor(self.element, self.shape, self.at)

    def __repr__(self) -> str:
        return f"{self.head[0]}@{self.place and self.place.line}"


def node_of(term: Term) -> tuple[Node, Index]:
    node: Node = term.data[0][1]
    return node, term.args[len(node.iterations) :]


@dataclass(frozen=True)
class Fact:
    """What the original's soundness implies."""

    guard: Term
    claim: Term
    allowance: str = ""  # if it holds only under a further assumption: that, in words

    @property
    def term(self) -> Term:
        return implies(self.guard, self.claim)


@dataclass
class Trace:
    events: list[Event] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    hints: list[Hint] = field(default_factory=list)
    # These grow as lanes are looked at.
    facts: dict[Fact, None] = field(default_factory=dict)
    wraps: set[Term] = field(default_factory=set)
    places: dict[Term, Place | None] = field(default_factory=dict)  # of the loads

    @property
    def accesses(self) -> list[Access]:
        return [event for event in flattened(self.events) if isinstance(event, Access)]


def flattened(events: Sequence[Event]) -> Iterator[Event]:
    for event in events:
        yield event
        if isinstance(event, Loop):
            yield from flattened(event.events)


def fresh_lanes(shape: Sequence[int], *taken: Term) -> Index:
    """Symbols that none of the given terms has. The first free ones, so that work is shared."""
    used, index = {one for term in taken for one in term.symbols}, []
    for size in shape:
        lanes = (symbol("lane", f"{size}.{n}", 0, size - 1) for n in range(len(used) + 1))
        index.append(next(lane for lane in lanes if size == 1 or lane not in used))
        used.add(index[-1])
    return tuple(index)


def is_within(index: Index, shape: Sequence[int]) -> Term:
    inside = [(i, size) for i, size in zip(index, shape, strict=True) if i.low < 0 or i.high >= size]
    return all_of(between(0, i, size) for i, size in inside)


def memory(epoch: Term, element: str, address: Term) -> Term:
    return apply(("memory",), element, epoch, address)


def address_of(tensor: str) -> Term:
    """In elements, or in whatever larger unit the launch check shows it to be a multiple of."""
    return symbol("address", tensor, 1, 2**56)


def span_of(tensor: str) -> Term:
    return symbol("span", tensor, 1, MOST_BYTES)


def room_before(tensor: str) -> Term:
    return symbol("before", tensor, 0, MOST_BYTES)


def tensors_of(address: Term) -> dict[str, Term]:
    """The arguments into which an address may point, each with the condition under which it does."""
    if address.kind == "address":
        return {address.data[1]: TRUE}
    if address.op == "div" or (address.op == "wrap" and address.data == 64):
        return tensors_of(address.args[0])
    if address.op == "ite":
        condition, a, b = address.args[0], tensors_of(address.args[1]), tensors_of(address.args[2])
        nowhere = any_of([])
        return {name: ite(condition, a.get(name, nowhere), b.get(name, nowhere)) for name in a | b} if a and b else {}
    if address.op != "number":
        return {}
    found = [tensors for m, c in address.data if len(m) == 1 and c > 0 and (tensors := tensors_of(m[0]))]
    return found[0] if found and all(other == found[0] for other in found) else {}


@dataclass(frozen=True)
class Storage:
    """That of a tensor argument."""

    name: str
    pointer: Term
    size: int  # of an element
    is_bool: bool

    @cached_property
    def start(self) -> Term:
        return self.pointer - room_before(self.name) * self.size

    @cached_property
    def end(self) -> Term:
        return self.pointer + span_of(self.name) * self.size

    def holds(self, address: Term, size: int) -> Term:
        return all_of([at_least(address, self.start), at_least(self.end, address + size)])


def corners(shape: Sequence[int]) -> list[Index]:
    return [tuple(number(0) for _ in shape), tuple(number(size - 1) for size in shape)]
