"""The accesses around `tl.dot`, which are those that gain from descriptors."""

from tileport.ir.poly import ONE
from tileport.ir.trace import Access, Trace
from tileport.ir.values import Flow, leaves, shape_of, with_inputs
from tileport.source.graphs import reachable


def around_dots(trace: Trace) -> list[Access]:
    """The loads of matrices that go into a dot's operands, and the stores of matrices that come of its result."""
    operands = (operand for access in trace.accesses for operand in access.operands)
    dots = {number for number in with_inputs([*trace.observed, *operands]) if number.flow is Flow.DOT}
    factors = [factor for dot in dots for factor in dot.inputs[:2]]
    feeding = set(reachable(factors, lambda number: [] if number in dots else number.inputs))

    def is_wanted(access: Access) -> bool:
        if not access.writes:
            return access.result in feeding
        return not dots.isdisjoint(with_inputs(leaves(access.arguments.get("value"))))

    return [access for access in trace.accesses if _is_matrix(access) and is_wanted(access)]


def _is_matrix(access: Access) -> bool:
    """Or may be one: the report then says why it keeps its pointers."""
    shape = shape_of(access.arguments["pointer"])
    return shape is None or sum(size != ONE for size in shape) > 1
