"""What a trial cannot show of a loop over blocks: code that its launches do not run, and lanes that its data hides."""

import ast
from collections.abc import Iterable, Mapping, Sequence

from tileport.ir.atoms import Defined, Kind, Lane, axes, deep_atoms, is_defined, is_op, lone
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.trace import Block, Frame, Point, Trace
from tileport.ir.values import Flow, Num, decide, is_zero_fill, literal
from tileport.source.graphs import reachable
from tileport.source.nodes import called_name

_EXTREMES = ("min", "max", "minimum", "maximum", "clamp", "fmin", "fmax")


def has_open_branch(
    trace: Trace, counter: Defined, size: Poly, numbers: Sequence[Num], scopes: Iterable[Block]
) -> bool:
    """Whether something that the constants do not decide chooses what the loop runs, or what becomes of its lanes."""

    def is_inside(point: Point | None) -> bool:
        return point is not None and any(scope.iteration == counter for scope in point.loops())

    def is_of_the_loop(poly: Poly) -> bool:
        inner = list(deep_atoms(poly))
        made = (atom.definition for atom in inner if isinstance(atom, Defined))
        return has_lanes(poly, size) or any(is_inside(one.point) or size in (one.shape or ()) for one in made)

    undecided = [one for one in scopes if one.condition is not None and decide(one.condition, ()) is None]
    around = {point.block for point in counter.definition.point.ancestors()}
    # By the syntax, since a branch between two masks or indices leaves no definition behind.
    head = counter.definition.point
    code = [(head.frame, head.statement), *((one, one.function.node) for one in trace.helpers if is_inside(one.site))]
    taken = {(frame, test): way for frame, test, way in (*trace.decided, *trace.settled)}
    if not around.isdisjoint(undecided) or any(node and _branches(frame, node, taken) for frame, node in code):
        return True
    for number in numbers:
        atom = number.poly.symbol
        # A value after a loop comes of the one that the loop carries. Any other join is a branch's.
        is_carried = number.carried_by or (len(number.inputs) == 2 and number.inputs[1].carried_by)
        is_loops = is_carried and isinstance(atom, Defined) and isinstance(atom.definition.point.statement, ast.For)
        is_moved = number.inputs and number.flow is not Flow.LANEWISE
        if is_defined(atom, Kind.JOIN) and not (is_loops or is_moved) and is_of_the_loop(number.poly):
            return True
        reads_lanes = isinstance(atom, Defined) and any(size in (one.shape or ()) for one in number.inputs)
        if reads_lanes and isinstance(atom, Defined) and atom.definition.point.block in undecided:
            return True
        choices = (one for one in deep_atoms(number.poly) if is_op(one, Ops.SELECT, Ops.WHERE))
        if any(not axes(one.operands[0]) and any(map(is_of_the_loop, one.operands[1:])) for one in choices):
            return True
    return False


def _branches(frame: Frame, node: ast.AST, taken: Mapping[tuple[Frame, ast.expr], bool]) -> bool:
    inner: Iterable[ast.AST] = ast.iter_child_nodes(node)
    if isinstance(node, ast.If | ast.IfExp):
        if (frame, node.test) not in taken:
            return True
        arm = node.body if taken[frame, node.test] else node.orelse
        inner = arm if isinstance(arm, list) else [arm]
    return any(_branches(frame, child, taken) for child in inner)


def takes_an_extreme_of_zeros(trace: Trace, size: Poly, combining: Iterable[Num], numbers: Iterable[Num]) -> bool:
    """A masked lane's zero changes a minimum or a maximum only for data of one sign, which a trial may not have.

    `combining` are the values that reduce along the block.
    """
    extremes = [one for one in combining if one.flow is not Flow.DOT and _called(one) != "sum"]
    lanewise = (one for one in numbers if size in (one.shape or ()))
    extremes += [one for one in lanewise if is_op(one.poly.symbol, Ops.MIN, Ops.MAX) or _called(one) in _EXTREMES]

    def sources(number: Num) -> list[Num]:
        atom = number.poly.symbol
        is_filled = is_op(atom, Ops.WHERE) and has_lanes(atom.operands[0], size)
        if is_filled and all(literal(one) != 0 for one in number.inputs[1:]):
            return []
        return [one for one in number.inputs if size in (one.shape or ())]

    reached = set(reachable(extremes, sources))
    return any(access.result in reached and is_zero_fill(access.arguments.get("other")) for access in trace.accesses)


def has_lanes(poly: Poly, size: Poly) -> bool:
    return any(isinstance(atom, Lane) and atom.size == size for atom in deep_atoms(poly))


def _called(number: Num) -> str:
    node = atom.definition.node if (atom := lone(number.poly, Defined)) else None
    return called_name(node) if isinstance(node, ast.Call) else ""
