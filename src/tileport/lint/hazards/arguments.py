"""What a launch passes and the descriptors do not honour: a stride, or the last bits of each float."""

import ast
import os
from collections.abc import Iterator

from tileport.analysis.descriptors import Descriptor
from tileport.analysis.host.facts import Facts
from tileport.analysis.host.launches import launches_of
from tileport.analysis.operators import apply
from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import lint
from tileport.ir.atoms import Guards, Param, deep_atoms
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, Poly
from tileport.lint.hazards.kernel import Kernel
from tileport.source.graphs import reachable
from tileport.source.launches import possible_launches


def ignored_strides(kernel: Kernel) -> Iterator[Diagnostic]:
    read = {node.id for part in kernel.function.node.body for node in ast.walk(part) if isinstance(node, ast.Name)}
    unused = [parameter for parameter in kernel.trace.parameters if parameter.name not in read]
    for access in kernel.accesses if unused else ():
        descriptor = access.descriptor
        if descriptor.call is None or descriptor.aligns_last_axis or [s.poly for s in descriptor.strides[-1:]] != [ONE]:
            continue
        for stride in unused:
            if _is_last_stride(kernel, stride, descriptor) and not _is_one(kernel, stride, access.access.guards):
                message = f"`{stride.name}` is passed in and never read, and nothing ensures that it is 1"
                yield Diagnostic(lint.IGNORED_STRIDE, descriptor.locate(2, -1), message)


def _is_one(kernel: Kernel, stride: Param, guards: Guards) -> bool:
    values = [ONE, *(parameter.poly for parameter in kernel.trace.parameters)]

    def test(facts: Facts) -> bool:
        def equals(one: Poly) -> Iterator[Poly]:  # as in `a == b == 1`
            return (other for other in values if facts.holds(apply(Ops.EQ, one, other), guards))

        return any(facts.translate(value) == ONE for value in reachable([stride.poly], equals))

    launches = [launch.facts for launch in launches_of(kernel.function)]
    return test(kernel.always) or (bool(launches) and all(map(test, launches)))


def _is_last_stride(kernel: Kernel, stride: Param, descriptor: Descriptor) -> bool:
    """Of the descriptor's tensor: by what a launch passes, or failing that by its name and its place."""
    tensors = [atom for atom in kernel.tensors(kernel.pointer(descriptor)) if isinstance(atom, Param)]
    launches = [launch for launch in launches_of(kernel.function) if stride.name in launch.strides]
    for launch in launches:
        own, passed = launch.strides[stride.name], launch.facts.arguments or {}
        others = [other.dimension for other in launch.strides.values() if other.tensor == own.tensor]
        is_last = own.is_last or (not own.is_outer and all((other or 0) <= (own.dimension or 0) for other in others))
        if is_last and any(passed.get(tensor.name) == own.tensor for tensor in tensors):
            return True
    if launches or "stride" not in stride.name:
        return False
    used = [atom for outer in descriptor.strides for atom in deep_atoms(outer.poly) if isinstance(atom, Param)]
    following = [one.name for one in kernel.trace.parameters if one.position == stride.position + 1]
    # It follows the descriptor's outer stride, and is named more like that than like what comes next.
    least = max(_shared(stride.name, name) for name in [*following, "stride_"])
    return any(one.position == stride.position - 1 and _shared(one.name, stride.name) > least for one in used)


def _shared(name: str, other: str) -> int:
    return len(os.path.commonprefix([name, other]))  # noqa: RUF071


def rounded_loads(kernel: Kernel) -> Iterator[Diagnostic]:
    function, source = kernel.function, kernel.function.module.source
    if kernel.trace.dots or "round_f32_to_tf32" not in source.text:
        return
    hosts = [*function.decorators, *(site.owner or site.call for site in possible_launches(function))]
    for node in (node for host in hosts for node in ast.walk(host) if isinstance(node, ast.keyword)):
        if node.arg == "round_f32_to_tf32" and getattr(node.value, "value", None) is True:
            message = f"`{function.name}` has no `tl.dot`, and loses 13 bits of each float that it loads"
            yield Diagnostic(lint.ROUNDED_LOAD, source.locate(node.value), message)
