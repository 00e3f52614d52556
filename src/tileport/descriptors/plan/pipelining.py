"""What Triton's compiler does to loops, and the nest that it cannot compile."""

import ast
import functools
import itertools
import operator
from collections.abc import Iterator

from tileport.descriptors.plan.model import AccessPlan, Form, Tail
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import migration, unsupported
from tileport.ir.atoms import Kind, born, is_const, is_defined, on_host
from tileport.ir.poly import ONE, Poly
from tileport.ir.requirements import Need, Requirement
from tileport.ir.trace import Block, Point, Trace


def may_be_pipelined(trace: Trace, point: Point) -> bool:
    """Triton overlaps the passes of a loop that holds a dot, or that asks for it."""
    loops = point.loops()
    headers = (getattr(loop.parent.statement, "iter", None) for loop in loops if loop.parent)
    asks = any(keyword.arg == "num_stages" for header in headers for keyword in getattr(header, "keywords", []))
    return asks or any(loop in loops for dot in trace.dots for loop in _may_hold(dot))


def _may_hold(dot: Point) -> Iterator[Block]:
    """Its loop, and those around one with constant bounds, which vanishes if it has one pass."""
    for loop in dot.loops():
        yield loop
        counter = loop.iteration
        if (
            counter is None
            or not is_defined(counter, Kind.ITERATION)
            or not all(map(is_const, counter.definition.operands))
        ):
            return


def large_enough_to_pipeline(trace: Trace, plan: AccessPlan) -> list[Requirement]:
    """Triton misaligns a block of under 128 bytes if it pipelines the load. So many elements have that in any type."""
    count = functools.reduce(operator.mul, plan.tile.shape, ONE)
    if plan.access.writes or not may_be_pipelined(trace, plan.access.point) or (count.constant or 0) >= 128:
        return []
    if count.constant is not None or not on_host(count):
        raise Refusal(migration.NOT_A_PLAIN_TILE, "its block may be too small for a pipelined loop")
    return [Requirement(Need.AT_LEAST, value=count, bound=Poly.of(128)).under(plan.tile.variant.guards)]


def check_loop_nest(plan: AccessPlan) -> None:
    """Triton fails to compile a `for` loop around a `while` loop that builds a descriptor."""
    loops = [loop for loop in plan.access.point.loops() if loop.iteration is not None and not loop.iteration.const]
    headers = [loop.parent for loop in loops if loop.parent]
    for inner, outer in itertools.pairwise(headers):
        if isinstance(inner.statement, ast.While) and isinstance(outer.statement, ast.For):
            parts = [plan.base, *plan.layout]
            is_plain = plan.form is Form.TILE and not (
                plan.access.writes and (plan.keeps_mask or plan.tail is not Tail.ALIGNED)
            )
            if not is_plain or max(map(born, parts)) > inner.clock:
                raise Refusal(unsupported.LAYOUT, "Triton cannot build its descriptor in a `while` inside a `for`")
