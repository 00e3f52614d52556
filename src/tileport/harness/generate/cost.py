"""How long a drafted launch will take in the interpreter, where a transfer costs milliseconds whatever its size."""

import math

from tileport.descriptors.plan.model import AccessPlan, Form, KernelPlan
from tileport.harness.generate.ranges import Ranges
from tileport.ir.atoms import Kind, is_defined


def transfers(plan: KernelPlan, ranges: Ranges, programs: int) -> int:
    """Roughly how many the port makes. Some forms move one row or one element at a time."""
    accesses = (access for access in plan.accesses if ranges.allows(access.tile.variant.guards))
    return programs * sum(_passes(access, ranges) * _for_each_pass(access, ranges) for access in accesses)


def _passes(access: AccessPlan, ranges: Ranges) -> int:
    passes = 1
    for loop in access.access.point.loops():
        if is_defined(loop.iteration, Kind.ITERATION):
            start, stop, step = loop.iteration.definition.operands
            passes *= max(-(-max(map(abs, ranges.of(stop - start))) // max(abs(ranges.most(step)), 1)), 1)
    return passes


def _for_each_pass(access: AccessPlan, ranges: Ranges) -> int:
    sizes = [max(ranges.most(size), 1) for size in access.tile.shape]
    count = {Form.ELEMENTS: math.prod(sizes), Form.ROWS: math.prod(sizes[:-1])}.get(access.form, 1)
    return count if access.form is Form.TILE else count * (4 if access.access.writes else 2)
