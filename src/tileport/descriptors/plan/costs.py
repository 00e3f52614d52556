"""A rough estimate of the time that accesses take, for choosing between forms and for warnings."""

import math
import statistics

from tileport.backends import costs
from tileport.descriptors.plan.breaches import Breaches, breaches_of
from tileport.descriptors.plan.forms import uses_native_rows
from tileport.descriptors.plan.model import AccessPlan, Form, KernelPlan, Options, Tail
from tileport.descriptors.plan.runs import is_one_row
from tileport.ir.atoms import axes

_USUAL_ELEMENTS = 1024  # of a tile whose size no launch shows
_USUAL_PASSES = 16  # of a loop


def slowdown(plan: KernelPlan) -> float:
    """The port's time over the original's, for its forms alone, and as if the kernel did nothing but move data."""
    launches = breaches_of(plan.trace, plan.options)
    with_forms = with_pointers = costs.PROGRAM
    for access in (access for access in plan.accesses if not access.is_fallback):
        passes = _USUAL_PASSES ** len(access.access.point.loops())
        with_forms += passes * cost_of(access, launches)
        with_pointers += passes * math.prod(_sizes(access, launches))
    return with_forms / with_pointers


def cost_of(plan: AccessPlan, launches: Breaches) -> float:
    """Of one access, apart from building its descriptor."""
    sizes = _sizes(plan, launches)
    cost = (costs.WRITES if plan.access.writes else costs.LOADS)[plan.form_name]
    count, rows = math.prod(sizes), math.prod(sizes[:-1])
    steps = {"elements": count, "rows": rows, "runs": rows}.get(plan.form_name, 1)
    return cost.element * count + cost.step * steps


def is_slow(plan: AccessPlan, options: Options) -> bool:
    """Whether it moves one row or element at a time."""
    is_scattered = plan.form in (Form.ROWS, Form.ELEMENTS) and not is_native_gather(plan, options)
    return is_scattered and not (plan.in_runs and is_one_row(plan.tile))


def is_native_gather(plan: AccessPlan, options: Options) -> bool:
    gathers = plan.form is Form.ELEMENTS and not plan.access.writes and options.architecture.has_gather
    by_rows = plan.form is Form.ROWS and uses_native_rows(plan, options)
    return gathers or (by_rows and plan.tail is not Tail.MASKED)


def _sizes(plan: AccessPlan, launches: Breaches) -> list[float]:
    """Along the axes on which its address changes."""
    tile, moving = plan.tile, sorted(axes(plan.tile.address), reverse=True)
    known = ([value for value in launches.values(tile.size(axis)) if isinstance(value, int)] for axis in moving)
    return [statistics.median(values or [_USUAL_ELEMENTS ** (1 / len(moving))]) for values in known]
