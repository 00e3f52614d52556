"""Descriptors that start where their tensor starts, so that one serves every program.

The host can build such a descriptor if the arguments give its extents. What a program added to the base becomes
coordinates. Each of those must be proved not to be negative, since a descriptor would clip it.
"""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from tileport.analysis.integers import integer_requirements, loaded_from
from tileport.analysis.operators import apply
from tileport.analysis.signs import Prover
from tileport.analysis.tiles import prover_for
from tileport.backends.tma import MAX_RANK
from tileport.descriptors.plan.coordinates import indices_by_stride
from tileport.descriptors.plan.flags import assuming, chosen, open_flags, with_chosen_base
from tileport.descriptors.plan.int32_limits import fitted_to_int32
from tileport.descriptors.plan.model import AccessPlan, Dimension, Form, KernelPlan, Tail
from tileport.descriptors.plan.negative_indices import (
    admit_negative_indices,
    is_negative_only_by_data,
    may_leave_its_row,
    steps_before,
)
from tileport.descriptors.plan.obligations import Obligations, sign_requirements
from tileport.descriptors.plan.pipelining import may_be_pipelined
from tileport.ir.atoms import (
    Guard,
    Guards,
    Kind,
    Op,
    Param,
    atoms,
    deep_atoms,
    is_const,
    is_defined,
    is_op,
    on_host,
    only_on_device,
)
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.requirements import Need
from tileport.source.files import Location

_MAX_FLAGS = 8  # tried for one access
_MAX_SPLITS = 2  # each is one more copy of its code


def place_descriptors(kernel: KernelPlan, exits: Mapping[Poly, int]) -> None:
    """`exits` has the clock of each early return, by the condition that holds after it.

    An access may become two, where a constexpr flag or a `min` decides what its extents are.
    """
    placer = _Placer(kernel, exits)
    kernel.unplaced = kernel.accesses
    kernel.accesses = [
        fitted_to_int32(kernel, variant) for access in kernel.accesses for variant in placer.place(access)
    ]


def unplace(kernel: KernelPlan, location: Location | None) -> bool:
    """Give the access at this place a descriptor of its own on the device. False if it has that already."""
    moved = {plan.access for plan in kernel.accesses if plan.spans_tensor and plan.access.location == location}
    plans = [plan for plan in kernel.accesses if plan.access not in moved]
    plans += [fitted_to_int32(kernel, _on_device(kernel, plan)) for plan in kernel.unplaced if plan.access in moved]
    kernel.accesses = sorted(plans, key=lambda plan: plan.access.clock) if moved else kernel.accesses
    return bool(moved)


def _on_device(kernel: KernelPlan, access: AccessPlan) -> AccessPlan:
    return admit_negative_indices(access, Obligations(kernel.trace, access.tile, kernel.options))


class _Placer:
    def __init__(self, kernel: KernelPlan, exits: Mapping[Poly, int]) -> None:
        self.kernel, self.exits, accesses = kernel, exits, kernel.accesses
        self.scalars = Counter((a.tile.base, a.access.writes) for a in accesses if a.form is Form.SCALAR)
        self.sizes = {atom for access in accesses for part in access.layout for atom in deep_atoms(part)}
        # A block that every launch compiles is at least 1.
        always = (access for access in accesses if not any(is_const(g.condition) for g in access.tile.variant.guards))
        self.blocks = list(dict.fromkeys(size for access in always for size in access.tile.shape))

    def place(self, access: AccessPlan, splits: int = _MAX_SPLITS) -> list[AccessPlan]:
        if self.kernel.options.host:
            if (hosted := self._on_host(access)) is not None:
                return [hosted]
            flags = dict.fromkeys(open_flags([access.base, *access.layout], access.tile.variant.guards))
            for flag in itertools.islice(flags, _MAX_FLAGS if splits else 0):
                if (hosted := self._on_host(assuming(access, flag))) is not None:
                    return [*self.place(assuming(access, flag.negated()), splits - 1), hosted]
            sides = [side and self._on_host(side) for side in _sides_of_a_minimum(self.kernel, access)]
            if sides and None not in sides:
                return list(filter(None, sides))
        is_looped = bool(access.access.point.loops())
        repeats = access.form is Form.SCALAR and (is_looped or self.scalars[access.tile.base, access.access.writes] > 1)
        shared = self._from_start(access) if repeats else None
        return [shared if shared is not None and (is_looped or not shared.before) else _on_device(self.kernel, access)]

    def _on_host(self, access: AccessPlan) -> AccessPlan | None:
        is_plain = access.access.operation in ("load", "store") and access.tail is not Tail.MASKED
        if access.form in (Form.WINDOW, Form.ELEMENTS) or (access.form is Form.ROWS and not is_plain):
            return None  # these build a descriptor for each block or row
        plan = self._from_start(access)
        if plan is None or plan.tile.base in self.kernel.options.device_tensors:
            return None
        return replace(plan, is_hosted=True)

    def _may_be_shifted_back(self, access: AccessPlan) -> bool:
        """An offset that is passed in may well be negative, unless the kernel also uses it as a size or a stride."""
        for term in filter(on_host, (access.base - access.tile.base.poly).summands()):
            unknown = [atom for atom in deep_atoms(term) if isinstance(atom, Param) and atom not in self.sizes]
            # A constexpr that multiplies a size counts something, such as heads.
            if unknown and not (all(atom.const for atom in unknown) and self.sizes.intersection(atoms(term))):
                return True
        return False

    def _from_start(self, access: AccessPlan) -> AccessPlan | None:
        access = with_chosen_base(self.kernel.trace, access)
        if not isinstance(access.tile.base, Param):
            return None
        offset, is_box = access.base - access.tile.base.poly, access.form in (Form.TILE, Form.ROWS)
        lifts = [_by_stride, _by_common_factor, _by_windows] if is_box else [_anywhere]
        lifts = [] if self._may_be_shifted_back(access) else lifts
        for lift in [*lifts, _in_storage] if access.form is Form.SCALAR and self.kernel.options.host else lifts:
            obligations = Obligations(self.kernel.trace, access.tile, self.kernel.options)
            obligations.prover = self._prover(access)
            dimensions = [_known_dimension(dimension, obligations) for dimension in access.dimensions]
            if None in dimensions:
                return None
            plan = replace(access, dimensions=list(filter(None, dimensions)), spans_tensor=True, base_valid_if=[])
            if lift(plan, offset, obligations) and not (plan.before and may_leave_its_row(plan)):
                plan.gates = [gate for gate in plan.gates if gate not in plan.base_gates]
                # What the proofs took for granted is required wherever the access is compiled, whatever else they knew.
                added = (replace(r, guards=_within(r.guards, obligations.guards)) for r in obligations.requirements)
                plan.requirements = [*access.requirements, *added]
                plan.assumptions = [*access.assumptions, *obligations.assumptions]
                return plan
        return None

    def _prover(self, access: AccessPlan) -> Prover:
        """It also knows that no gate or early return stopped the access, and that a loop over blocks has begun."""
        guards, point = access.tile.variant.guards, access.access.point
        facts = [gate for gate, clock in self.exits.items() if clock < access.access.clock] + access.tile.mask.gates
        for counter in (loop.iteration for loop in point.loops() if is_defined(loop.iteration, Kind.ITERATION)):
            start, stop, step = (chosen(operand, guards) for operand in counter.definition.operands)
            if (
                not start
                and step == ONE
                and is_op(blocks := stop.symbol, Ops.CDIV)
                and blocks.operands[1] in self.blocks
            ):
                facts.append(apply(Ops.LT, ZERO, blocks.operands[0]))
        known = tuple(Guard(chosen(fact, guards), True) for fact in facts)
        return Prover(guards + known, point, [*access.tile.shape, *self.blocks])


def _sides_of_a_minimum(kernel: KernelPlan, access: AccessPlan) -> list[AccessPlan | None]:
    """Rows that end at `min(chunk, L - start)`, as one access for the whole chunks and one for the last.

    One descriptor of L rows would not do: it reads past the chunk, and nothing says that the tensor goes on.
    """
    if access.form is not Form.TILE or may_be_pipelined(kernel.trace, access.access.point):
        return []  # a branch would stop the pipelining
    for dimension in access.dimensions[:-1]:
        extent = dimension.extent if dimension.clips and dimension.extent is not None else ZERO
        least = next((term.symbol for term in extent.summands() if not on_host(term) and term.symbol), None)
        if is_op(least, Ops.MIN) and not access.tile.mask.limits(dimension.axis or 0, upper=False):
            is_first = apply(Ops.LE, least.operands[0], least.operands[1])
            return [
                _ending_at(assuming(access, Guard(is_first, holds)), dimension, extent - least.poly + operand)
                for holds, operand in zip((True, False), least.operands, strict=True)
            ]
    return []


def _ending_at(access: AccessPlan, old: Dimension, end: Poly) -> AccessPlan | None:
    """What the host does not know of the end goes into the base."""
    shift, prover = end.having(only_on_device), prover_for(access.tile.variant)
    if not prover.nonnegative(old.origin - shift):
        return None
    new = replace(old, origin=old.origin - shift, extent=end - shift)
    return replace(
        access,
        dimensions=[new if dimension is old else dimension for dimension in access.dimensions],
        base=access.base + shift * old.stride,
        requirements=[*access.requirements, *sign_requirements(prover)],
    )


def _within(guards: Guards, allowed: Guards) -> Guards:
    return tuple(guard for guard in guards if guard in allowed or is_const(guard.condition))


def _known_dimension(dimension: Dimension, obligations: Obligations) -> Dimension | None:
    block, stride = (_on_host_alike(part, obligations) for part in (dimension.block, dimension.stride))
    extent = None if dimension.extent is None else _on_host_alike(dimension.extent, obligations)
    if block is None or stride is None or (dimension.clips and extent is None):
        return None
    return replace(dimension, block=block, stride=stride, extent=extent)


def _on_host_alike(poly: Poly, obligations: Obligations) -> Poly | None:
    """The value in terms of the arguments. Python's division differs from a kernel's on negative numbers."""
    poly = chosen(poly, obligations.guards)
    divisions = [atom for atom in deep_atoms(poly) if is_op(atom, Ops.DIV, Ops.MOD, Ops.CDIV) and not atom.const]
    operands = (operand for atom in divisions for operand in atom.operands)
    tested = {atom for guard in obligations.guards for atom in deep_atoms(guard.condition) if not atom.const}
    if any(tested.intersection(atoms(atom.operands[1])) for atom in divisions):
        return None  # the guard may be what keeps the divisor from being zero
    is_alike = on_host(poly) and not any(is_op(atom, Ops.INVERT) for atom in deep_atoms(poly))
    return poly if is_alike and all(map(obligations.prover.nonnegative, operands)) else None


def _anywhere(plan: AccessPlan, offset: Poly, obligations: Obligations) -> bool:
    """Scalars and columns get two more dimensions: the tensor's 16-byte windows, and the lanes of one."""
    if len(plan.dimensions) + 2 > MAX_RANK or _as_coordinate(plan, offset, ONE, True, obligations) is None:
        return False
    obligations.require_of_elements(Need.STORAGE_FITS_INT32 if plan.before else Need.SPAN_FITS_INT32, _window(plan))
    return True


def _in_storage(plan: AccessPlan, _offset: Poly, obligations: Obligations) -> bool:
    """A single element lies within its tensor's storage, whatever the sign of its offset."""
    plan.before = steps_before(plan, ONE)
    obligations.require_of_elements(Need.STORAGE_FITS_INT32, _window(plan))
    return True


def _by_stride(plan: AccessPlan, offset: Poly, obligations: Obligations) -> bool:
    moving = offset.having(only_on_device)
    indices, rest = indices_by_stride(moving), offset - moving
    for stride in sorted(indices, key=lambda stride: -stride.degree):
        steps, rest = rest.divmod(stride)
        indices[stride] += steps
    if rest:
        stride = rest.common_factor() if rest.constant is None and len(rest.terms) == 1 else ONE
        indices[stride] = indices.get(stride, ZERO) + rest.divmod(stride)[0]
    return _add_dimensions(plan, indices, obligations)


def _by_common_factor(plan: AccessPlan, offset: Poly, obligations: Obligations) -> bool:
    stride = offset.common_factor(lambda symbol: not only_on_device(symbol))
    return _add_dimensions(plan, {stride: offset.divmod(stride)[0]}, obligations)


def _by_windows(plan: AccessPlan, offset: Poly, obligations: Obligations) -> bool:
    """The whole offset is a multiple of 16 bytes, whatever its terms are."""
    if plan.form is Form.ROWS or len(plan.dimensions) == MAX_RANK:
        return False
    if (shifted := _as_coordinate(plan, offset, _window(plan), True, obligations)) is None:
        return False
    trace = obligations.trace  # Triton does not divide a uint64 by a signed number
    obligations.require_all(integer_requirements(trace, loaded_from(trace, [offset])))
    plan.dimensions.insert(
        0, Dimension(ONE, _window(plan), Op(Ops.DIV, (offset, _window(plan))).poly + shifted - offset)
    )
    plan.base -= offset
    return True


def _window(plan: AccessPlan) -> Poly:
    return Op(Ops.ELEMENTS_IN_16_BYTES, (plan.tile.base.poly,)).poly


def _add_dimensions(plan: AccessPlan, indices: dict[Poly, Poly], obligations: Obligations) -> bool:
    added = []
    obligations.block = plan.dimensions[-1].block
    for stride, index in ((stride, index) for stride, index in indices.items() if index):
        unchecked = next((d for d in plan.dimensions if d.stride == stride and _is_unchecked(plan, d)), None)
        is_whole = len(indices) == 1 and stride != ONE and plan.form is not Form.ROWS
        origin = _as_coordinate(plan, index + (unchecked.origin if unchecked else ZERO), stride, is_whole, obligations)
        if origin is None or not (unchecked or _is_legal_stride(plan, stride, obligations)):
            return False
        if unchecked:
            unchecked.origin, unchecked.extent = origin, None
        else:
            added.append(Dimension(ONE, stride, origin))
    if plan.rows_may_be_negative:
        shift = steps_before(plan, plan.dimensions[0].stride)
        plan.rows, plan.before = plan.rows + shift, shift * plan.dimensions[0].stride
    plan.dimensions[:0] = added
    plan.base = plan.tile.base.poly
    return len(plan.dimensions) <= (2 if plan.form is Form.ROWS else MAX_RANK)


def _as_coordinate(
    plan: AccessPlan, index: Poly, stride: Poly, is_whole: bool, obligations: Obligations
) -> Poly | None:
    """One from memory is shifted by what the storage holds before the tensor, if no other index can make up for it."""
    known = chosen(index, obligations.guards)
    if obligations.prover.nonnegative(known):
        return index
    if not is_whole or not is_negative_only_by_data(known, obligations):
        return None
    plan.before = steps_before(plan, stride) * stride
    return index + steps_before(plan, stride)


def _is_unchecked(plan: AccessPlan, dimension: Dimension) -> bool:
    if dimension.axis is None:
        return plan.form is not Form.ROWS
    return not dimension.clips and not plan.tile.mask.limits(dimension.axis, upper=False)


def _is_legal_stride(plan: AccessPlan, stride: Poly, obligations: Obligations) -> bool:
    """Aligned by what the access requires already. Where only its index was, the tensor is counted in windows."""
    is_aligned = _on_host_alike(stride, obligations) == stride and obligations.is_aligned(stride, plan.requirements)
    return is_aligned and obligations.prover.nonnegative(stride)
