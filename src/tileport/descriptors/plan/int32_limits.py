"""Descriptors hold coordinates and extents in int32. Each is shown to fit, required to, or left to be saturated."""

from dataclasses import replace

from tileport.analysis.operators import apply
from tileport.analysis.ranges import ranges_of
from tileport.descriptors.plan.model import AccessPlan, Dimension, Form, KernelPlan
from tileport.descriptors.plan.obligations import Obligations
from tileport.ir.atoms import atoms, deep_atoms, is_op, on_host, type_of
from tileport.ir.intervals import INT32_RANGE
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, Poly
from tileport.ir.requirements import Need, Requirement
from tileport.ir.terms import Evidence, Reason
from tileport.ir.trace import Reach
from tileport.ir.values import BlockPtr

_INT32_END = 2**31
_ROUNDED_END = _INT32_END - 16  # of an extent that is rounded up to 16 bytes
FAR = _INT32_END - 2**20  # where `_coordinate` saturates
_MAX_SHIFT = 2**20  # of a base, before its tensor
MAX_STEPS = FAR - _MAX_SHIFT


def fitted_to_int32(kernel: KernelPlan, access: AccessPlan) -> AccessPlan:
    fitter = _Fitter(kernel, access)
    # A window moves its last axis into the base, at any width.
    kept = access.dimensions[-1:] if access.form is Form.WINDOW else []
    dimensions = [fitter.fitted(dimension) for dimension in access.dimensions[: len(access.dimensions) - len(kept)]]
    return replace(access, dimensions=dimensions + kept, requirements=[*access.requirements, *fitter.requirements])


class _Fitter:
    def __init__(self, kernel: KernelPlan, plan: AccessPlan) -> None:
        self._plan, self._ranges = plan, ranges_of(kernel.trace)
        self._obligations = Obligations(kernel.trace, plan.tile, kernel.options)
        self._here = Reach(plan.tile.variant.guards, plan.access.point)
        self.requirements: list[Requirement] = []

    def fitted(self, dimension: Dimension) -> Dimension:
        plan, extent = self._plan, dimension.extent
        index = plan.rows if plan.form is Form.ROWS and dimension.axis is None else dimension.origin
        may_be_zero = on_host(dimension.stride) and self._ranges.of(dimension.stride).low < 1
        if may_be_zero and _holds(index, Ops.STEPS_BEFORE):
            # Along a stride of 0 every index is valid, so the storage bounds none.
            self._require(Requirement(Need.AT_LEAST, value=dimension.stride, bound=ONE))
        origin_fits = self._clipped(index, dimension) if dimension.clips else self._unclipped(index, dimension)
        if extent is None or not (dimension.clips or self._ranges.is_sized(extent) or not on_host(extent)):
            return replace(dimension, origin_fits=origin_fits, extent=None)
        is_rounded = plan.blends and dimension is plan.dimensions[-1]
        # A block pointer adds its lanes in int64, so a block that starts anywhere may end past int32.
        may_straddle = plan.tile.is_block_pointer and index.exact_quotient(dimension.block) is None
        end = FAR if origin_fits is None or may_straddle else _ROUNDED_END if is_rounded else _INT32_END
        fitted = replace(dimension, origin_fits=origin_fits, extent_fits=self._extent(extent, dimension, end))
        return self._ending_by_far(fitted, extent) if origin_fits is None and dimension.clips else fitted

    def _ending_by_far(self, dimension: Dimension, extent: Poly) -> Dimension:
        """A block past the extent must still be past it once its coordinate is saturated."""
        if self._ranges.of(extent).high <= FAR:
            return dimension
        if dimension.extent_fits is not None and on_host(extent) and self._ranges.is_sized(extent):
            self._require(_below(extent, MAX_STEPS))
            return dimension
        return replace(dimension, extent=apply(Ops.MIN, extent, Poly.of(FAR)), extent_fits=Evidence(Reason.RANGE))

    def _clipped(self, index: Poly, dimension: Dimension) -> Evidence | None:
        """The block may lie anywhere, far past the extent too."""
        prover, extent = self._obligations.prover, dimension.extent
        if (evidence := self._narrow(index)) is not None:
            return evidence
        is_inside = extent is not None and prover.is_sure(index) and prover.is_sure(extent - 1 - index)
        return Evidence(Reason.IN_BOUNDS) if is_inside else None

    def _unclipped(self, index: Poly, dimension: Dimension) -> Evidence | None:
        """Every lane that is not below zero is in the tensor, and must be below the extent too."""
        last = self._ranges.of(index + dimension.block - 1)
        if last.is_within(INT32_RANGE) and last.high < INT32_RANGE.high:
            return Evidence(Reason.RANGE)
        narrow = self._narrow(index)
        if narrow is not None and (dimension.stride != ONE or len(self._plan.dimensions) > 1):
            return narrow
        highest = self._obligations.prover.extreme(index, highest=True)
        is_known = highest is not None and on_host(highest) and not self._obligations.prover.assumed
        needed = self._span(
            dimension, _below(highest + dimension.block, FAR) if highest is not None and is_known else None
        )
        has_floor = dimension.axis is not None and self._plan.tile.mask.limits(dimension.axis, upper=False)
        return narrow if narrow or has_floor else Evidence(Reason.REQUIRED if needed else Reason.IN_BOUNDS, needed)

    def _narrow(self, index: Poly) -> Evidence | None:
        """Where the original has it in int32."""
        pointer = self._plan.tile.variant.pointer
        if self._ranges.of(index).is_within(INT32_RANGE):
            return Evidence(Reason.RANGE)
        if isinstance(pointer, BlockPtr) and index in pointer.offsets:
            return Evidence(Reason.AS_WRITTEN)
        computed_in = self._ranges.computed_in(index, self._here)
        computed_in = computed_in or (type_of(index) if index.symbol else None)
        if computed_in is None or not computed_in.is_narrow or any(is_op(x, Ops.STEPS_BEFORE) for x in atoms(index)):
            return None
        if index.symbol is not None and getattr(index.symbol, "computed_in", computed_in) is None:
            return None  # an operation of tileport's own, which may be wide
        given = self._ranges.run_time_arguments(index)
        if not all(argument in atoms(index) or self._ranges.is_sized(argument.poly) for argument in given):
            return None  # a limit inside it may make it int64
        return Evidence(Reason.AUTHOR, self._require(*(_below(argument.poly, _INT32_END) for argument in given)))

    def _extent(self, extent: Poly, dimension: Dimension, end: int) -> Evidence | None:
        """One that is saturated, or past `end`, is cut short. No tensor feels that whose coordinates stay below it."""
        evidence, ranges = self._fits(extent), self._ranges
        is_cut = ranges.of(extent).high >= end and (evidence is None or end < _INT32_END)
        if is_cut and ranges.of(dimension.origin + dimension.block).high >= FAR:
            self._span(dimension, _below(extent, end) if on_host(extent) and extent.constant is None else None)
        return evidence

    def _fits(self, extent: Poly) -> Evidence | None:
        """Only its upper end matters: the access does not run if it is empty."""
        ranges = self._ranges
        if ranges.of(extent).high < _INT32_END:
            return Evidence(Reason.RANGE)
        if on_host(extent) and ranges.is_sized(extent) and extent.constant is None:
            return Evidence(Reason.REQUIRED, self._require(_below(extent, _INT32_END)))
        arguments, computed_in = ranges.arguments_of(extent), ranges.computed_in(extent, self._here)
        if arguments is None or not all(ranges.is_sized(argument.poly) for argument in arguments):
            return None
        reason = Reason.AUTHOR if computed_in is not None and computed_in.is_narrow else Reason.RANGE
        if reason is Reason.RANGE and ranges.of(extent, narrow=bool(arguments)).high >= _INT32_END:
            return None
        return Evidence(reason, self._require(*(_below(argument.poly, _INT32_END) for argument in arguments)))

    def _span(self, dimension: Dimension, unless: Requirement | None) -> tuple[Requirement, ...]:
        plan = self._plan
        is_shifted = _holds(dimension.origin + plan.rows, Ops.STEPS_BEFORE, Ops.LOWEST)
        need = Need.STORAGE_FITS_INT32 if is_shifted else Need.SPAN_FITS_INT32
        stride = dimension.stride if on_host(dimension.stride) else ONE
        needed = self._obligations.of_elements(Requirement(need, value=stride, unless=unless))
        self.requirements += needed
        # Coordinates count from the base, which a shift that is passed in may put far before the tensor.
        shift = Poly.total(filter(on_host, (plan.base - plan.tile.base.poly).summands()))
        if self._ranges.of(shift).low < -_MAX_SHIFT and not plan.spans_tensor:
            self._require(Requirement(Need.AT_LEAST, value=shift, bound=Poly.of(-_MAX_SHIFT), unless=unless))
        return tuple(needed)

    def _require(self, *requirements: Requirement) -> tuple[Requirement, ...]:
        needed = tuple(requirement.under(self._plan.tile.variant.guards) for requirement in requirements)
        self.requirements += needed
        return needed


def _holds(index: Poly, *operations: Ops) -> bool:
    return any(is_op(atom, *operations) for atom in deep_atoms(index))


def _below(value: Poly, end: int) -> Requirement:
    return Requirement(Need.BELOW, value=value, bound=Poly.of(end))
