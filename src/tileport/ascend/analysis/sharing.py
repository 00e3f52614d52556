"""One buffer for the whole state and all the tokens, from which every window and every column is sliced."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence

from tileport.ascend.analysis.buffers import Buffer, Piece, Slice, element_types
from tileport.ascend.analysis.column_ranges import Layout, Strip, Window, read_strip, unclamped
from tileport.ascend.analysis.conditions import Sizes, beyond, conditions_of
from tileport.ascend.analysis.load_points import LoadPoints, dominates, known_at
from tileport.ascend.analysis.operands import Operand
from tileport.diagnostics.messages import Refusal
from tileport.ir.atoms import Lane, Op, atoms, axes, is_const, move_axes
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.trace import Evaluated, Point


def shared_buffer(
    lead: Window, others: Sequence[Window], loads: Sequence[Operand], load_points: LoadPoints
) -> Buffer | None:
    """The buffer that holds the strips of `lead`. None unless its size is known at compile time."""
    for point in reversed(list(load_points.places(lead))):
        if (sharing := _Sharing.around(lead, point, load_points)) is not None:
            return sharing.finish(others, loads)
    return None


class _Sharing:
    def __init__(self, lead: Window, point: Point, load_points: LoadPoints) -> None:
        assert lead.older is not None and lead.newer is not None
        self.lead, self.older, self.newer = lead, lead.older, lead.newer
        self.point, self.load_points = point, load_points
        self.sizes = Sizes(point.guards, [lead.layout.count])
        self.limits: list[Poly] = []  # the newer strip is loaded below each of these
        self.slices: list[Slice] = []  # with positions for starts, until the depth is known
        self.depths: list[Poly] = []  # how far below the seam each slice reaches
        self.reaches: list[Poly] = []  # and how far above
        self.older_mask = self.older.common
        self.ungated: list[Poly] | None = None  # the compile-time conditions under which the gates are lifted

    @staticmethod
    def around(lead: Window, point: Point, load_points: LoadPoints) -> "_Sharing | None":
        sharing = _Sharing(lead, point, load_points)
        span = sharing._span(lead)
        if span is None:
            return None
        for upper in sharing.newer.uppers:
            # A bound that moves with the window is a bound on its lanes, and the last window reads the furthest.
            if known_at(point, [upper]):
                sharing.limits.append(upper)
            elif known_at(point, [upper - lead.first]):
                sharing.limits.append(upper - lead.first + span[1] - lead.layout.count)
            else:
                return None
        if not any(map(is_const, sharing.limits)):
            sharing.limits.append(span[1])
        return sharing if sharing._add_join(lead) else None

    def finish(self, others: Sequence[Window], loads: Sequence[Operand]) -> Buffer:
        for window in others:
            if self._has_same_strips(window) and self.load_points.allows(self.point, window):
                self._add_join(window)
        for operand in loads:
            for window in self._readings(operand):
                if self._add_older(window) if window.older else self._add_newer(window):
                    break
        sizes = self.sizes
        depth = sizes.largest(*self.depths)
        if not sizes.nonnegative(depth):
            if depth == self.depths[0] and any(c < 0 for monomial, c in depth.terms.items() if monomial):
                depth = sizes.largest(depth, ZERO)  # more tokens than the state holds
            else:
                sizes.asserted[depth] = None
        count = sizes.smallest(*filter(is_const, self.limits))
        running = [limit for limit in self.limits if not is_const(limit)]
        older_type, newer_type = element_types(self.lead)
        live = sizes.smallest(*running) if running else None
        pieces = [
            Piece(self.older, -depth, depth, ZERO, None, self.older_mask, older_type),
            Piece(self.newer, ZERO, count, depth, live, self.newer.common, newer_type),
        ]
        slices = [
            dataclasses.replace(part, start=depth + part.start, gates=self._gates(part.window)) for part in self.slices
        ]
        columns = depth + sizes.largest(count, *self.reaches, ZERO)
        return Buffer(self._latest_point(), self.lead.layout.block, columns, pieces, slices, list(sizes.asserted))

    def _latest_point(self) -> Point:
        clock = min(load.clock for part in self.slices for load in part.window.loads)
        return max((p for p in self.point.block.points[self.point.index :] if p is self.point or p.clock < clock),
                   key=lambda point: point.clock)  # fmt: skip

    def _span(self, window: Window) -> tuple[Poly, Poly] | None:
        """The lowest position of the window in any pass, and one past the highest."""
        low, high = (self.sizes.extreme(window.first, highest, self.point.clock) for highest in (False, True))
        if low is None or high is None or not (is_const(low) and is_const(high) and known_at(self.point, [low, high])):
            return None
        return low, high + window.layout.count

    def _always(self, poly: Poly) -> bool:
        lowest = self.sizes.extreme(poly, False, self.point.clock)
        return self.sizes.nonnegative(poly) or (lowest is not None and self.sizes.nonnegative(lowest))

    def _has_same_strips(self, window: Window) -> bool:
        pairs = zip(window.strips, self.lead.strips, strict=True)
        return window.layout.block == self.lead.layout.block and all(
            (a.origin, a.stride) == (b.origin, b.stride) and _same(a.common, b.common) for a, b in pairs
        ) and element_types(window) == element_types(self.lead)  # fmt: skip

    def _covers(self, window: Window, strip: Strip) -> bool:
        """Whether every token that the window reads is in the buffer."""
        ends = (*strip.uppers, window.first + window.layout.count)
        return all(any(self._always(limit - end) for end in ends) for limit in self.limits)

    def _cuts(self, window: Window, strip: Strip, limits: Sequence[Poly]) -> list[Poly]:
        """The strip's upper bounds that hide something which the buffer holds."""
        ends = (*limits, window.first + window.layout.count)
        return [upper for upper in strip.uppers if not any(self._always(upper - end) for end in ends)]

    def _add(self, window: Window, cuts: Sequence[Poly], provided: Sequence[Poly] = ()) -> bool:
        live = self.sizes.smallest(*cuts) - window.first if cuts else None
        self.slices.append(Slice(window, window.first, live, provided=tuple(provided)))
        return True

    def _add_join(self, window: Window) -> bool:
        older, newer, span = window.older, window.newer, self._span(window)
        assert older is not None and newer is not None
        if span is None or not self._covers(window, newer):
            return False
        if not all(self._always(window.first - lower) for lower in older.lowers):
            return False
        if not all(self._always(-lower) or self._always(window.first - lower) for lower in newer.lowers):
            return False
        older_cuts, newer_cuts = self._cuts(window, older, [ZERO]), self._cuts(window, newer, self.limits)
        if not set(older_cuts) <= set(newer.uppers):
            return False
        self.depths.append(-span[0])
        self.reaches.append(span[1])
        own = [cut if cut in older.uppers else self.sizes.largest(cut, ZERO) for cut in newer_cuts]
        return self._add(window, [*older_cuts, *own])

    def _readings(self, operand: Operand) -> Iterator[Window]:
        """The ways in which a load may be some columns of either strip."""
        load = operand.load
        assert load.result is not None
        if not dominates(self.point, load.point):
            return
        site = Evaluated(load.node, load.point, load.result)
        for strip, element in zip(self.lead.strips, element_types(self.lead), strict=True):
            if strip.operand.base != operand.base or element != operand.element or not strip.stride:
                continue
            for time in (None, *(atom.axis for atom in atoms(operand.address) if isinstance(atom, Lane))):
                with contextlib.suppress(Refusal):
                    layout = Layout.of(load.result.shape, time)
                    position = (unclamped(operand.moved(layout.moves)) - strip.origin).exact_quotient(strip.stride)
                    if position is None or axes(position - layout.lane) or layout.block != self.lead.layout.block:
                        continue
                    own_axes = move_axes(position, {new: old for old, new in layout.moves.items()})
                    read = read_strip(operand, layout, own_axes, strip.stride)
                    sides = (read, None) if strip is self.older else (None, read)
                    window = Window(site, layout, position - layout.lane, *sides)
                    has_no_floor = all(self._always(window.first - lower) for lower in read.lowers)
                    if has_no_floor and self.load_points.is_unchanged(self.point, read):
                        yield window

    def _add_newer(self, window: Window) -> bool:
        strip, span = window.strips[0], self._span(window)
        if span is None or not _same(strip.common, self.newer.common):
            return False
        provided: list[Poly] | None = []
        if not (self._always(window.first) and self._covers(window, strip)):
            if window.layout.time is not None or not all(map(is_const, (window.first, *self.limits))):
                return False
            provided = self._unproved([window.first, *(limit - window.first - 1 for limit in self.limits)])
        if provided is None:
            return False
        if window.layout.time is not None:
            self.reaches.append(span[1])
        elif strip.uppers and not any(self._always(limit - span[1]) for limit in filter(is_const, self.limits)):
            self.reaches.append(span[1])  # a masked column past the last token
        return self._add(window, self._cuts(window, strip, self.limits), provided)

    def _add_older(self, window: Window) -> bool:
        strip, span = window.strips[0], self._span(window)
        if span is None or beyond(strip.common, self.older.common):
            return False
        provided: list[Poly] | None = []
        if not any(self._always(-end) for end in (*strip.uppers, window.first + window.layout.count)):
            if window.layout.time is not None or not is_const(window.first):
                return False
            provided = self._unproved([-window.first - 1])
        is_held = any(self._always(depth + span[0]) for depth in self.depths)
        if (
            provided is None
            or not (is_held or self._always(self.older.column + span[0]))
            or not self._lift_gates(window)
        ):
            return False
        self.depths += [-span[0]] * (not is_held)
        if not provided and not self._always(-span[1]):
            self.reaches.append(span[1])
        return self._add(window, self._cuts(window, strip, []), provided)

    def _unproved(self, margins: Sequence[Poly]) -> list[Poly] | None:
        """Those that may be negative. None if one surely is."""
        if any((margin.constant or 0) < 0 for margin in margins):
            return None
        return [margin for margin in margins if not self._always(margin)]

    def _lift_gates(self, window: Window) -> bool:
        """A column may be read without a scalar condition that the join has. The buffer is then loaded without it."""
        strip = window.strips[0]
        gates = beyond(self.older.common, strip.common)
        if not gates:
            return True
        if any(map(axes, gates)) or beyond(self._gates_of_lead(), gates):
            return False
        guards = [guard for guard in strip.operand.load.guards if guard not in self.point.guards]
        conditions = conditions_of(guards)
        if self.ungated is not None:
            return not beyond(self.ungated, conditions)
        if not all(map(is_const, conditions)) or not known_at(self.point, conditions):
            return False
        # Only where the original read that row anyway: the gate may be what keeps the address inside the tensor.
        self.ungated, reached = conditions, ONE
        for condition in conditions:
            reached = condition if reached == ONE else Op(Ops.AND, (reached, condition)).poly
        lifted = [Op(Ops.BIT_OR, (gate, reached)).poly for gate in gates if conditions]
        self.older_mask = (*strip.common, *lifted)
        return True

    def _gates_of_lead(self) -> list[Poly]:
        return [condition for condition in self.older.common if not axes(condition)]

    def _gates(self, window: Window) -> tuple[Poly, ...]:
        if self.ungated is None or window.older is None:
            return ()
        return tuple(condition for condition in window.older.common if not axes(condition))


def _same(a: Sequence[Poly], b: Sequence[Poly]) -> bool:
    return not beyond(a, b) and not beyond(b, a)
