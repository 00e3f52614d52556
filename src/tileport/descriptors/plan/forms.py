"""Choosing the form of one access: the plainest that is legal."""

import contextlib
from collections.abc import Callable, Iterator

from tileport.analysis.integers import depends_on_memory, integer_requirements, integer_sources
from tileport.analysis.operators import apply
from tileport.analysis.signs import Prover
from tileport.analysis.tiles import Tile
from tileport.backends.tma import MAX_RANK, MIN_GATHERED_ROWS
from tileport.descriptors.plan.coordinates import (
    lay_out,
    loaded_atoms,
    split_off_dimensions,
)
from tileport.descriptors.plan.model import AccessPlan, Dimension, Form, Options, Tail
from tileport.descriptors.plan.obligations import Obligations
from tileport.descriptors.plan.pipelining import check_loop_nest
from tileport.descriptors.plan.reshaping import (
    find_contiguous,
    flattened,
    is_flat_bound,
    with_matching_sizes,
    with_safe_box,
    without_lower_bound,
)
from tileport.descriptors.plan.runs import lies_in_runs
from tileport.descriptors.plan.stray_reads import allow_dead_rows, skip_loads_outside
from tileport.descriptors.plan.strides import strides_of
from tileport.descriptors.plan.value_types import require_types
from tileport.descriptors.plan.walls import check_separable
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported, walls
from tileport.ir.atoms import (
    Guard,
    Kind,
    Lane,
    Op,
    Param,
    axes,
    deep_atoms,
    is_const,
    is_defined,
    known_on_host,
    lone,
    on_host,
    only_on_device,
)
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.requirements import Need
from tileport.ir.trace import Trace

_SHORT_BLOCK = 4  # a literal block this short misses 16 bytes for common types, so it is widened

_Attempt = Callable[[Tile, Obligations], AccessPlan | None]


def choose_form(trace: Trace, tile: Tile, options: Options, free: frozenset[Poly]) -> AccessPlan:
    """The form requires neither a value nor an alignment of the strides in `free`."""
    check_separable(tile.indexed)
    first_refusal = None
    for attempt in (_scalar, _tile, _window, _column, _rows, _elements):
        try:
            if (plan := _attempted(attempt, Obligations(trace, tile, options), tile, free)) is not None:
                return plan
        except Refusal as refusal:
            if refusal.rule.kind == "wall":
                raise
            first_refusal = first_refusal or refusal
    raise first_refusal or Refusal(unsupported.LAYOUT, "no descriptor form fits this tile")


def tolerant_forms(trace: Trace, tile: Tile, options: Options, free: frozenset[Poly]) -> Iterator[AccessPlan]:
    """Those that ask less of a launch than the plainest may, from the fastest to the slowest."""
    for attempt in (_window, _staggered, _elements):
        with contextlib.suppress(Refusal):
            if (plan := _attempted(attempt, Obligations(trace, tile, options), tile, free)) is not None:
                check_loop_nest(plan)
                yield plan


def _attempted(attempt: _Attempt, obligations: Obligations, tile: Tile, free: frozenset[Poly]) -> AccessPlan | None:
    if any(map(is_flat_bound, tile.mask.residual)) or _is_short(tile.shape[-1] if tile.shape else ZERO):
        tile = flattened(tile, obligations) or tile
    plan = attempt(with_matching_sizes(tile, obligations), obligations)
    if plan is None or any(r.value in free and r.need in (Need.EQUALS, Need.ALIGNED) for r in obligations.requirements):
        return None
    require_types(plan, obligations)
    plan.requirements, plan.assumptions = obligations.requirements, obligations.assumptions
    return plan


def _scalar(tile: Tile, obligations: Obligations) -> AccessPlan | None:
    if tile.shape or tile.is_block_pointer:
        return None
    return AccessPlan(tile, Form.SCALAR, tile.address, keeps_mask=tile.variant.mask is not None)


def _tile(tile: Tile, obligations: Obligations) -> AccessPlan | None:
    tile, inner = find_contiguous(tile, obligations)
    if tile.indexed or inner is None or tile.strides[inner] != ONE or _is_short(inner.size):
        return None
    _require_block(inner.size, 16, obligations)
    whole = without_lower_bound(tile, inner, obligations)
    plan = _box(whole or tile, Form.TILE, inner, obligations)
    if plan is None or not _align_last_axis(plan, obligations):
        return None
    plan.keeps_mask |= whole is not None
    split_off_dimensions(plan, MAX_RANK - len(plan.dimensions), obligations)
    skip_loads_outside(plan, obligations)
    return plan if _keep_stores_in_range(plan, plan.dimensions, obligations) else None


def _window(tile: Tile, obligations: Obligations) -> AccessPlan | None:
    tile, inner = find_contiguous(tile, obligations)
    plan = None if tile.indexed or inner is None or tile.pads_with_nan else _box(tile, Form.WINDOW, inner, obligations)
    if plan is not None:
        skip_loads_outside(plan, obligations)
    return plan if plan is not None and _keep_stores_in_range(plan, plan.dimensions[:-1], obligations) else None


def _staggered(tile: Tile, obligations: Obligations) -> AccessPlan | None:
    """A matrix or a column, whatever the stride between its rows."""
    tile, inner = find_contiguous(tile, obligations)
    strides = [stride for lane, stride in tile.strides.items() if lane != inner]
    if tile.indexed or tile.pads_with_nan or len(strides) != 1 or not obligations.prover.nonnegative(strides[0]):
        return None
    plan = _laid_out(tile, Form.WINDOW, inner, obligations)
    plan.is_staggered = True
    if inner is None:
        plan.dimensions.append(Dimension(ONE, ONE, extent=ONE))
    skip_loads_outside(plan, obligations)
    return plan if _keep_stores_in_range(plan, plan.dimensions[:-1], obligations) else None


def _column(tile: Tile, obligations: Obligations) -> AccessPlan | None:
    if tile.indexed or tile.pads_with_nan or len(tile.strides) >= MAX_RANK:
        return None
    if find_contiguous(tile, obligations)[1] is not None:
        return None
    strides = strides_of(obligations.trace, obligations.options)
    if not strides.is_stated(tile) and not all(map(strides.may_be_aligned, tile.strides.values())):
        return None
    plan = _box(tile, Form.COLUMN, None, obligations)
    if plan is not None and not plan.access.writes and plan.dimensions:
        split_off_dimensions(plan, MAX_RANK - 1 - len(plan.dimensions), obligations)
    if plan is not None and not plan.dimensions:
        plan.form = Form.SCALAR  # every lane has the same address
    elif plan is not None:
        skip_loads_outside(plan, obligations)
    return plan if plan is not None and _keep_stores_in_range(plan, plan.dimensions, obligations) else None


def _box(tile: Tile, form: Form, inner: Lane | None, obligations: Obligations) -> AccessPlan | None:
    if len(tile.strides) > MAX_RANK:
        raise Refusal(unsupported.LAYOUT, f"the tile has more than {MAX_RANK} axes")
    if not all(_is_legal_stride(stride, inner, obligations) for lane, stride in tile.strides.items() if lane != inner):
        return None
    return _laid_out(tile, form, inner, obligations)


def _laid_out(tile: Tile, form: Form, inner: Lane | None, obligations: Obligations) -> AccessPlan:
    outer = [lane for lane in tile.strides if lane != inner]
    tile = with_safe_box(tile, obligations)
    plan = AccessPlan(tile, form, gates=list(tile.mask.gates), keeps_mask=bool(tile.mask.residual))
    moving = {lane.axis for lane in tile.strides}
    for axis in (axis for axis in range(len(tile.shape)) if axis not in moving):
        if tile.access.writes and tile.size(axis) != ONE:
            raise Refusal(unsupported.LAYOUT, "several lanes write to one address")
        # The lanes of this axis share their address, which is read if any of them is live.
        uppers, lowers = tile.mask.limits(axis, upper=True), tile.mask.limits(axis, upper=False)
        plan.gates += [apply(Ops.LT, ZERO, limit) for limit in (*uppers, *(low + tile.size(axis) for low in lowers))]
        plan.gates += [apply(Ops.LT, -low, limit) for low in lowers for limit in uppers if tile.size(axis) != ONE]
        plan.keeps_mask |= bool(uppers or lowers) and tile.size(axis) != ONE
    if plan.keeps_mask and tile.variant.mask is None:
        raise Refusal(unsupported.LAYOUT, "a block pointer checks an axis whose stride is 0")
    lay_out(plan, [*outer, *[inner] * (inner is not None)], tile.offset, obligations)  # type: ignore[list-item]
    return plan


def _is_legal_stride(stride: Poly, inner: Lane | None, obligations: Obligations) -> bool:
    if not obligations.prover.nonnegative(stride) and not depends_on_memory(stride):
        return False
    if stride.constant is not None and stride.constant % 4 == 0 and not obligations.is_aligned(stride):
        obligations.require_of_elements(Need.ALIGNED, stride)
    elif not obligations.align(stride):
        if depends_on_memory(stride) and inner is not None:
            raise Refusal(walls.LOADED_ALIGNMENT, "the stride between rows comes from memory")
        if stride.constant is not None and stride.constant > 1 and inner is not None:
            raise Refusal(walls.NARROW_ROWS, f"rows are {stride.constant} elements apart")
        return False
    return obligations.options.assume_aligned or obligations.prover.nonnegative(stride)


def _align_last_axis(plan: AccessPlan, obligations: Obligations) -> bool:
    last = plan.dimensions[-1]
    # Callers align their strides, but hardly a shift or a share of the work that they pass in.
    may_ask_more = obligations.options.assume_aligned or obligations.options.switched
    if plan.form is Form.TILE and not may_ask_more and obligations.needs_run_time_size(last.origin):
        return False
    if not obligations.align(last.origin) or not obligations.align_address(plan.base):
        return False
    if plan.access.writes and last.clips and last.extent is not None and not obligations.is_aligned(last.extent):
        if may_ask_more and on_host(last.extent):
            obligations.require_of_elements(Need.ALIGNED, last.extent)
        else:
            plan.tail = Tail.BLEND if on_host(last.extent) else Tail.MASKED
    return True


def _keep_stores_in_range(plan: AccessPlan, dimensions: list[Dimension], obligations: Obligations) -> bool:
    """The card faults on a store at a negative coordinate. A whole block before the start can be skipped."""
    for dimension in dimensions if plan.access.writes else []:
        is_bounded_below = dimension.axis is not None and plan.tile.mask.limits(dimension.axis, upper=False)
        if is_bounded_below and not obligations.prover.nonnegative(dimension.origin):
            blocks, rest = dimension.origin.divmod(dimension.block)
            if rest and not _require_whole_blocks(rest, dimension.block, obligations):
                return False
            plan.gates.append(apply(Ops.LE, ZERO, dimension.origin if rest else blocks))
    return True


def _require_whole_blocks(start: Poly, block: Poly, obligations: Obligations) -> bool:
    """In `chunk * BT + part * BC`, with a chunk from memory, the chunk's size is a multiple of its parts'."""
    sizes = start.collect(only_on_device)
    is_tiled = ONE not in sizes and all(lone(size, Param) and is_const(size) for size in (*sizes.values(), block))
    if not is_tiled or not obligations.prover.nonnegative(start, loaded_atoms(start)):
        return False
    for size in sizes.values():
        obligations.require(Need.EQUALS, apply(Ops.MOD, size, block), ZERO)
    return True


def _rows(tile: Tile, obligations: Obligations) -> AccessPlan | None:
    tile, inner = find_contiguous(tile, obligations)
    if inner is None or tile.strides[inner] != ONE or tile.pads_with_nan or _is_short(inner.size):
        return None
    row_part = tile.indexed + Poly.total(lane.poly * stride for lane, stride in tile.strides.items() if lane != inner)
    other_axes = {axis for axis, size in enumerate(reversed(tile.shape)) if size != ONE} - {inner.axis}
    if not other_axes or axes(row_part) != other_axes or any(inner.axis in axes(part) for part in tile.mask.residual):
        return None
    if any(not axes(part) <= other_axes for part in tile.mask.residual):
        return None
    _require_block(inner.size, 16, obligations)
    stride = row_part.common_factor(known_on_host)
    if stride.constant is not None and stride.constant % 8:
        # Rows of several strides: count them in steps of 16 bytes, which makes them overlap, as descriptors allow.
        stride = Op(Ops.ELEMENTS_IN_16_BYTES, (tile.base.poly,)).poly
        if not obligations.align(row_part):
            return None
        tensors = (integer_sources(row_part) or set()) & obligations.trace.tensors  # Triton cannot divide unsigned ones
        obligations.require_all(integer_requirements(obligations.trace, tensors))
        rows, offset = Op(Ops.DIV, (row_part, stride)).poly, tile.offset
    else:
        if not obligations.align(stride) or not obligations.prover.nonnegative(stride):
            return None
        whole_rows, offset = tile.offset.divmod(stride)
        rows = whole_rows + row_part.divmod(stride)[0]
    plan = AccessPlan(tile, Form.ROWS, dimensions=[Dimension(ONE, stride)], gates=list(tile.mask.gates), rows=rows)
    plan.live_rows = [*tile.mask.residual, *(b.as_condition() for b in tile.mask.bounds if b.lane.axis != inner.axis)]
    lay_out(plan, [inner], offset, obligations)
    if not _align_last_axis(plan, obligations) or not _keep_stores_in_range(plan, plan.dimensions, obligations):
        return None
    live = Prover(
        (*tile.variant.guards, *(Guard(condition, True) for condition in plan.live_rows)), tile.access.point, tile.shape
    )
    plan.rows_may_be_negative = not (live.is_sure(rows) or obligations.prover.nonnegative(rows))
    skip_loads_outside(plan, obligations)
    if uses_native_rows(plan, obligations.options):
        if not allow_dead_rows(plan, obligations):
            return None
        _require_block(inner.size, 32, obligations)
        count = row_count(plan)
        if count.constant is None and on_host(count):
            obligations.require_to_compile(Need.AT_LEAST, count, Poly.of(MIN_GATHERED_ROWS))
    return plan


def row_count(plan: AccessPlan) -> Poly:
    count = ONE
    for axis in axes(plan.rows):
        count *= plan.tile.size(axis)
    return count


def uses_native_rows(plan: AccessPlan, options: Options) -> bool:
    """Whether `desc.gather` or `desc.scatter` serves, and not a loop over the rows."""
    architecture, count = options.architecture, row_count(plan).constant
    if plan.access.operation not in ("load", "store") or (count is not None and count < MIN_GATHERED_ROWS):
        return False
    return architecture.has_scatter if plan.access.writes else architecture.has_gather


def _elements(tile: Tile, obligations: Obligations) -> AccessPlan | None:
    if tile.is_block_pointer:
        return None
    obligations.require_of_elements(
        Need.SPAN_FITS_INT32, Op(Ops.ELEMENTS_IN_16_BYTES, (tile.base.poly,)).poly if tile.base.on_host else Poly.of(2)
    )
    in_runs = lies_in_runs(tile, obligations)
    return AccessPlan(tile, Form.ELEMENTS, keeps_mask=tile.variant.mask is not None, in_runs=in_runs)


def _is_short(block: Poly) -> bool:
    """One that changes as a loop is unrolled may become so."""
    return 0 < (block.constant or 0) <= _SHORT_BLOCK or any(is_defined(x, Kind.ITERATION) for x in deep_atoms(block))


def _require_block(block: Poly, size: int, obligations: Obligations) -> None:
    obligations.block = block
    if on_host(block) and (block.constant or 0) < size:  # otherwise the compiler checks it
        obligations.require_of_elements(Need.BLOCK_BYTES, block, Poly.of(size))
