"""A kernel's requirements, without those that follow from others."""

from collections.abc import Iterable
from dataclasses import replace

from tileport.descriptors.plan.model import KernelPlan
from tileport.descriptors.plan.pruning import tests_tensor
from tileport.ir.requirements import Requirement, implies
from tileport.ir.trace import Trace


def requirements_of(plan: KernelPlan) -> list[Requirement]:
    """Lowering may add to them."""
    return simplified(plan.trace, (requirement for access in plan.accesses for requirement in access.requirements))


def simplified(trace: Trace, requirements: Iterable[Requirement]) -> list[Requirement]:
    found = []
    for requirement in dict.fromkeys(requirements):
        guards = tuple(guard for guard in requirement.guards if not tests_tensor(trace, guard.condition))
        if not any(guard.negated() in guards for guard in guards):
            found.append(
                requirement if guards == requirement.guards else replace(requirement, guards=guards).if_given()
            )
    found = _without_exhaustive_guards(list(dict.fromkeys(found)))
    kinds: dict[object, list[tuple[int, Requirement]]] = {}
    for position, requirement in enumerate(found):
        kinds.setdefault((requirement.need, requirement.element), []).append((position, requirement))
    return [
        new
        for position, new in enumerate(found)
        if not any(
            implies(old, new) and (other < position or not implies(new, old))
            for other, old in kinds[new.need, new.element]
            if other != position
        )
    ]


def _without_exhaustive_guards(requirements: list[Requirement]) -> list[Requirement]:
    """What is required both with and without a condition is required whatever it is."""
    known = dict.fromkeys(requirements)
    pending = list(known)
    while pending and len(known) < 4 * len(requirements):
        requirement = pending.pop()
        for guard in requirement.guards:
            flipped = tuple(other.negated() if other == guard else other for other in requirement.guards)
            merged = replace(requirement, guards=tuple(other for other in requirement.guards if other != guard))
            if replace(requirement, guards=flipped) in known and merged not in known:
                known[merged] = None
                pending.append(merged)
    return list(known)
