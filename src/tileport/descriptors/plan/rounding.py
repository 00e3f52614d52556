"""Python's `//` and `%` round down, and a kernel's towards zero. So what the host divides must not be negative."""

from collections.abc import Iterable, Iterator

from tileport.analysis.signs import Prover
from tileport.descriptors.plan.model import AccessPlan, KernelPlan
from tileport.descriptors.plan.obligations import sign_requirements
from tileport.ir.atoms import Guards, deep_atoms, is_op
from tileport.ir.operators import ROUNDED, Ops
from tileport.ir.poly import Poly
from tileport.ir.requirements import Need, Requirement


def rounding_requirements(plan: KernelPlan, requirements: Iterable[Requirement]) -> list[Requirement]:
    """For all that the launch check and the host's descriptors compute."""
    computed = [(value, one.guards) for one in requirements for value in _tested(one)]
    computed += [(value, one.tile.variant.guards) for one in plan.accesses for value in _described(one)]
    blocks = [size for access in plan.accesses for size in access.tile.shape]
    return [one for value, guards in dict.fromkeys(computed) for one in _not_negative(value, guards, blocks)]


def _tested(requirement: Requirement) -> Iterator[Poly]:
    if requirement.need in (Need.AT_LEAST, Need.BELOW) and (requirement.bound.constant or 0) >= 0:
        yield from _of_a_size(requirement.value)
    elif requirement.need is not Need.INTEGER:
        yield requirement.value
    yield requirement.bound
    yield from _tested(requirement.unless) if requirement.unless else ()


def _described(access: AccessPlan) -> Iterator[Poly]:
    for dimension in access.dimensions if access.is_hosted else ():
        yield dimension.stride
        yield from () if dimension.extent is None else _of_a_size(dimension.extent)
    tests = (atom for guard in access.tile.variant.guards for atom in deep_atoms(guard.condition))
    for test in (atom for atom in tests if is_op(atom, Ops.AT_LAUNCH)):
        # A remainder is zero whichever way it rounds.
        remainders = (atom for atom in deep_atoms(test.poly) if is_op(atom, Ops.MOD))
        yield from (remainder.operands[0] for remainder in remainders)


def _of_a_size(size: Poly) -> tuple[Poly, ...]:
    """A quotient alone may round either way: where the two differ, neither is positive."""
    return quotient.operands if is_op(quotient := size.symbol, Ops.DIV, Ops.CDIV) else (size,)


def _not_negative(value: Poly, guards: Guards, blocks: list[Poly]) -> Iterator[Requirement]:
    divisions = (atom for atom in deep_atoms(value) if is_op(atom, *ROUNDED) and not atom.const)
    authors = (division for division in divisions if division.computed_in is not None)  # tileport's own are exact
    for operand in (operand for division in authors for operand in division.operands):
        prover = Prover(guards, sizes=blocks)
        is_shown = prover.nonnegative(operand)
        yield from sign_requirements(prover) if is_shown else [Requirement(Need.AT_LEAST, value=operand).under(guards)]
