"""Choosing the form of one access: the plainest that is legal."""

import functools
from collections.abc import Callable

from tileport.algebra.poly import ONE, ZERO, Poly
from tileport.analysis.atoms import (
    Lane,
    Op,
    Param,
    Width,
    atoms,
    axes,
    is_const,
    is_op,
    known_on_host,
    on_host,
    only_on_device,
)
from tileport.analysis.integers import depends_on_memory, integer_sources
from tileport.analysis.operators import apply
from tileport.analysis.tiles import Tile, prover_for
from tileport.analysis.trace import Trace
from tileport.analysis.values import BlockPtr
from tileport.legality.coordinates import MAX_RANK, lay_out, loaded_atoms, split_off_dimensions, trust_loaded_indices
from tileport.legality.obligations import Obligations
from tileport.legality.plan import AccessPlan, Dimension, Form, Need, Options, Tail
from tileport.legality.reshaping import find_contiguous, flattened, is_flat_bound, with_matching_sizes, with_safe_box
from tileport.legality.walls import ATOMIC_DTYPES, check_separable
from tileport.report.diagnostics import Refusal
from tileport.report.rules import unsupported, walls

INTEGER_DTYPES = ("int32", "int64")  # the others wrap around when the terms of a comparison change sides
MIN_GATHERED_ROWS = 8
_SHORT_BLOCK = 4  # a literal block this short misses 16 bytes for common types, so it is widened

_Attempt = Callable[[Tile, Obligations], AccessPlan | None]


def choose_form(trace: Trace, tile: Tile, options: Options, free: frozenset[Poly] = frozenset()) -> AccessPlan:
    """The form requires neither a value nor an alignment of the strides in `free`."""
    check_separable(tile.indexed)
    flat = flattened(tile)
    awkward = any(map(is_flat_bound, tile.mask.residual)) or _is_short(tile.shape[-1] if tile.shape else ZERO)
    tile = flat if flat is not None and awkward else tile
    attempts: list[_Attempt] = [_scalar, _tile, _window, _column, _rows, _elements]
    first_refusal = None
    for attempt in attempts:
        obligations = Obligations(trace, tile, options)
        try:
            plan = attempt(with_matching_sizes(tile, obligations), obligations)
        except Refusal as refusal:
            if refusal.rule.kind == "wall":
                raise
            first_refusal = first_refusal or refusal
            continue
        if any(r.value in free and r.need in (Need.EQUALS, Need.ALIGNED) for r in obligations.requirements):
            continue
        if plan is not None:
            _require_types_and_ranges(plan, obligations)
            plan.requirements, plan.assumptions = obligations.requirements, obligations.assumptions
            return plan
    raise first_refusal or Refusal(unsupported.LAYOUT, "no descriptor form fits this tile")


def _scalar(tile: Tile, obligations: Obligations) -> AccessPlan | None:
    if tile.shape or isinstance(tile.variant.pointer, BlockPtr):
        return None
    return AccessPlan(tile, Form.SCALAR, tile.address, keeps_mask=tile.variant.mask is not None)


def _tile(tile: Tile, obligations: Obligations) -> AccessPlan | None:
    tile, inner = find_contiguous(tile, obligations)
    if tile.indexed or inner is None or tile.strides[inner] != ONE or _is_short(inner.size):
        return None
    _require_block(inner.size, 16, obligations)
    plan = _box(tile, Form.TILE, inner, obligations)
    if plan is None or not _align_last_axis(plan, obligations):
        return None
    split_off_dimensions(plan, MAX_RANK - len(plan.dimensions), obligations)
    _skip_loads_outside(plan, obligations)
    return plan if _keep_stores_in_range(plan, plan.dimensions, obligations) else None


def _window(tile: Tile, obligations: Obligations) -> AccessPlan | None:
    tile, inner = find_contiguous(tile, obligations)
    plan = None if tile.indexed or inner is None or tile.pads_with_nan else _box(tile, Form.WINDOW, inner, obligations)
    if plan is not None:
        _skip_loads_outside(plan, obligations)
    return plan if plan is not None and _keep_stores_in_range(plan, plan.dimensions[:-1], obligations) else None


def _column(tile: Tile, obligations: Obligations) -> AccessPlan | None:
    if tile.indexed or tile.pads_with_nan or len(tile.strides) >= MAX_RANK:
        return None
    if find_contiguous(tile, obligations)[1] is not None:
        return None
    plan = _box(tile, Form.COLUMN, None, obligations)
    if plan is not None and not plan.access.writes and plan.dimensions:
        split_off_dimensions(plan, MAX_RANK - 1 - len(plan.dimensions), obligations)
    if plan is not None and not plan.dimensions:
        plan.form = Form.SCALAR  # every lane has the same address
    elif plan is not None:
        _skip_loads_outside(plan, obligations)
    return plan if plan is not None and _keep_stores_in_range(plan, plan.dimensions, obligations) else None


def _box(tile: Tile, form: Form, inner: Lane | None, obligations: Obligations) -> AccessPlan | None:
    if len(tile.strides) > MAX_RANK:
        raise Refusal(unsupported.LAYOUT, f"the tile has more than {MAX_RANK} axes")
    outer = [lane for lane in tile.strides if lane != inner]
    if not all(_is_legal_stride(tile.strides[lane], inner, obligations) for lane in outer):
        return None
    tile = with_safe_box(tile, obligations)
    plan = AccessPlan(tile, form, gates=list(tile.mask.gates), keeps_mask=bool(tile.mask.residual))
    moving = {lane.axis for lane in tile.strides}
    for axis in (axis for axis in range(len(tile.shape)) if axis not in moving):
        if tile.access.writes and tile.size(axis) != ONE:
            raise Refusal(unsupported.LAYOUT, "several lanes write to one address")
        # The lanes of this axis share their address, which is read if any of them is live.
        uppers, lowers = tile.mask.limits(axis, upper=True), tile.mask.limits(axis, upper=False)
        plan.gates += [apply("<", ZERO, limit) for limit in (*uppers, *(low + tile.size(axis) for low in lowers))]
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
    if (
        plan.form is Form.TILE
        and not obligations.options.assume_aligned
        and obligations.needs_run_time_size(last.origin)
    ):
        return False
    if not obligations.align(last.origin) or not obligations.align_address(plan.base):
        return False
    if plan.access.writes and last.clips and last.extent is not None and not obligations.is_aligned(last.extent):
        if obligations.options.assume_aligned and on_host(last.extent):
            obligations.require_of_elements(Need.ALIGNED, last.extent)
        else:
            plan.tail = Tail.BLEND if on_host(last.extent) else Tail.MASKED
    return True


def _skip_loads_outside(plan: AccessPlan, obligations: Obligations) -> None:
    """A load wholly out of range reads at the base. A shift may have put that before the tensor."""
    offset, tile = plan.base - plan.tile.base.poly, plan.tile
    # Arguments are taken for sizes, but beside a lower bound one that is added on its own may be a negative shift.
    is_shifted = any(not bound.is_upper for bound in tile.mask.bounds) and any(
        on_host(term) and not is_const(term) for term in offset.summands()
    )
    only_writes = plan.access.writes and plan.tail is not Tail.BLEND  # blending loads the old bytes
    if only_writes or (not is_shifted and prover_for(tile.variant).nonnegative(offset, loaded_atoms(offset))):
        return
    for dimension in plan.dimensions[:-1] if plan.form is Form.WINDOW else plan.dimensions:
        if dimension.clips and dimension.extent is not None:
            plan.gates.append(apply("<", dimension.origin, dimension.extent))
        if dimension.axis is not None and tile.mask.limits(dimension.axis, upper=False):
            plan.gates.append(apply("<", ZERO, dimension.origin + dimension.block))


def _keep_stores_in_range(plan: AccessPlan, dimensions: list[Dimension], obligations: Obligations) -> bool:
    """The card faults on a store at a negative coordinate. A whole block before the start can be skipped."""
    for dimension in dimensions if plan.access.writes else []:
        is_bounded_below = dimension.axis is not None and plan.tile.mask.limits(dimension.axis, upper=False)
        if is_bounded_below and not obligations.prover.nonnegative(dimension.origin):
            blocks = dimension.origin.exact_quotient(dimension.block)
            if blocks is None:
                return False
            plan.gates.append(apply("<=", ZERO, blocks))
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
        stride = Op("elements_in_16_bytes", (tile.base.poly,)).poly
        if not obligations.align(row_part):
            return None
        rows, offset = Op("//", (row_part, stride), Width.WIDE).poly, tile.offset
    else:
        if not obligations.align(stride) or not obligations.prover.nonnegative(stride):
            return None
        whole_rows, offset = tile.offset.divmod(stride)
        rows = whole_rows + row_part.divmod(stride)[0]
    may_be_negative = not obligations.prover.nonnegative(rows) and not trust_loaded_indices(rows, obligations)
    plan = AccessPlan(tile, Form.ROWS, dimensions=[Dimension(ONE, stride)], gates=list(tile.mask.gates), rows=rows)
    plan.live_rows = list(tile.mask.residual)
    for bound in (bound for bound in tile.mask.bounds if bound.lane.axis != inner.axis):
        sides = (bound.lane.poly, bound.limit) if bound.is_upper else (-bound.limit - 1, bound.lane.poly)
        plan.live_rows.append(bound.condition or apply("<", *sides))
    lay_out(plan, [inner], offset, obligations)
    # A dead row is read out of range, which reads at the base. A shift may have put that before the tensor.
    shift = plan.base - tile.base.poly
    has_dead_rows = bool(plan.live_rows) and not tile.access.writes
    if has_dead_rows and not prover_for(tile.variant).nonnegative(shift, loaded_atoms(shift)):
        return None
    # A negative row is clipped. It was out of bounds in the original only if nothing else made up for it.
    is_whole_index = plan.base == tile.base.poly and isinstance(tile.base, Param) and on_host(stride)
    if may_be_negative and not (is_whole_index and stride.constant is None):
        return None
    if not _align_last_axis(plan, obligations) or not _keep_stores_in_range(plan, plan.dimensions, obligations):
        return None
    if uses_native_rows(plan, obligations.options):
        _require_block(inner.size, 32, obligations)
        _skip_gathers_of_no_rows(plan)
        count = row_count(plan)
        if count.constant is None and on_host(count):
            obligations.require(Need.AT_LEAST, count, Poly.of(MIN_GATHERED_ROWS))
    return plan


def _skip_gathers_of_no_rows(plan: AccessPlan) -> None:
    """Such a gather reads at the base, and a padding index from memory may have put that anywhere."""
    offset = plan.base - plan.tile.base.poly
    if not plan.live_rows or (plan.access.writes and plan.tail is not Tail.BLEND):
        return
    if depends_on_memory(offset) or not prover_for(plan.tile.variant).nonnegative(offset):
        live = functools.reduce(lambda a, b: Op("&", (a, b)).poly, plan.live_rows)
        axis = min(axes(plan.rows))
        plan.gates.append(apply("<", ZERO, Op("end_of_live", (live, Lane(axis, plan.tile.size(axis)).poly)).poly))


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
    if isinstance(tile.variant.pointer, BlockPtr):
        return None
    obligations.require_of_elements(Need.FEW_STEPS, Poly.of(2))
    return AccessPlan(tile, Form.ELEMENTS, keeps_mask=tile.variant.mask is not None)


def _is_short(block: Poly) -> bool:
    return 0 < (block.constant or 0) <= _SHORT_BLOCK


def _require_block(block: Poly, size: int, obligations: Obligations) -> None:
    obligations.block = block
    if on_host(block) and (block.constant or 0) < size:  # otherwise the compiler checks it
        obligations.require_of_elements(Need.BLOCK_BYTES, block, Poly.of(size))


def _require_types_and_ranges(plan: AccessPlan, obligations: Obligations) -> None:
    tile = plan.tile
    if tile.access.operation in ATOMIC_DTYPES:
        obligations.require_of_elements(Need.DTYPE, dtypes=ATOMIC_DTYPES[tile.access.operation])
    if plan.form in (Form.SCALAR, Form.ELEMENTS):
        return  # these keep the original's own address and mask
    # Rounding made no difference, and `x < n` was the same as `x <= n - 1`: both hold only for integers.
    cast = set(obligations.trace.taken_as_integers)
    compared = [integer_sources(bound.limit) or set() for bound in tile.mask.bounds if bound.condition is not None]
    in_address = integer_sources(tile.address - tile.base.poly) or set()
    for source in sorted(set().union(*compared) | (cast & in_address)):
        if source in obligations.trace.tensors:
            obligations.require_dtype(source, INTEGER_DTYPES)
        elif source.poly not in tile.shape:
            obligations.require(Need.INTEGER, source.poly)
    for dimension in plan.dimensions[:-1] if plan.form is Form.WINDOW else plan.dimensions:
        _require_int32(plan, dimension, obligations)


def _require_int32(plan: AccessPlan, dimension: Dimension, obligations: Obligations) -> None:
    extent, is_rows = dimension.extent, plan.form is Form.ROWS and dimension.axis is None
    index = plan.rows if is_rows else dimension.origin
    if extent is not None and on_host(extent):
        if extent.constant is None and not is_const(extent):
            obligations.require(Need.INT32, extent)
        return
    if extent is not None and not is_const(passed_in := extent - extent.having(only_on_device)):
        obligations.require(Need.INT32, passed_in)
    is_wide = any(atom.width is not Width.NARROW for atom in atoms(index + (extent or ZERO) * 2))
    fits = index.constant is not None or is_op(index.symbol, "program_id")
    if is_wide or (plan.tile.width is not Width.NARROW and not fits) or (dimension.axis is None and index.degree > 1):
        obligations.require_of_elements(Need.FEW_STEPS, dimension.stride if on_host(dimension.stride) else ONE)
