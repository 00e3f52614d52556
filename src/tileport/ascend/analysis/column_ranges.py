"""A load as a strip: a run of columns, each of them one block of channels.

Columns are counted by a position that is 0 at the seam: the older strip lies below it, and the newer one starts there.
In a strip the channels are always the last axis.
"""

from dataclasses import dataclass

from tileport.ascend.analysis.conditions import at_least, beyond, implies, negated, slack, split
from tileport.ascend.analysis.operands import Operand
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import ascend
from tileport.ir.atoms import (
    Atom,
    Kind,
    Lane,
    Shape,
    atoms,
    axes,
    deep_atoms,
    is_const,
    is_defined,
    is_op,
    move_axes,
    rewrite,
)
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly, Symbol
from tileport.ir.trace import Access, Evaluated

_TIME = 1  # the axis that columns are moved to


@dataclass(frozen=True)
class Layout:
    """Which axes of a tile, counted from the right, hold its columns and its channels."""

    shape: Shape
    time: int | None  # None for a single column
    channel: int | None  # None for a single channel

    @staticmethod
    def of(shape: Shape | None, time: int | None) -> "Layout":
        if shape is None:
            raise unproved("the shape of the tile is not known")
        others = [axis for axis, size in enumerate(reversed(shape)) if size != ONE and axis != time]
        if len(others) > 1:
            raise unproved("the tile has more axes than one of columns and one of channels")
        return Layout(shape, time, others[0] if others else None)

    @property
    def count(self) -> Poly:
        return ONE if self.time is None else self.shape[-1 - self.time]

    @property
    def block(self) -> Poly:
        return ONE if self.channel is None else self.shape[-1 - self.channel]

    @property
    def lane(self) -> Poly:
        """The column of each lane, from 0, in a strip's axes."""
        return ZERO if self.time is None else Lane(_TIME, self.count).poly

    @property
    def moves(self) -> dict[int, int]:
        return {old: new for old, new in ((self.time, _TIME), (self.channel, 0)) if old is not None}


@dataclass(frozen=True)
class Strip:
    operand: Operand
    origin: Poly  # the address of position 0
    stride: Poly
    lowers: tuple[Poly, ...]  # a column is read if its position is at least each of these
    uppers: tuple[Poly, ...]  # and below each of these
    common: tuple[Poly, ...]  # and in the channels where these hold

    @property
    def column(self) -> Poly:
        """Where position 0 lies in its row, apart from any offset that only the run knows."""
        return Poly.total(filter(is_const, self.origin.divmod(self.stride)[0].summands()))

    @property
    def polys(self) -> tuple[Poly, ...]:
        return self.origin, self.stride, *self.common


@dataclass(frozen=True)
class Window:
    """An expression of the kernel that equals some consecutive columns of one strip, or of two that meet."""

    site: Evaluated
    layout: Layout
    first: Poly  # the position of its first column
    older: Strip | None
    newer: Strip | None

    @property
    def strips(self) -> list[Strip]:
        return [strip for strip in (self.older, self.newer) if strip is not None]

    @property
    def loads(self) -> list[Access]:
        return [strip.operand.load for strip in self.strips]


def unproved(reason: str) -> Refusal:
    return Refusal(ascend.UNPROVED_CONCATENATION, reason)


def mover_of(position: Poly) -> Atom | None:
    """What steps from column to column: a lane, or in a tile of one column a loop counter or the program's id."""
    if axes(position):
        candidates = [atom for atom in atoms(position) if atom.axes]
        is_plain = len(candidates) == 1 and isinstance(candidates[0], Lane)
        return candidates[0] if is_plain and _step(position, candidates[0]) else None
    counters = [atom for atom in atoms(position) if is_defined(atom, Kind.ITERATION) or is_op(atom, Ops.PROGRAM_ID)]
    return max((atom for atom in counters if _step(position, atom)), key=lambda atom: atom.born, default=None)


def read_strip(operand: Operand, layout: Layout, position: Poly, stride: Poly | None = None) -> Strip:
    """`position` is in the tile's own axes. Without `stride`, that is read from the address."""
    if operand.flaw:
        raise unproved(operand.flaw)
    line = operand.load.node.lineno
    operand, position = operand.moved(layout.moves), move_axes(position, layout.moves)
    address, mover = unclamped(operand), mover_of(position)
    if stride is None:
        assert mover is not None
        stride = address.divmod(mover.poly)[0] * _step(position, mover)
    origin = address - position * stride
    if axes(stride) or _TIME in axes(origin) or mover in (*deep_atoms(origin), *deep_atoms(stride)):
        raise unproved(f"the address of the load on line {line} does not step by one stride from column to column")
    if stride and all(coefficient < 0 for coefficient in stride.terms.values()):
        raise unproved(f"the load on line {line} reads its columns backwards")
    if layout.channel is not None and axes(origin) != {0}:
        raise unproved(f"the load on line {line} reads the same address for every channel")
    lowers: list[Poly] = []
    uppers: list[Poly] = []
    common: list[Poly] = []
    for condition in operand.conditions:
        margin = slack(condition)
        step = _step(margin, mover) * _step(position, mover) if margin is not None and mover is not None else 0
        if margin is not None and step and not axes(margin - position * step):
            lowers += [position - margin] * (step > 0)
            uppers += [position + margin + 1] * (step < 0)
        elif _TIME in axes(condition):
            raise unproved(f"the mask of the load on line {line} is not a range of columns, the same in each channel")
        elif not implies(common, condition):
            common.append(condition)
    if not stride and ONE not in uppers and layout.time is not None:
        raise unproved(f"the load on line {line} repeats one column")
    return Strip(operand, origin, stride, tuple(dict.fromkeys(lowers)), tuple(dict.fromkeys(uppers)), tuple(common))


def unclamped(operand: Operand) -> Poly:
    """The address without the clamps that do nothing in the lanes that are read."""
    known = operand.conditions

    def resolve(atom: Symbol) -> Poly | None:
        if is_op(atom, Ops.MIN, Ops.MAX):
            for a, b in (atom.operands, atom.operands[::-1]):
                if implies(known, at_least(a, b)):
                    return rewrite(a if atom.name == Ops.MAX else b, resolve)
        if is_op(atom, Ops.WHERE):
            parts = split(atom.operands[0])
            if not beyond(parts, known):
                return rewrite(atom.operands[1], resolve)
            if any(implies(known, negated(part)) for part in parts):
                return rewrite(atom.operands[2], resolve)
        return None

    return rewrite(operand.address, resolve)


def _step(poly: Poly, atom: Atom) -> int:
    """1 or -1 if the polynomial moves by that for each step of the atom, and otherwise 0."""
    slope, rest = poly.divmod(atom.poly)
    return (slope.constant or 0) if slope.constant in (1, -1) and atom not in deep_atoms(rest) else 0
