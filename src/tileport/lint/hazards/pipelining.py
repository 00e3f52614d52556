"""Triton misaligns a small block if it pipelines the load."""

import ast
import math
from collections.abc import Iterator

from tileport.analysis.descriptors import DescriptorAccess
from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import lint
from tileport.ir.atoms import is_const
from tileport.ir.poly import ONE
from tileport.lint.hazards.kernel import Kernel

_ALIGNED_BYTES = 128


def small_pipelined_loads(kernel: Kernel) -> Iterator[Diagnostic]:
    for access in kernel.accesses:
        descriptor = access.descriptor
        is_own_load = access.access.operation == "load" and isinstance(access.access.node.func, ast.Attribute)
        sizes = [kernel.values(size.poly, access.access.guards) for size in descriptor.block]
        if is_own_load and sizes and all(sizes) and _is_pipelined(kernel, access):
            count, size = math.prod(map(min, sizes)), kernel.smallest_element(kernel.pointer(descriptor))
            if count * (size or 4) < _ALIGNED_BYTES:  # of unknown elements, 4 bytes are the widest that are common
                amount = f"{count * size} bytes" if size else f"{count} elements"
                message = f"the block can be {amount}, and Triton pipelines this loop"
                yield Diagnostic(lint.SMALL_PIPELINED_LOAD, access.access.location, message)


def _is_pipelined(kernel: Kernel, found: DescriptorAccess) -> bool:
    access, trace = found.access, kernel.trace
    loops = [loop for loop in access.point.loops() if loop.iteration is not None and not loop.iteration.const]
    if not loops or not (header := loops[0].parent) or not isinstance(header.statement, ast.For):
        return False
    if any(name == "debug_barrier" and loops[0] in event.point.loops() for name, event in trace.effects):
        return False
    if any(not is_const(guard.condition) for guard in access.guards if guard not in loops[0].points[0].guards):
        return False  # a load under a branch stays where it is
    asked = [keyword.value for keyword in getattr(header.statement.iter, "keywords", []) if keyword.arg == "num_stages"]
    if asked:
        return getattr(asked[0], "value", 2) not in (0, 1)
    has_one_stage = [(launch.arguments or {}).get("num_stages") == ONE for launch in kernel.launches]
    is_innermost = any(loops[0] in dot.loops()[:1] for dot in trace.dots)
    return is_innermost and not (has_one_stage and all(has_one_stage))
