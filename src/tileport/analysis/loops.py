"""What a loop does to the names that it carries.

Each name gets a hypothesis, from the strongest down: it moves by a fixed step; it moves by some scalar; it is unknown.
The body is interpreted under the hypotheses until a pass confirms them all, which proves them by induction.
"""

import dataclasses
import enum
from collections.abc import Callable
from dataclasses import dataclass, field

from tileport.analysis.joins import component_label, is_indexing, select
from tileport.analysis.machine import Machine
from tileport.ir.atoms import Defined, Guard, Guards, Kind, born, is_const, is_defined, known_on_host, varies_by_lane
from tileport.ir.dtypes import IntType, either
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.trace import Block, Point
from tileport.ir.values import BlockPtr, Choice, Flow, Num, Value, implied, is_absent, leaves, settle, shape_of


class Motion(enum.Enum):
    FIXED_STEP = enum.auto()
    SCALAR_STEP = enum.auto()
    UNKNOWN = enum.auto()


@dataclass
class Carried:
    """The hypothesis about one name."""

    name: str
    initial: Value
    motion: Motion
    steps: list[Poly] = field(default_factory=list)  # for each component: the fixed step, or a factor of every step
    is_first_guess: bool = True
    shape_changes: bool = False
    head: Value = field(init=False)  # its value at the top of the body, in the current pass
    offsets: list[Defined | None] = field(default_factory=list)

    @staticmethod
    def guess(name: str, initial: Value) -> "Carried | CarriedChoice":
        if isinstance(initial, BlockPtr) or (is_indexing(initial) and isinstance(initial, Num)):
            return Carried(name, initial, Motion.SCALAR_STEP, [ONE] * len(_components(initial)))
        if isinstance(initial, Choice) and (flat := _flattened(initial)) is not None:
            return Carried.guess(name, flat)
        if isinstance(initial, Choice) and is_const(initial.condition) and not any(map(is_absent, leaves(initial))):
            return CarriedChoice(
                name, initial.condition, (Carried.guess(name, initial.then), Carried.guess(name, initial.otherwise))
            )
        return Carried(name, initial, Motion.UNKNOWN)

    def enter(self, machine: Machine, loop_clock: int, travelled: Callable[[Poly], Poly]) -> Value:
        start = _components(self.initial)
        if self.motion is Motion.FIXED_STEP:
            self.head = self._at(machine, [x + travelled(step) for x, step in zip(start, self.steps, strict=True)])
        elif self.motion is Motion.SCALAR_STEP:
            self.offsets = [self._running_offset(machine, position) for position in range(len(start))]
            self.head = self._at(machine, self._running_components())
        else:
            self.head = self._unknown(machine)
        if isinstance(self.head, Num):
            self.head.carried_by = loop_clock
            machine.note_computed(self.head)
        return self.head

    def confirm(self, end: Value, loop_clock: int, counts_passes: bool) -> bool:
        """Check the hypothesis against the value at the end of the body; if it fails or can be bettered, change it."""
        first_guess, self.is_first_guess = self.is_first_guess, False
        moves = self._moves(end)
        is_fixed = moves is not None and counts_passes and all(born(move) < loop_clock for move in moves)
        if self.motion is Motion.UNKNOWN:
            if shape_of(end) != shape_of(self.head) and not self.shape_changes and shape_of(end) is not None:
                self.shape_changes = shape_of(self.head) is not None
                return not self.shape_changes
            if not (first_guess and is_fixed and shape_of(end) == () and not any(x.is_float for x in leaves(end))):
                return True
        if moves is None:
            self.motion = Motion.UNKNOWN
        elif self.motion is Motion.FIXED_STEP and moves == self.steps:
            return True
        elif first_guess and is_fixed:
            self.motion, self.steps = Motion.FIXED_STEP, moves
        elif shape_of(self.initial) == () or any(move.having(varies_by_lane) for move in moves):
            self.motion = Motion.UNKNOWN
        elif self.motion is Motion.FIXED_STEP or first_guess:
            units = [self._unit(move) for move in moves]
            unchanged = self.motion is Motion.SCALAR_STEP and units == self.steps
            self.motion, self.steps = Motion.SCALAR_STEP, units
            return unchanged
        elif any(move and move.exact_quotient(unit) is None for move, unit in zip(moves, self.steps, strict=True)):
            self.steps = [ONE] * len(moves)
        else:
            return True
        return False

    def leave(self, machine: Machine, end: Value, loop: Point, body: Block, travelled: Callable[[Poly], Poly]) -> Value:
        """Close the cycle of a confirmed hypothesis, and return the value after the loop."""
        if isinstance(self.head, Num):
            self.head.inputs += leaves(end)
        start = _components(self.initial)
        if self.motion is Motion.FIXED_STEP:
            return self._at(machine, [x + travelled(step) for x, step in zip(start, self.steps, strict=True)], end)
        if self.motion is Motion.SCALAR_STEP:
            for atom, move, unit in zip(self.offsets, self._moves(end) or [], self.steps, strict=True):
                if atom is not None:
                    following = atom.poly + move.divmod(unit)[0]
                    atom.definition.updates += [(loop, atom.definition.alternatives[0][1]), (body, following)]
                    atom.definition.alternatives.append(((), following))
            return self._at(machine, self._running_components(), end)
        assert isinstance(self.head, Num)
        after = self._unknown(machine)
        after.inputs.append(self.head)
        for number, values in ((self.head, leaves(end)), (after, [self.head])):
            if is_defined(joined := number.poly.symbol, Kind.JOIN):
                joined.definition.alternatives += [((), value.poly) for value in values]
        return after

    def _moves(self, end: Value) -> list[Poly] | None:
        """How far each component moved in one pass; None if the value changed its structure."""
        end = (_flattened(end) or end) if isinstance(end, Choice) else end
        head = self.head
        if isinstance(head, BlockPtr):
            same = isinstance(end, BlockPtr) and end.view == head.view
        else:
            same = isinstance(head, Num) and isinstance(end, Num) and end.shape == head.shape is not None
        return [b - a for a, b in zip(_components(head), _components(end), strict=True)] if same else None

    def _unit(self, move: Poly) -> Poly:
        """What to count a running offset in: the stride, so that it can serve as a coordinate."""
        if not move:
            return ZERO
        return ONE if isinstance(self.initial, BlockPtr) else move.common_factor(known_on_host)

    def _running_offset(self, machine: Machine, position: int) -> Defined | None:
        if not self.steps[position]:
            return None
        is_block = isinstance(self.initial, BlockPtr)
        label = component_label(self.name, position, len(self.steps))
        first = _components(self.initial)[position] if is_block else ZERO
        kept_in = IntType.INT32 if is_block else IntType.INT64  # as the original keeps it
        return machine.define(Kind.JOIN, (), None, label=label, type=kept_in, alternatives=[((), first)])

    def _running_components(self) -> list[Poly]:
        whole = isinstance(self.initial, BlockPtr)
        return [
            start if atom is None else atom.poly if whole else start + unit * atom.poly
            for start, atom, unit in zip(_components(self.initial), self.offsets, self.steps, strict=True)
        ]

    def _at(self, machine: Machine, components: list[Poly], end: Value | None = None) -> Value:
        if isinstance(self.initial, BlockPtr):
            return dataclasses.replace(self.initial, offsets=tuple(components))
        initial = self.initial
        assert isinstance(initial, Num)
        inputs = [initial, *leaves(end)]
        return Num(components[0], initial.shape, inputs, initial.type, dtype=initial.dtype)

    def _unknown(self, machine: Machine) -> Num:
        initial = self.initial
        if not isinstance(initial, Num) or self.shape_changes:
            shape = shape_of(initial) if isinstance(initial, Choice) and not self.shape_changes else None
            return machine.opaque(None, shape, [initial], Flow.LANEWISE)
        details = {"type": initial.type, "dtype": initial.dtype, "alternatives": [((), initial.poly)]}
        return machine.opaque(None, initial.shape, [initial], Flow.LANEWISE, Kind.JOIN, **details)


@dataclass
class CarriedChoice:
    """A name whose structure a compile-time branch chose. Each of the two is followed on its own."""

    name: str
    condition: Poly
    sides: tuple["Carried | CarriedChoice", "Carried | CarriedChoice"]

    def enter(self, machine: Machine, loop_clock: int, travelled: Callable[[Poly], Poly]) -> Value:
        return Choice(self.condition, *(side.enter(machine, loop_clock, travelled) for side in self.sides))

    def confirm(self, end: Value, loop_clock: int, counts_passes: bool) -> bool:
        verdicts = [side.confirm(value, loop_clock, counts_passes) for side, value in self._paired(end)]
        return all(verdicts)

    def leave(self, machine: Machine, end: Value, loop: Point, body: Block, travelled: Callable[[Poly], Poly]) -> Value:
        return Choice(
            self.condition, *(side.leave(machine, value, loop, body, travelled) for side, value in self._paired(end))
        )

    def _paired(self, end: Value) -> list[tuple["Carried | CarriedChoice", Value]]:
        ends = (_settled_throughout(end, implied(Guard(self.condition, holds))) for holds in (True, False))
        return list(zip(self.sides, ends, strict=True))


def _settled_throughout(value: Value, guards: Guards) -> Value:
    if not isinstance(value := settle(value, guards), Choice):
        return value
    return Choice(value.condition, *(_settled_throughout(side, guards) for side in (value.then, value.otherwise)))


def _components(value: Value) -> list[Poly]:
    return list(value.offsets) if isinstance(value, BlockPtr) else [value.poly] if isinstance(value, Num) else []


def _flattened(choice: Choice) -> Value | None:
    """One value with selected offsets, if the two differ in nothing else."""
    a, b = (_flattened(side) if isinstance(side, Choice) else side for side in (choice.then, choice.otherwise))
    if isinstance(a, BlockPtr) and isinstance(b, BlockPtr) and a.view == b.view:
        offsets = [select(choice.condition, x, y) for x, y in zip(a.offsets, b.offsets, strict=True)]
        return dataclasses.replace(a, offsets=tuple(offsets))
    if (
        not isinstance(a, Num)
        or not isinstance(b, Num)
        or a.shape != b.shape
        or (a.poly - b.poly).having(varies_by_lane)
    ):
        return None
    return Num(select(choice.condition, a.poly, b.poly), a.shape, [a, b], either(a.type, b.type)) if a.shape else None
