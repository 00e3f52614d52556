"""What a name holds where two paths meet."""

import ast
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tileport.analysis.machine import Machine
from tileport.ir.atoms import Guard, Kind, Lane, Op, deep_atoms, is_const, is_op, known_on_host, on_host, varies_by_lane
from tileport.ir.dtypes import DType, IntType, either
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, Poly
from tileport.ir.trace import Block
from tileport.ir.values import (
    BlockPtr,
    Choice,
    Flow,
    Items,
    Num,
    Value,
    implied,
    is_absent,
    join_shapes,
    settle,
    shape_of,
)

MAX_CHOICES = 8


@dataclass(frozen=True)
class Meeting:
    """An `if` statement with its two arms, or a conditional expression."""

    condition: Poly
    node: ast.expr | None = None
    arms: tuple[Block, Block] | None = None
    joined: dict[tuple[Poly, Poly], Poly] = field(default_factory=dict)  # the scalars so far, by what each arm had


def is_indexing(value: Value) -> bool:
    """Whether a tensor's structure may matter to an address or a mask, unlike that of data."""
    return isinstance(value, Num) and any(isinstance(atom, Lane) for atom in deep_atoms(value.poly))


def component_label(name: str, position: int, count: int) -> str:
    """A name for a running offset of the pointer `name`."""
    return f"{name}_{('row', 'col')[position] if count == 2 else 'offset' if count == 1 else f'offset{position}'}"


def join(machine: Machine, meeting: Meeting, a: Value, b: Value, name: str = "") -> Value:
    if a is b or a == b:
        return a
    if isinstance(a, Items) and isinstance(b, Items) and len(a.items) == len(b.items):
        return Items(tuple(join(machine, meeting, x, y) for x, y in zip(a.items, b.items, strict=True)))
    # A branch taken at compile time is best kept: each arm then gets descriptors of its own, outside any loop.
    by_offsets = meeting.arms is not None and not is_const(meeting.condition)
    if isinstance(a, BlockPtr) and isinstance(b, BlockPtr) and a.view == b.view and by_offsets:
        offsets = [
            _offset(machine, meeting, x, y, component_label(name, position, len(a.offsets)) + "_step", IntType.INT32)
            for position, (x, y) in enumerate(zip(a.offsets, b.offsets, strict=True))
        ]
        return dataclasses.replace(a, offsets=tuple(offsets))
    if isinstance(a, Num) and isinstance(b, Num) and is_absent(a) == is_absent(b):
        same_shape = a.shape == b.shape
        chosen, dtype = either(a.type, b.type), a.dtype if a.dtype == b.dtype else None
        if same_shape and a.poly == b.poly:
            return Num(a.poly, a.shape, [a, b], chosen, a.const and b.const, dtype)
        if same_shape and a.shape == ():
            return _join_scalars(machine, meeting, a, b, dtype)
        shape = join_shapes(meeting.condition, a.shape, b.shape)
        ranks_differ = shape is None and None not in (a.shape, b.shape) and is_const(meeting.condition)
        if not is_indexing(a) and not is_indexing(b) and not ranks_differ:
            alternatives = [((), a.poly), ((), b.poly)]
            details = {"type": chosen, "dtype": dtype, "alternatives": alternatives}
            return machine.opaque(meeting.node, shape, [a, b], Flow.LANEWISE, Kind.JOIN, **details)
        if by_offsets and same_shape and not (a.poly - b.poly).having(varies_by_lane):
            poly = _offset(machine, meeting, a.poly, b.poly, f"{name}_step", IntType.INT64)
            return Num(poly, a.shape, [a, b], chosen)
    choice = Choice(meeting.condition, a, b)
    if _count(choice) > MAX_CHOICES:
        return machine.opaque(meeting.node, shape_of(choice), [choice], Flow.LANEWISE)
    return choice


def distribute(machine: Machine, node: ast.expr | None, values: Sequence[Value], apply: Callable[..., Value]) -> Value:
    """Apply an operation to each way that the choices among its operands can go. `node` computes the result."""
    choice = next((value for value in values if isinstance(value, Choice)), None)
    if choice is None:
        return apply(*values)
    results = []
    for holds in (True, False):
        with machine.assuming(choice.condition, holds):
            results.append(distribute(machine, node, [settle(value, machine.guards) for value in values], apply))
    return join(machine, Meeting(choice.condition, node), results[0], results[1])


def select(condition: Poly, a: Poly, b: Poly) -> Poly:
    """`a if condition else b`, with what both share left outside, where strides can still be seen in it."""
    shared, unit, first, second = _factor(a, b)
    return shared + unit * Op(Ops.SELECT, (condition, first, second)).poly if a != b else a


def _join_scalars(machine: Machine, meeting: Meeting, a: Num, b: Num, dtype: DType | None) -> Num:
    chosen, condition = either(a.type, b.type), meeting.condition
    const = a.const and b.const and is_const(condition)
    if is_const(condition) and (meeting.arms is None or (on_host(a.poly) and on_host(b.poly))):
        poly = Op(Ops.SELECT, (condition, a.poly, b.poly), chosen).poly
        return Num(poly, (), [a, b], chosen, const, dtype)
    x, y = a.poly.symbol, b.poly.symbol
    if is_op(x, Ops.CDIV) and is_op(y, Ops.CDIV) and x.operands[1] == y.operands[1]:
        # Both arms count the blocks of a length that was just joined, and a loop over them shows that it is not empty.
        length = meeting.joined.get((x.operands[0], y.operands[0]))
        if length is not None:
            return Num(Op(Ops.CDIV, (length, x.operands[1]), chosen).poly, (), [a, b], chosen, dtype=dtype)
    alternatives = [(implied(Guard(condition, True)), a.poly), (implied(Guard(condition, False)), b.poly)]
    if not const and chosen is IntType.CONSTANT:
        chosen = IntType.ARGUMENT
    details = {"alternatives": alternatives, "type": chosen, "const": const, "dtype": dtype}
    atom = machine.define(Kind.JOIN, (), meeting.node, **details)
    meeting.joined[a.poly, b.poly] = atom.poly
    return Num(atom.poly, (), [a, b], chosen, const, dtype)


def _offset(machine: Machine, meeting: Meeting, a: Poly, b: Poly, label: str, kept_in: IntType) -> Poly:
    """Join two offsets through a new scalar, which each arm of the branch sets."""
    if a == b:
        return a
    assert meeting.arms is not None
    shared, unit, first, second = _factor(a, b)
    guards = [implied(Guard(meeting.condition, holds)) for holds in (True, False)]
    atom = machine.define(Kind.JOIN, (), None, label=label, type=kept_in)
    atom.definition.alternatives += zip(guards, (first, second), strict=True)
    atom.definition.updates += zip(meeting.arms, (first, second), strict=True)
    return shared + unit * atom.poly


def _factor(a: Poly, b: Poly) -> tuple[Poly, Poly, Poly, Poly]:
    """`(shared, unit, x, y)` with `a == shared + unit * x` and `b == shared + unit * y`."""
    shared = Poly.total(term for term in a.summands() if b.contains(term))
    first, second = a - shared, b - shared
    unit = Poly.total(rest.common_factor(known_on_host) for rest in (first, second) if rest).common_factor()
    # Only symbols are taken out; adding two equal factors above may have doubled the number.
    unit = Poly(dict.fromkeys(unit.terms, 1))
    x, y = first.exact_quotient(unit), second.exact_quotient(unit)
    if x is None or y is None or any(part.constant == 1 and whole.symbol for part, whole in ((x, first), (y, second))):
        return shared, ONE, first, second  # a lone symbol may be the pointer, which cannot be a factor
    return shared, unit, x, y


def _count(value: Value) -> int:
    return _count(value.then) + _count(value.otherwise) if isinstance(value, Choice) else 1
