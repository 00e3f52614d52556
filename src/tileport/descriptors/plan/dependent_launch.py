"""Kernels that start while the one before them still runs, as `gdc_wait` and `gdc_launch_dependents` show.

Building a descriptor writes to scratch memory, which the kernel before may still be using. A pipelined loop may also
start a load ahead of a wait. Where the author's own waits leave room for either, the port waits once more, at its top.
"""

import itertools
from collections.abc import Iterable

from tileport.descriptors.plan.model import KernelPlan
from tileport.descriptors.plan.pipelining import may_be_pipelined
from tileport.ir.atoms import Defined, Guard, Guards, Kind, deep_atoms, is_const
from tileport.ir.trace import Point, Trace
from tileport.ir.values import implied


def gdc_calls(trace: Trace, *names: str) -> list[Point]:
    return [event.point for name, event in trace.effects if name in (names or ("gdc_wait", "gdc_launch_dependents"))]


def early_waits(plan: KernelPlan) -> list[Guards]:
    """The port must wait at its top where any one of these sets of compile-time conditions holds."""
    waits = gdc_calls(plan.trace, "gdc_wait")
    on_device = [access.access for access in plan.accesses if not access.is_hosted]
    needed = gdc_calls(plan.trace) if on_device else []
    needed += [wait for wait in waits if plan.accesses and may_be_pipelined(plan.trace, wait)]
    timely = _alternatives(
        wait
        for wait in waits
        if not wait.loops()
        and all(_runs_before(wait, access.point) for access in on_device or [a.access for a in plan.accesses])
    )
    return [guards for guards in _alternatives(needed) if not any(set(other) <= set(guards) for other in timely)]


def _runs_before(wait: Point, access: Point) -> bool:
    return wait.clock < access.clock and all(_is_static(guard) or guard in access.guards for guard in wait.guards)


def _is_static(guard: Guard) -> bool:
    """Or it may be, as a question about the target is."""
    unknown = (atom for atom in deep_atoms(guard.condition) if isinstance(atom, Defined))
    return is_const(guard.condition) or any(atom.definition.kind is Kind.OTHER for atom in unknown)


def _alternatives(points: Iterable[Point]) -> list[Guards]:
    """The compile-time conditions under which any of them runs, less those that make no difference."""
    found = [[g for g in dict.fromkeys(p.guards) if _is_static(g) and len(implied(g)) == 1] for p in points]
    for _ in range(max(map(len, found), default=0)):
        for one, other in itertools.permutations(found, 2):
            extra = [guard for guard in other if guard not in one]
            if len(extra) == 1 and extra[0].negated() in one:
                one.remove(extra[0].negated())
    distinct = {frozenset(guards): tuple(guards) for guards in found}
    return [guards for key, guards in distinct.items() if not any(other < key for other in distinct)]
