"""Which stores may write back the bytes after an odd row, and which must change only their own bits."""

import functools
import itertools

from tileport.descriptors.plan.model import AccessPlan, Form, KernelPlan, Tail
from tileport.ir.atoms import on_host
from tileport.ir.base_pointer import origins
from tileport.ir.poly import ZERO
from tileport.ir.requirements import Need, Requirement, implies
from tileport.ir.trace import Trace


def settle_tails(plan: KernelPlan) -> None:
    """Blending rewrites the bytes after a row. That is safe while all writes are rows of one width, in one tensor.

    Any other write may cover those bytes: two arguments can be views of one tensor.
    """
    writes = [access for access in plan.accesses if access.access.writes]
    aligned = {r for access in plan.accesses for r in access.requirements if r.need is Need.ALIGNED}
    is_required = functools.cache(lambda wanted: any(implies(known, wanted) for known in aligned))
    for write in (write for write in writes if write.tail is Tail.BLEND):
        width = Requirement(Need.ALIGNED, element=write.tile.base, value=write.dimensions[-1].extent or ZERO)
        if is_required(width.under(write.tile.variant.guards)):
            write.tail = Tail.ALIGNED  # another access to the tensor has made it a requirement
    are_rows = all(write.form in (Form.TILE, Form.ROWS) and not write.keeps_mask for write in writes)
    is_safe = are_rows and not any(access.writes for access in plan.with_pointers)
    kinds = {(w.tile.base, w.tile.variant.guards, w.dimensions[-1].extent): w for w in writes if is_safe}
    if not is_safe or any(_may_collide(plan.trace, a, b) for a, b in itertools.combinations(kinds.values(), 2)):
        for write in writes:
            write.tail = Tail.MASKED if write.tail is Tail.BLEND else write.tail


def _may_collide(trace: Trace, a: AccessPlan, b: AccessPlan) -> bool:
    never_both = any(
        on_host(guard.condition) and guard.negated() in b.tile.variant.guards for guard in a.tile.variant.guards
    )
    tensors = {tensor for plan in (a, b) for tensor in origins(plan.tile.base, trace.arithmetic)}
    return not never_both and (len(tensors) > 1 or a.dimensions[-1].extent != b.dimensions[-1].extent)
