"""A short operand, such as the weights, that a kernel loads one column at a time. One tile can hold all of them."""

import contextlib
from collections.abc import Iterator, Sequence

from tileport.ascend.analysis.buffers import Buffer, Piece, Slice
from tileport.ascend.analysis.column_ranges import Layout, Window, read_strip
from tileport.ascend.analysis.conditions import Sizes, at_least, beyond, conditions_of, implies, slack
from tileport.ascend.analysis.load_points import LoadPoints, known_at
from tileport.ascend.analysis.operands import Operand
from tileport.diagnostics.messages import Refusal
from tileport.ir.atoms import Kind, Lane, atoms, deep_atoms, is_const, is_defined, on_host
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.trace import Evaluated, Point


def short_operands(loads: Sequence[Operand], block: Poly, load_points: LoadPoints) -> Iterator[Buffer]:
    """Each buffer reads exactly the columns that its loads read."""
    columns = [one for one in loads if one.load.result and one.load.result.shape == (block,) and not one.flaw]
    # Where channels are contiguous, a column is one plain transfer already.
    columns = [one for one in columns if one.address.divmod(Lane(0, block).poly)[0] != ONE]
    while columns:
        first, *columns = columns
        with contextlib.suppress(Refusal):
            if (buffer := _in_loop(first, load_points) or _in_a_row(first, columns, load_points)) is not None:
                taken = {part.window.site.node for part in buffer.slices}
                columns = [one for one in columns if one.load.node not in taken]
                yield buffer


def _in_loop(operand: Operand, load_points: LoadPoints) -> Buffer | None:
    """One load, whose column is the counter of a loop with a length that is known at compile time."""
    loop = next(iter(operand.load.point.loops()), None)
    if loop is None or not is_defined(counter := loop.iteration, Kind.ITERATION):
        return None
    stride = operand.address.divmod(counter.poly)[0]
    is_backwards = all(coefficient < 0 for coefficient in stride.terms.values())
    window = _column(operand, -counter.poly if is_backwards else counter.poly, -stride if is_backwards else stride)
    strip = window.strips[0]
    # What depends on anything but the channel may be tokens, and there may be many of those.
    of_channel = {atom for condition in strip.common for atom in deep_atoms(condition)}
    if (
        not _is_forwards(strip.stride)
        or strip.lowers
        or strip.uppers
        or not all(a.on_host or a in of_channel for a in atoms(strip.origin))
    ):
        return None
    point = next((point for point in load_points.places(window) if loop not in point.loops()), None)
    if point is None:
        return None
    sizes = Sizes(point.guards, [], may_assert=False)
    low, high = (sizes.extreme(window.first, highest, point.clock) for highest in (False, True))
    if low is None or high is None or not is_const(count := high - low + 1) or not known_at(point, [low, high]):
        return None
    piece = Piece(strip, low, count, ZERO, None, strip.common, operand.element)
    columns = sizes.largest(count, ONE)  # the loop may have no pass
    return Buffer(point, window.layout.block, columns, [piece], [Slice(window, window.first - low)], is_short=True)


def _in_a_row(first: Operand, others: Sequence[Operand], load_points: LoadPoints) -> Buffer | None:
    """Loads of columns 0, 1, 2 and on. Each may stand under a test such as `WIDTH >= 3`, and all under the same one."""
    point = first.load.point
    alike = [one for one in others if one.base == first.base and set(one.conditions) == set(first.conditions)]
    alike = [one for one in alike if _follows(point, one.load.point)]
    if not alike or set(first.load.guards) != set(point.guards):
        return None
    stride = alike[0].address - first.address
    if not _is_forwards(stride) or not known_at(point, [stride, first.address, *first.conditions]):
        return None
    known, windows = conditions_of(point.guards), [_column(first, ZERO, stride)]
    tests: list[list[Poly]] = [[]]
    for one in alike:
        reached = conditions_of(one.load.guards)
        if one.address != first.address + stride * len(windows) or beyond(known, reached):
            break
        window = _column(one, Poly.of(len(windows)), stride)
        if not load_points.is_unchanged(point, window.strips[0]):
            break
        windows.append(window)
        tests.append(beyond(reached, known))
    if len(windows) < 2 or (count := _count(tests, known)) is None:
        return None
    strip = windows[0].strips[0]
    piece = Piece(strip, ZERO, count, ZERO, None, strip.common, first.element)
    slices = [Slice(window, window.first) for window in windows]
    return Buffer(point, windows[0].layout.block, count, [piece], slices, is_short=True)


def _is_forwards(stride: Poly) -> bool:
    """A difference of two addresses may be anything, and a transfer cannot step backwards."""
    return bool(stride) and on_host(stride) and all(coefficient > 0 for coefficient in stride.terms.values())


def _count(tests: Sequence[list[Poly]], known: list[Poly]) -> Poly | None:
    """How many columns are read, if column `j` is read exactly when `j` is below some constexpr."""
    total, always = Poly.of(len(tests)), tests.count([])
    if any(tests[:always]):
        return None
    if not tests[-1]:
        return total
    if (margin := slack(tests[-1][0])) is None or not is_const(margin):
        return None
    limit, sizes = margin + total, Sizes((), [], may_assert=False)
    for column, own in list(enumerate(tests))[always:]:
        wanted = at_least(limit, Poly.of(column + 1))
        if not implies([*known, *own], wanted) or beyond(own, [wanted]):
            return None
    count = sizes.smallest(limit, total)
    return count if implies(known, at_least(limit, Poly.of(always))) else sizes.largest(count, Poly.of(always))


def _follows(point: Point, later: Point) -> bool:
    """Whether only compile-time branches lie between the two, so that a name from one is known at the other."""
    ours, theirs = ({around.block for around in one.ancestors()} for one in (point, later))
    return all(block.condition is not None and is_const(block.condition) for block in ours ^ theirs)


def _column(operand: Operand, position: Poly, stride: Poly) -> Window:
    load = operand.load
    assert load.result is not None
    layout = Layout.of(load.result.shape, None)
    strip = read_strip(operand, layout, position, stride)
    return Window(Evaluated(load.node, load.point, load.result), layout, position, None, strip)
