"""A switched kernel has no new parameters: a descriptor from the host arrives in the place of its tensor.

That is right only if nothing else needs the tensor's address wherever the descriptor is compiled.
"""

from tileport.descriptors.plan.mixtures import tensors_of
from tileport.descriptors.plan.model import AccessPlan, KernelPlan
from tileport.descriptors.plan.pruning import pruning_guards
from tileport.ir.atoms import Atom, Param
from tileport.ir.trace import Access
from tileport.ir.values import leaves, with_inputs


def tensors_that_cannot_arrive(plan: KernelPlan) -> frozenset[str]:
    """Of those that the plan would describe on the host."""
    hosted: dict[Atom, list[AccessPlan]] = {}
    for variant in (variant for variant in plan.accesses if variant.is_hosted):
        hosted.setdefault(variant.tile.base, []).append(variant)
    return frozenset(str(tensor) for tensor, own in hosted.items() if not _can_arrive(plan, tensor, own))


def _can_arrive(plan: KernelPlan, tensor: Atom, hosted: list[AccessPlan]) -> bool:
    trace = plan.trace
    if not isinstance(tensor, Param) or tensor.annotation or any(variant.before for variant in hosted):
        return False
    if len({(*variant.layout, variant.tile.pads_with_nan) for variant in hosted}) > 1:
        return False
    others = [
        variant.tile.variant.guards
        for variant in plan.accesses
        if variant not in hosted and _reaches(plan, variant.access, tensor)
    ]
    others += [access.guards for access in plan.with_pointers if _reaches(plan, access, tensor)]
    cases = [pruning_guards(trace, variant.tile.variant) for variant in hosted]
    if not all(any(guard.negated() in guards for guard in case) for case in cases for guards in others):
        return False
    given = (value for access in trace.accesses for name, value in access.arguments.items() if name != "pointer")
    numbers = with_inputs([*trace.observed, *(leaf for value in given for leaf in leaves(value))])
    return tensor not in trace.arithmetic and not any(number.poly.terms.get((tensor,)) for number in numbers)


def _reaches(plan: KernelPlan, access: Access, tensor: Atom) -> bool:
    return tensor in (tensors_of(plan.trace, access.arguments["pointer"]) or {tensor})
