"""From a trace to the buffers that replace its concatenations."""

import dataclasses

from tileport.ascend.analysis.aliases import Aliases
from tileport.ascend.analysis.buffers import Buffer, own_buffer
from tileport.ascend.analysis.column_ranges import Layout, Window, read_strip, unproved
from tileport.ascend.analysis.concat_proof import Join, find_joins, prove
from tileport.ascend.analysis.load_points import LoadPoints
from tileport.ascend.analysis.lower_bounds import lower_bound
from tileport.ascend.analysis.operands import Operands
from tileport.ascend.analysis.sharing import shared_buffer
from tileport.ascend.analysis.short_operands import short_operands
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import ascend
from tileport.ir.poly import ONE
from tileport.ir.trace import Access, Evaluated, Trace
from tileport.ir.values import Num, leaves
from tileport.source.files import Location


def plan_buffers(trace: Trace, aliases: Aliases = ()) -> list[Buffer]:
    """Raises Refusal unless the kernel joins two loads, and every such join is proved."""
    joins = find_joins(trace)
    if not joins:
        raise _nothing_to_fuse(trace)
    load_points = LoadPoints(trace, aliases)
    windows = [_proved(trace, join) for join in joins]
    operands, used = Operands(trace), _loads_still_used(trace, windows)
    loads = [one for load in used if load.point.frame is trace.kernel and (one := operands.of_load(load)) is not None]
    buffers: list[Buffer] = []
    while windows:
        shared = (shared_buffer(lead, [w for w in windows if w is not lead], loads, load_points) for lead in windows)
        buffer = max(filter(_saves_loads, shared), key=lambda one: len(one.slices) if one else 0, default=None)
        buffers.append(buffer or _alone(windows[0], load_points))
        done = {part.window.site.node for part in buffers[-1].slices}
        windows = [window for window in windows if window.site.node not in done]
        loads = [operand for operand in loads if operand.load.node not in done]
        used = [load for load in used if load.node not in done]
    blocks = dict.fromkeys(buffer.block for buffer in buffers if buffer.block != ONE)
    buffers += [_alone(_shifted(operands, load), load_points) for load in used if lower_bound(load)]
    loads = [operand for operand in loads if not lower_bound(operand.load)]
    return buffers + [buffer for block in blocks for buffer in short_operands(loads, block, load_points)]


def location_of(site: Evaluated) -> Location:
    return site.point.frame.locate(site.node)


def _proved(trace: Trace, join: Join) -> Window:
    try:
        window = prove(join)
        return dataclasses.replace(window, site=_in_kernel(trace, join.site))
    except Refusal as refusal:
        raise Refusal(refusal.rule, refusal.message, location_of(join.site)) from None


def _in_kernel(trace: Trace, site: Evaluated) -> Evaluated:
    """A join that a helper returns is replaced together with the call. The helper may have other callers."""
    if site.point.frame is trace.kernel:
        return site
    call = next((r for r in trace.results if r.value is site.value and r.point.frame is trace.kernel), None)
    acts = [*(access.point for access in trace.accesses if access.writes), *(e.point for _, e in trace.effects)]
    if call is None or any(frame.call is call.node for point in acts for frame in point.frame.callers()):
        reason = "it stands in a helper that does more than return it"
        raise Refusal(ascend.NO_PLACE_TO_ASSEMBLE, reason)
    return call


def _alone(window: Window, load_points: LoadPoints) -> Buffer:
    try:
        return own_buffer(window, load_points)
    except Refusal as refusal:
        raise Refusal(refusal.rule, refusal.message, location_of(window.site)) from None


def _saves_loads(buffer: Buffer | None) -> bool:
    """For one window outside any loop, the whole of the tokens could only take more room."""
    if buffer is None:
        return False
    return len(buffer.slices) > 1 or buffer.slices[0].window.site.point.loops() != buffer.point.loops()


def _loads_still_used(trace: Trace, windows: list[Window]) -> list[Access]:
    """The loads that matter to something besides the joins."""
    replaced = {window.site.value for window in windows}
    arguments = (value for access in trace.accesses for name, value in access.arguments.items() if name != "other")
    pending = [*trace.observed, *(leaf for value in arguments for leaf in leaves(value))]
    used: set[Num] = set()
    while pending:
        if (number := pending.pop()) not in used and number not in replaced:
            used.add(number)
            pending += number.inputs
    return [access for access in trace.accesses if not access.writes and access.result in used]


def _shifted(operands: Operands, load: Access) -> Window:
    """A load with a negative offset and no partner is a concatenation of zeros and one strip."""
    bound, operand = lower_bound(load), operands.of_load(load)
    assert bound is not None and load.result is not None
    lane, position = bound
    try:
        if operand is None:
            raise unproved("a branch chooses its pointer or its mask")
        layout = Layout.of(load.result.shape, lane.axis)
        site = _in_kernel(operands.trace, Evaluated(load.node, load.point, load.result))
        first = position - lane.poly
        return Window(site, layout, first, None, read_strip(operand, layout, position))
    except Refusal as refusal:
        raise remaining_offset(load, refusal.message) from None


def remaining_offset(access: Access, why: str) -> Refusal:
    return Refusal(
        ascend.OFFSET_REMAINS, f"this {access.operation} would keep its negative offset: {why}", access.location
    )


def _nothing_to_fuse(trace: Trace) -> Refusal:
    for load in trace.accesses:
        if not load.writes and lower_bound(load):
            reason = "this load has a lower bound, but its value is not joined directly to that of one other load"
            return Refusal(ascend.NO_CONCATENATION, reason, load.location)
    return Refusal(ascend.NO_CONCATENATION, "no two loads are joined with one ending where the other begins")
