"""Descriptors that start where their tensor starts, so that one serves every program.

The host can build such a descriptor if the arguments give its extents. What a program added to the base becomes
coordinates. Each of those must be proved not to be negative, since a descriptor would clip it.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from tileport.algebra.poly import ONE, ZERO, Poly, Symbol
from tileport.analysis.atoms import (
    Atom,
    Guard,
    Guards,
    Op,
    Param,
    Width,
    alternatives,
    atoms,
    deep_atoms,
    is_const,
    is_op,
    on_host,
    only_on_device,
    rewrite,
)
from tileport.analysis.values import implied
from tileport.legality.coordinates import MAX_RANK, trust_loaded_indices
from tileport.legality.obligations import Obligations, implies
from tileport.legality.plan import AccessPlan, Dimension, Form, KernelPlan, Need, Tail

_MAX_FLAGS = 8  # tried for one access


def place_descriptors(kernel: KernelPlan) -> None:
    """An access may become two, where a constexpr flag decides whether its extents come from memory."""
    scalars = Counter((a.tile.base, a.access.writes) for a in kernel.accesses if a.form is Form.SCALAR)
    sizes = {atom for access in kernel.accesses for part in _layout(access) for atom in deep_atoms(part)}
    placed = []
    for access in kernel.accesses:
        variants = [access]
        if _is_plain_argument(access) and not _may_be_shifted_back(access, sizes):
            if _may_be_hosted(kernel, access):
                variants = _on_host(kernel, access)
            repeats = scalars[access.tile.base, access.access.writes] > 1 or bool(access.access.point.loops())
            if access.form is Form.SCALAR and repeats and not variants[0].is_hosted:
                variants[0] = _from_start(kernel, variants[0]) or variants[0]
        placed += variants
    kernel.accesses = placed


def _layout(access: AccessPlan) -> list[Poly]:
    return [part for d in access.dimensions for part in (d.extent or ZERO, d.stride, d.block)]


def _may_be_shifted_back(access: AccessPlan, sizes: set[Atom]) -> bool:
    """An offset that is passed in may well be negative, unless the kernel also uses it as a size or a stride."""
    passed_in = (term for term in (access.base - access.tile.base.poly).summands() if on_host(term))
    return any(isinstance(a, Param) and not a.const and a not in sizes for term in passed_in for a in deep_atoms(term))


def _is_plain_argument(access: AccessPlan) -> bool:
    """An annotation can give a pointer another type than its tensor has."""
    base = access.tile.base
    return isinstance(base, Param) and "pointer" not in base.annotation


def _may_be_hosted(kernel: KernelPlan, access: AccessPlan) -> bool:
    options = kernel.options
    if not options.host or access.tile.base in options.device_tensors:
        return False
    if access.form is Form.ROWS:  # the others build a descriptor for each row
        return access.access.operation in ("load", "store") and access.tail is not Tail.MASKED
    return access.form in (Form.TILE, Form.SCALAR, Form.COLUMN)


def _on_host(kernel: KernelPlan, access: AccessPlan) -> list[AccessPlan]:
    if (hosted := _from_start(kernel, access)) is not None:
        return [replace(hosted, is_hosted=True)]
    for flag in list(dict.fromkeys(_flags(access)))[:_MAX_FLAGS]:
        if (hosted := _from_start(kernel, _assuming(access, flag))) is not None:
            return [_assuming(access, flag.negated()), replace(hosted, is_hosted=True)]
    return [access]


def _flags(access: AccessPlan) -> Iterator[Guard]:
    """The compile-time conditions that choose between values in the descriptor."""
    pending = [access.base, *_layout(access)]
    guards, seen = access.tile.variant.guards, set()
    while pending:
        for atom in (atom for atom in deep_atoms(pending.pop(0)) if atom not in seen):
            seen.add(atom)
            for where, value in alternatives(atom):
                pending.append(value)
                for guard in where:
                    is_open = guard not in guards and guard.negated() not in guards and len(implied(guard)) == 1
                    if is_open and is_const(guard.condition) and on_host(guard.condition):
                        yield guard


def _assuming(access: AccessPlan, flag: Guard) -> AccessPlan:
    variant = replace(access.tile.variant, choices=(*access.tile.variant.choices, flag))
    return replace(access, tile=replace(access.tile, variant=variant))


def _chosen(poly: Poly, guards: Guards) -> Poly:
    """With each choice made that a compile-time guard decides."""
    ruled_out = {guard.negated() for guard in guards if is_const(guard.condition)}

    def choose(atom: Symbol, seen: frozenset[Symbol]) -> Poly | None:
        choices = alternatives(atom)
        left = [value for where, value in choices if not ruled_out.intersection(where)]
        if len(left) != 1 or len(choices) == 1 or atom in seen:
            return None
        return rewrite(left[0], lambda inner: choose(inner, seen | {atom}))

    return rewrite(poly, lambda atom: choose(atom, frozenset()))


def _from_start(kernel: KernelPlan, access: AccessPlan) -> AccessPlan | None:
    offset = access.base - access.tile.base.poly
    for lift in (_by_stride, _by_common_factor, _by_windows) if access.form in (Form.TILE, Form.ROWS) else (_anywhere,):
        obligations = Obligations(kernel.trace, access.tile, kernel.options)
        dimensions = [_known_dimension(dimension, obligations) for dimension in access.dimensions]
        plan = replace(access, dimensions=[dimension for dimension in dimensions if dimension is not None])
        if None in dimensions:
            return None
        if lift(plan, offset, obligations):
            plan.spans_tensor = True
            plan.requirements = [*access.requirements, *obligations.requirements]
            plan.assumptions = [*access.assumptions, *obligations.assumptions]
            return plan
    return None


def _known_dimension(dimension: Dimension, obligations: Obligations) -> Dimension | None:
    block, stride = (_on_host_alike(part, obligations) for part in (dimension.block, dimension.stride))
    extent = None if dimension.extent is None else _on_host_alike(dimension.extent, obligations)
    if block is None or stride is None or (dimension.clips and extent is None):
        return None
    if extent is not None and not is_const(extent):
        obligations.require(Need.INT32, extent)
    return replace(dimension, block=block, stride=stride, extent=extent)


def _on_host_alike(poly: Poly, obligations: Obligations) -> Poly | None:
    """The value in terms of the arguments. Python's division differs from a kernel's on negative numbers."""
    poly = _chosen(poly, obligations.guards)
    divisions = (atom for atom in deep_atoms(poly) if is_op(atom, "//", "%", "cdiv") and not atom.const)
    operands = (operand for atom in divisions for operand in atom.operands)
    return poly if on_host(poly) and all(map(obligations.prover.nonnegative, operands)) else None


def _anywhere(plan: AccessPlan, offset: Poly, obligations: Obligations) -> bool:
    """Scalars and columns get two more dimensions: the tensor's 16-byte windows, and the lanes of one."""
    if len(plan.dimensions) + 2 > MAX_RANK or not _is_coordinate(offset, not plan.dimensions, obligations):
        return False
    obligations.require_of_elements(Need.FEW_STEPS, _window(plan))
    return True


def _by_stride(plan: AccessPlan, offset: Poly, obligations: Obligations) -> bool:
    indices: dict[Poly, Poly] = {}
    moving = offset.having(only_on_device)
    for index, stride in moving.collect(only_on_device).items():
        sign = -1 if all(coefficient < 0 for coefficient in stride.terms.values()) else 1
        indices[stride * sign] = indices.get(stride * sign, ZERO) + index * sign
    rest = offset - moving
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
    if plan.form is Form.ROWS or len(plan.dimensions) == MAX_RANK or not _is_coordinate(offset, False, obligations):
        return False
    plan.dimensions.insert(0, Dimension(ONE, _window(plan), Op("//", (offset, _window(plan)), Width.WIDE).poly))
    obligations.require_of_elements(Need.FEW_STEPS, _window(plan))
    plan.base -= offset
    return True


def _window(plan: AccessPlan) -> Poly:
    return Op("elements_in_16_bytes", (plan.tile.base.poly,)).poly


def _add_dimensions(plan: AccessPlan, indices: dict[Poly, Poly], obligations: Obligations) -> bool:
    added = []
    obligations.block = plan.dimensions[-1].block
    for stride, index in indices.items():
        same = [dimension for dimension in plan.dimensions if dimension.stride == stride]
        if not _is_coordinate(index, not same and stride.constant is None, obligations):
            return False
        if unchecked := [dimension for dimension in same if _is_unchecked(plan, dimension)]:
            unchecked[0].origin, unchecked[0].extent = (index := unchecked[0].origin + index), None
        elif _is_legal_stride(plan, stride, obligations):
            added.append(Dimension(ONE, stride, index))
        else:
            return False
        is_int32 = index.constant is not None or (index.symbol is not None and atoms(index)[0].width is Width.NARROW)
        if not is_int32:
            obligations.require_of_elements(Need.FEW_STEPS, stride)
    plan.dimensions[:0] = added
    plan.base = plan.tile.base.poly
    return len(plan.dimensions) <= (2 if plan.form is Form.ROWS else MAX_RANK)


def _is_coordinate(index: Poly, is_whole: bool, obligations: Obligations) -> bool:
    """A loaded index is trusted only where nothing else could make up for a negative one."""
    index = _chosen(index, obligations.guards)
    return obligations.prover.nonnegative(index) or (is_whole and trust_loaded_indices(index, obligations))


def _is_unchecked(plan: AccessPlan, dimension: Dimension) -> bool:
    if dimension.axis is None:
        return plan.form is not Form.ROWS
    return not dimension.clips and not plan.tile.mask.limits(dimension.axis, upper=False)


def _is_legal_stride(plan: AccessPlan, stride: Poly, obligations: Obligations) -> bool:
    """Aligned by what the access requires already. Where only its index was, the tensor is counted in windows."""
    if _on_host_alike(stride, obligations) != stride or not obligations.align(stride):
        return False
    wanted = (requirement for requirement in obligations.requirements if requirement.need is Need.ALIGNED)
    is_known = all(any(implies(old, new) for old in plan.requirements) for new in wanted)
    return is_known and obligations.prover.nonnegative(stride)
