"""Finding the joins of two masked loads, and proving that one load ends exactly where the other begins."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from tileport.analysis.integers import is_condition
from tileport.ascend.analysis.column_ranges import Layout, Window, mover_of, read_strip, unclamped, unproved
from tileport.ascend.analysis.conditions import beyond, implies, negated, slack, split
from tileport.ascend.analysis.operands import Operand, Operands
from tileport.ir.atoms import Lane, atoms, axes, move_axes
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.trace import Evaluated, Trace
from tileport.ir.values import Num
from tileport.source.modules import TL


@dataclass(frozen=True)
class Join:
    """`first` where every selector holds and otherwise `second`; without selectors, their sum."""

    site: Evaluated
    first: Operand
    second: Operand
    selectors: tuple[Poly, ...] | None


def find_joins(trace: Trace) -> list[Join]:
    """The joins in which one load has a lower bound and the other an upper bound on the same index."""
    joins = (join for join in _joins(trace) if _has_opposite_bounds(join))
    return sorted(joins, key=lambda join: join.site.point.clock)


def prove(join: Join) -> Window:
    """Raises Refusal unless the join is one strip followed by another."""
    first, second = _live_parts(join)
    assert isinstance(join.site.value, Num)
    distances = []
    for older, newer, below, position in _opposite_bounds(first, second):
        distances.append((below + position + 1).constant)
        if distances[-1] != 0:
            continue
        if (mover := mover_of(position)) is None:
            raise unproved("the position in the joined columns is not one lane of the tile, plus a scalar")
        layout = Layout.of(join.site.value.shape, mover.axis if isinstance(mover, Lane) else None)
        strips = [read_strip(operand, layout, position) for operand in (older, newer)]
        # A tighter bound beside the one that matched would leave zeros between the two.
        margins = [*(-upper for upper in strips[0].uppers), *strips[1].lowers]
        if (gap := max(margin.constant or 0 for margin in margins)) > 0:
            raise unproved(f"the masks leave a gap of {gap} between the two loads")
        return Window(join.site, layout, move_axes(position, layout.moves) - layout.lane, *strips)
    for distance in filter(None, distances):
        problem = f"overlap by {distance}" if distance > 0 else f"leave a gap of {-distance} between the two loads"
        raise unproved(f"the masks {problem}")
    raise unproved("nothing shows that one load's mask ends exactly where the other's begins")


def _joins(trace: Trace) -> Iterator[Join]:
    operands = Operands(trace)
    for site in trace.sums:
        if isinstance(site.value, Num) and len(site.value.inputs) == 2:
            first, second = (operands.read(part.poly) for part in site.value.inputs)
            if first and second:
                yield Join(site, first, second, None)
    for site in trace.expressions:
        callee = getattr(site.node, "func", None)
        is_where = callee is not None and site.point.frame.function.module.external_name(callee) == TL + "where"
        if is_where and isinstance(site.value, Num) and is_condition((inputs := site.value.inputs)[0].poly):
            first, second = (operands.read(part.poly) for part in inputs[1:])
            if first and second:
                selectors, opposite = split(inputs[0].poly), split(negated(inputs[0].poly))
                if len(opposite) > len(selectors):
                    first, second, selectors = second, first, opposite
                yield Join(site, first, second, tuple(selectors))
    for load in trace.accesses:
        fill = load.arguments.get("other")
        if isinstance(fill, Num) and load.result and (second := operands.read(fill.poly)):
            first = operands.of_load(load, ignore_fill=True)
            if first:  # a load converts its fill to its own type
                site = Evaluated(load.node, load.point, load.result)
                yield Join(site, first, operands.converted_to(second, first.element), first.conditions)


def _live_parts(join: Join) -> tuple[Operand, Operand]:
    """The two loads, each masked to the lanes in which it is chosen. The join is then their sum."""
    if join.selectors is None:
        return join.first, join.second
    first, second = join.first.only_where(*join.selectors), join.second
    if any(implies(second.conditions, negated(selector)) for selector in join.selectors):
        return first, second
    deciding = beyond(join.selectors, second.conditions)
    if len(deciding) != 1:
        raise unproved("the condition chooses between the two loads by more than the column")
    return first, second.only_where(negated(deciding[0]))


def _has_opposite_bounds(join: Join) -> bool:
    selectors = join.selectors or ()
    first, second = join.first.only_where(*selectors), join.second.only_where(*map(negated, selectors))
    if first.load is second.load or not (found := list(_opposite_bounds(first, second))):
        return False
    # One column that is broadcast in front of a load is data of the kernel's, and no strip of memory.
    for older, _, below, position in _opposite_bounds(first, join.second):
        if below + position == -ONE and not axes(position) <= axes(older.address):
            return False
    # Negating a bound that both loads share, such as that on the channels, makes no seam.
    shared = [slack(negated(part)) for part in selectors if implies(join.second.conditions, part)]
    return any(position not in shared for *_, position in found)


def _opposite_bounds(a: Operand, b: Operand) -> Iterator[tuple[Operand, Operand, Poly, Poly]]:
    """The older and the newer load, the slack of the older's upper bound, and that of the newer's lower bound."""
    for older, newer in ((a, b), (b, a)):
        for below, position in itertools.product(map(slack, older.conditions), map(slack, newer.conditions)):
            if below is None or position is None or not _cancel(below, position):
                continue
            mover = mover_of(position)
            if mover is None:
                if axes(position) and all(position.terms.get((atom,), 0) > 0 for atom in atoms(position) if atom.axes):
                    yield older, newer, below, position
            elif _rises(position, mover.poly, newer if mover in atoms(unclamped(newer)) else older):
                yield older, newer, below, position


def _cancel(a: Poly, b: Poly) -> bool:
    """Whether two slacks bound the same index from opposite sides."""
    if axes(a) or axes(b):
        return not axes(a + b)
    mover = mover_of(b)
    return mover is not None and mover in atoms(a) and mover not in atoms(a + b)


def _rises(position: Poly, mover: Poly, operand: Operand) -> bool:
    """Whether the position grows with the lane or, for a single column, with the address."""
    step = position.divmod(mover)[0]
    if not axes(position):
        step *= unclamped(operand).divmod(mover)[0]
    return step != ZERO and all(coefficient > 0 for coefficient in step.terms.values())
