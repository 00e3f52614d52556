"""What the rewrite builds: a zeroed buffer of columns, the pieces that go into it, and the slices that come out."""

from dataclasses import dataclass, field

from tileport.ascend.analysis.column_ranges import Strip, Window
from tileport.ascend.analysis.conditions import Sizes, settled
from tileport.ascend.analysis.load_points import LoadPoints, known_at
from tileport.ascend.analysis.operands import ElementType
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import ascend
from tileport.ir.atoms import is_const
from tileport.ir.poly import ZERO, Poly
from tileport.ir.trace import Point


@dataclass(frozen=True)
class Piece:
    """`count` columns of a strip from position `first`, which go to column `at` of the buffer."""

    strip: Strip
    first: Poly
    count: Poly  # known at compile time; a piece of no columns is left out
    at: Poly
    live: Poly | None  # how many of them exist, if only the run knows
    mask: tuple[Poly, ...]  # on the channels
    element: ElementType


@dataclass(frozen=True)
class Slice:
    window: Window
    start: Poly  # a column of the buffer
    live: Poly | None = None  # the window is zero from this column of its own
    gates: tuple[Poly, ...] = ()  # the older piece counts as zero unless these hold
    provided: tuple[Poly, ...] = ()  # constants that must be at least zero; otherwise the load stays


@dataclass
class Buffer:
    point: Point
    block: Poly
    columns: Poly
    pieces: list[Piece]
    slices: list[Slice]
    asserted: list[Poly] = field(default_factory=list)  # each is at least zero
    is_short: bool = False  # it holds one short operand, and joins nothing


def element_types(window: Window) -> list[ElementType]:
    """The type in which each strip enters the buffer. A cast that both share is made on the slice instead."""
    operands = [strip.operand for strip in window.strips]
    if len({operand.element for operand in operands}) == 1 and all(operand.is_converted for operand in operands):
        return [ElementType(pointer=operand.base) for operand in operands]
    return [operand.element for operand in operands]


def own_buffer(window: Window, load_points: LoadPoints) -> Buffer:
    """A buffer for one window alone. It reads exactly what the original read, wherever the seam falls."""
    bounds = [bound for strip in window.strips for bound in (*strip.lowers, *strip.uppers)]
    point = next((point for point in load_points.places(window) if known_at(point, [window.first, *bounds])), None)
    if point is None:
        reason = "no one statement has both addresses at hand, outside their branches and before a store changes them"
        raise Refusal(ascend.NO_PLACE_TO_ASSEMBLE, reason)
    count = window.layout.count
    sizes = Sizes(point.guards, [count])
    pieces, overhangs = [], []
    for strip, element in zip(window.strips, element_types(window), strict=True):
        starts, ends = ([settled(bound - window.first) for bound in side] for side in (strip.lowers, strip.uppers))
        fixed, running = [end for end in ends if is_const(end)], [end for end in ends if not is_const(end)]
        at = sizes.largest(*starts, ZERO)
        first = window.first + at
        if is_const(at):
            live = sizes.smallest(*running) - at if running else None
            pieces.append(Piece(strip, first, sizes.smallest(*fixed, count) - at, at, live, strip.common, element))
        else:  # the size of a slice is static, so it may reach past the window
            overhangs.append(sizes.shortened(count, fixed[0]) if fixed else count)
            live = sizes.smallest(*ends, count) - at
            pieces.append(Piece(strip, first, overhangs[-1], sizes.smallest(at, count), live, strip.common, element))
    columns = count + sizes.largest(*overhangs) if overhangs else count
    return Buffer(point, window.layout.block, columns, pieces, [Slice(window, ZERO)], list(sizes.asserted))
