"""Indices such as `rows % M`, which only keep the lanes past `M` in bounds.

Where those lanes are never observed, the index is just `rows`, with one more bound.
"""

from collections.abc import Iterator, Mapping

from tileport.analysis.masks import Bound, read_mask
from tileport.analysis.signs import Prover
from tileport.ir.atoms import Atom, Lane, atoms, axes, born, is_op, lone, varies_by_lane
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, Poly
from tileport.ir.trace import Access, Trace
from tileport.ir.values import BlockPtr, Flow, Num, leaves, users_of

_EVERY_AXIS = -1  # the stray values have spread to lanes that count


def wrapped_indices(address: Poly, prover: Prover) -> Iterator[tuple[Atom, Poly, Bound]]:
    """Each atom that equals a plain index within a bound, with that index and that bound."""
    for atom in atoms(address):
        for index, limit in _readings(atom):
            lane = lone(index.having(varies_by_lane), Lane)
            if lane is not None and not axes(limit):
                origin = index - lane.poly
                if not is_op(atom, Ops.MOD) or prover.nonnegative(origin):
                    yield atom, index, Bound(lane, limit - origin, is_upper=True)
                    break


def _readings(atom: Atom) -> Iterator[tuple[Poly, Poly]]:
    if is_op(atom, Ops.MOD):
        yield atom.operands[0], atom.operands[1]
    elif is_op(atom, Ops.MIN):
        yield from ((index, last + ONE) for index, last in (atom.operands, atom.operands[::-1]))
    elif is_op(atom, Ops.WHERE):
        mask, index = read_mask(atom.operands[0]), atom.operands[1]
        if len(mask.bounds) == 1 and mask.bounds[0].is_upper and not mask.gates and not mask.residual:
            bound = mask.bounds[0]
            if index.having(varies_by_lane) == bound.lane.poly:
                yield index, bound.limit + index - bound.lane.poly


def is_unobserved(trace: Trace, load: Access, bound: Bound) -> bool:
    """Whether the lanes that a load reads beyond a bound reach only lanes that every store masks off."""
    assert load.result is not None
    stray = _spread(trace, load.result, bound)
    if any(number in stray for number in (*trace.observed, *trace.constrained)):
        return False
    for access in trace.accesses:
        for name, value in access.arguments.items():
            for number in leaves(value):
                if name != "other" and not all(
                    name == "value" and _masks_off(access, axis, bound) for axis in stray.get(number, ())
                ):
                    return False
    return True


def _masks_off(store: Access, axis: int, bound: Bound) -> bool:
    pointer, mask = store.arguments["pointer"], store.arguments.get("mask")
    if isinstance(pointer, BlockPtr):
        position = len(pointer.block) - 1 - axis
        return position in store.checked_axes and pointer.shape[position] - pointer.offsets[position] == bound.limit
    return isinstance(mask, Num) and bound.limit in read_mask(mask.poly).limits(axis, upper=True)


def data_flow(trace: Trace) -> dict[Num, list[Num]]:
    """The users of each value that can make a difference."""
    operands = (operand for access in trace.accesses for operand in access.operands)
    return users_of([*trace.observed, *trace.constrained, *operands])


def _spread(trace: Trace, source: Num, bound: Bound) -> dict[Num, set[int]]:
    """For each value that the stray lanes reach, the axes along which they lie."""
    users = data_flow(trace)
    stray: dict[Num, set[int]] = {}
    arrivals = [(source, bound.lane.axis)]
    while arrivals:
        number, axis = arrivals.pop()
        if axis not in stray.setdefault(number, set()):
            stray[number].add(axis)
            arrivals += [(user, _axis_in(user, number, axis, bound)) for user in users.get(number, [])]
    return stray


def _axis_in(user: Num, operand: Num, axis: int, bound: Bound) -> int:
    if 0 < user.carried_by <= born(bound.limit):  # into a later pass, where the bound means other lanes
        return _EVERY_AXIS
    if isinstance(user.flow, Mapping):
        return user.flow.get(axis, _EVERY_AXIS)
    if user.flow is Flow.DOT:
        is_summed = (axis == 0 and operand is user.inputs[0]) or (axis == 1 and operand is user.inputs[1])
        return _EVERY_AXIS if is_summed else axis
    return axis if user.flow is Flow.LANEWISE else _EVERY_AXIS
