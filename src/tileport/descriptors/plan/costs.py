"""A rough estimate of the time that accesses take, for choosing between forms and for warnings."""

import math
import statistics

from tileport.backends import costs
from tileport.descriptors.plan.breaches import Breaches
from tileport.descriptors.plan.model import AccessPlan
from tileport.ir.atoms import axes

_USUAL_ELEMENTS = 1024  # of a tile whose size no launch shows


def cost_of(plan: AccessPlan, launches: Breaches) -> float:
    """Of one access, apart from building its descriptor."""
    sizes = _sizes(plan, launches)
    cost = (costs.WRITES if plan.access.writes else costs.LOADS)[plan.form_name]
    count, rows = math.prod(sizes), math.prod(sizes[:-1])
    steps = {"elements": count, "rows": rows, "runs": rows}.get(plan.form_name, 1)
    return cost.element * count + cost.step * steps


def _sizes(plan: AccessPlan, launches: Breaches) -> list[float]:
    """Along the axes on which its address changes."""
    tile, moving = plan.tile, sorted(axes(plan.tile.address), reverse=True)
    known = ([value for value in launches.values(tile.size(axis)) if isinstance(value, int)] for axis in moving)
    return [statistics.median(values or [_USUAL_ELEMENTS ** (1 / len(moving))]) for values in known]
