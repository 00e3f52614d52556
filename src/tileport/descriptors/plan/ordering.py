"""Descriptor stores are asynchronous. Find the accesses that must wait for an earlier one of the same program."""

import math
from dataclasses import replace

from tileport.analysis.signs import Prover
from tileport.analysis.tiles import Tile
from tileport.descriptors.plan.aliasing import can_precede, comes_back_to, pattern_of, publishes
from tileport.descriptors.plan.model import AccessPlan, KernelPlan
from tileport.ir.atoms import Atom, Defined, Guard, Kind, Op, atoms, born, born_since, is_op, lone, on_host
from tileport.ir.base_pointer import origins
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly, Symbol
from tileport.ir.trace import Block, Point, Trace


def order_accesses(plan: KernelPlan) -> None:
    writes = [access for access in plan.accesses if access.access.writes]
    # A barrier after a store says that the memory is read back, perhaps under the name of another argument.
    plan.barriers = [
        barrier
        for name, barrier in plan.trace.effects
        if name == "debug_barrier" and any(can_precede(write.access.point, barrier.point) for write in writes)
    ]
    waits = [barrier.point for barrier in plan.barriers]
    tensors: dict[Atom, list[Tile]] = {}
    patterns: dict[object, list[Tile]] = {}
    for write in writes:
        for tensor in origins(write.tile.base, plan.trace.arithmetic):
            tensors.setdefault(tensor, []).append(write.tile)
        patterns.setdefault(pattern_of(write.tile), []).append(write.tile)
    for later in plan.accesses:
        earlier = (
            write for tensor in origins(later.tile.base, plan.trace.arithmetic) for write in tensors.get(tensor, [])
        )
        since = _last_sure_wait(later.access.point, waits)
        first, last = (since, later.access.clock) if since or not later.access.point.loops() else (0, math.inf)
        pending = [write for write in earlier if first <= write.access.clock <= last]
        later.waits_for_stores = any(is_hazard(write, later.tile, waits) for write in reversed(pending))
        if publishes(later.access):
            others = (w.access for w in writes if w.access is not later.access and first <= w.access.clock <= last)
            later.waits_for_stores |= any(can_precede(other.point, later.access.point) for other in others)
        if later.waits_for_stores:
            waits.append(later.access.point)
        else:
            twins = [write for write in patterns.get(pattern_of(later.tile), []) if first <= write.access.clock <= last]
            later.waits_if_same = _tensors_that_may_be_its_own(plan.trace, later, twins, waits)


def _tensors_that_may_be_its_own(trace: Trace, later: AccessPlan, writes: list[Tile], waits: list[Point]) -> list[Atom]:
    own = origins(later.tile.base, trace.arithmetic)
    hazards = (
        write
        for write in writes
        if comes_back_to(trace, write, later.tile)
        and is_hazard(replace(later.tile, variant=write.variant), later.tile, waits)
    )
    tensors = (tensor for write in hazards for tensor in origins(write.base, trace.arithmetic))
    return [tensor for tensor in dict.fromkeys(tensors) if tensor not in own and tensor.on_host]


def _last_sure_wait(access: Point, waits: list[Point]) -> int:
    """The clock of a wait that precedes the access in every pass of its loops, or 0. Earlier writes are done."""
    loops = access.loops()
    sure = (w for w in reversed(waits) if w.clock < access.clock and _runs_with(w, access) and w.loops() == loops)
    return next((wait.clock for wait in sure), 0)


def is_hazard(write: Tile, later: Tile, waits: list[Point]) -> bool:
    """Whether `later` may touch what `write` wrote, with no wait between the two."""
    first, second = write.access, later.access
    if first.operation == second.operation != "store":
        return False  # atomics of one kind commute
    loops = [loop for loop in first.point.loops() if loop in second.point.loops()]
    start, end = ((loops[-1].parent or first).clock, math.inf) if loops else (first.clock, second.clock)
    waits = [wait for wait in waits if start <= wait.clock <= end]  # no other can stand between them
    always_after = [wait for wait in waits if wait.clock > first.clock and _runs_with(wait, first.point)]
    always_before = [wait for wait in waits if wait.clock < second.clock and _runs_with(wait, second.point)]
    contrary = [guard for guard in write.variant.guards if guard.negated() in later.variant.guards]
    is_separated = any(first.clock < wait.clock < second.clock for wait in (*always_after, *always_before))
    if first.clock < second.clock and not contrary and not is_separated and not _apart(write, later):
        return True
    for loop in loops:
        assert loop.parent is not None
        never_both = any(born(guard.condition) < loop.parent.clock for guard in contrary)
        is_separated = any(loop in wait.loops() for wait in (*always_after, *always_before))
        if not never_both and not is_separated and not _apart_across_passes(write, later, loop):
            return True
    return False


def _runs_with(wait: Point, access: Point) -> bool:
    """Whether every path through the access passes the wait."""
    return any(point.block is wait.block for point in access.ancestors()) and set(wait.guards) <= set(access.guards)


def _comparable(a: Tile, b: Tile) -> bool:
    return a.base == b.base and a.indexed == b.indexed and a.strides == b.strides


def _apart(a: Tile, b: Tile) -> bool:
    """Whether two tiles of one pass lie side by side along an axis."""
    if not _comparable(a, b) or a.indexed:
        return False
    distance = b.offset - a.offset
    if not a.strides:
        return bool(distance.constant)
    for lane, stride in a.strides.items():
        steps = distance.divmod(stride)[0]
        for first, gap in ((a, steps), (b, -steps)):
            if any(_covers(gap, reach) for reach in (lane.size, *first.mask.limits(lane.axis, upper=True))):
                return True
    return False


def _apart_across_passes(write: Tile, later: Tile, loop: Block) -> bool:
    assert loop.parent is not None
    since, counter = loop.parent.clock, loop.iteration
    if counter is None or not _comparable(write, later) or write.indexed or write.base.born >= since:
        return False
    write, later = _counting_taken_passes(write, later, counter, since)
    slope, rest = write.offset.divmod(counter.poly)
    inner_counters = {inner.iteration for tile in (write, later) for inner in tile.access.point.loops()}
    if (
        not slope
        or born(slope) >= since
        or any(atom not in inner_counters for atom in atoms(rest.having(born_since(since))))
    ):
        return False
    step = slope * (counter.definition.operands[2] if counter.definition.kind is Kind.ITERATION else ONE)
    step = -step if all(coefficient < 0 for coefficient in step.terms.values()) else step
    distance = later.offset - write.offset
    if later.offset.divmod(counter.poly)[0] != slope:
        return False
    if not distance and _steps_clear(write, step, rest.having(born_since(since))):
        return True
    # A stride of its own picks another row or plane of the tensor, and those of an output do not overlap.
    stride = slope if slope.constant is None else step
    others = distance + rest.having(born_since(since))
    is_own = stride.constant is None and on_host(stride) and not others.divmod(stride)[0]
    is_of_tile = any(stride in (own, -own) for own in write.strides.values())
    return later.access.writes and is_own and not is_of_tile and not _shares_axis(write, step)


def _counting_taken_passes(write: Tile, later: Tile, counter: Defined, since: int) -> tuple[Tile, Tile]:
    """Under `if i % n == 0`, `i // n` differs from pass to pass just as `i` does, so it can stand for the counter."""
    if counter.definition.kind is not Kind.ITERATION or counter.definition.operands[2] != ONE:
        return write, later
    for quotient in atoms(write.offset):
        if is_op(quotient, Ops.DIV) and quotient.operands[0] == counter.poly and born(quotient.operands[1]) < since:
            is_multiple = Guard(Op(Ops.EQ, (Op(Ops.MOD, quotient.operands).poly, ZERO)).poly, True)
            if all(is_multiple in tile.variant.guards and counter not in atoms(tile.offset) for tile in (write, later)):
                counted = {Symbol(quotient): counter.poly}.get
                write, later = (replace(tile, offset=tile.offset.substitute(counted)) for tile in (write, later))
                break
    return write, later


def _steps_clear(tile: Tile, step: Poly, inner_motion: Poly) -> bool:
    """Whether one step moves the tile past itself, along an axis that inner loops leave alone."""
    if not tile.strides:
        return bool(step.constant) and not inner_motion
    for lane, stride in tile.strides.items():
        steps = step.exact_quotient(stride)
        others = [other for other in tile.strides.values() if other != stride and other.degree > stride.degree]
        along = inner_motion
        for other in others:
            along = along.divmod(other)[1]
        if steps is not None and not along.divmod(stride)[0]:
            reaches = (lane.size, *tile.mask.limits(lane.axis, upper=True))
            if any(_covers(steps, reach) or (reach != ONE and steps.exact_quotient(reach)) for reach in reaches):
                return True
    return False


def _shares_axis(tile: Tile, step: Poly) -> bool:
    """Whether the mask counts the step too, which makes it a move along one of the tile's own axes."""
    counters = [atom for bound in tile.mask.bounds for atom in atoms(bound.limit) if isinstance(atom, Defined)]
    steps = [atom.definition.operands[2] for atom in counters if atom.definition.kind is Kind.ITERATION]
    return any(step == size * stride for size in steps for stride in tile.strides.values() if lone(size, Atom))


def _covers(gap: Poly, reach: Poly) -> bool:
    """Sizes are taken to be positive here: a tile of negative size has no lanes."""
    return bool(gap) and Prover((), sizes=[reach]).nonnegative(gap - reach)
