"""Which stores may write back the bytes after an odd row, and which must change only their own bits."""

import functools

from tileport.descriptors.plan.model import AccessPlan, Form, KernelPlan, Need, Requirement, Tail
from tileport.descriptors.plan.obligations import host_guards, implies
from tileport.ir.atoms import (
    on_host,
)
from tileport.ir.base_pointer import origins
from tileport.ir.poly import ZERO
from tileport.ir.trace import Trace


def settle_tails(plan: KernelPlan) -> None:
    """Blending rewrites the bytes after a row. That is safe while every write starts on a 16-byte boundary.

    Another write to those bytes would then cover the row's own last bytes too, which would be a race in the original.
    """
    writes = [access for access in plan.accesses if access.access.writes]
    aligned = {r for access in plan.accesses for r in access.requirements if r.need is Need.ALIGNED}
    is_required = functools.cache(lambda wanted: any(implies(known, wanted) for known in aligned))
    for write in (write for write in writes if write.tail is Tail.BLEND):
        width, guards = write.dimensions[-1].extent or ZERO, host_guards(write.tile.variant.guards)
        if is_required(Requirement(Need.ALIGNED, guards, write.tile.base, width)):
            write.tail = Tail.ALIGNED  # another access to the tensor has made it a requirement
    has_other_writes = any(access.writes for access in plan.with_pointers)
    if has_other_writes or any(write.form not in (Form.TILE, Form.ROWS) or write.keeps_mask for write in writes):
        for write in writes:
            write.tail = Tail.MASKED if write.tail is Tail.BLEND else write.tail
    kinds = {(w.tile.base, w.tile.variant.guards, tuple(d.extent for d in w.dimensions)): w for w in writes}
    has_other_widths = len({extents[-1:] for _, _, extents in kinds}) > 1
    for write in (write for write in writes if write.tail is Tail.BLEND and has_other_widths):
        if any(_may_reach_further(plan.trace, other, write) for other in kinds.values()):
            write.tail = Tail.MASKED


def _may_reach_further(trace: Trace, other: AccessPlan, write: AccessPlan) -> bool:
    """Another program may store the same values to a longer part of the row, which is no race in the original."""
    mine, theirs = (set(origins(plan.tile.base, trace.arithmetic)) for plan in (write, other))
    guards = other.tile.variant.guards
    never_both = any(on_host(guard.condition) and guard.negated() in guards for guard in write.tile.variant.guards)
    return bool(mine & theirs) and not never_both and other.dimensions[-1].extent != write.dimensions[-1].extent
