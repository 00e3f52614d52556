"""What a kernel does with each of its parameters, which is all there is to go on when no launch gives their types."""

import ast
import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace

from tileport.analysis.calls import Call
from tileport.analysis.descriptors import DescriptorTrace
from tileport.analysis.roles import Holds, Role, Roles, find_roles
from tileport.analysis.statements import trace_kernel
from tileport.analysis.usage import index_tensors
from tileport.diagnostics.messages import Refusal
from tileport.explain.results import Use
from tileport.ir.atoms import Atom, Param, is_op
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE
from tileport.ir.trace import Frame
from tileport.ir.values import Value
from tileport.source.modules import Function
from tileport.source.operations import OPERATIONS

_INDICES = (Holds.INDICES, Holds.DISTINCT_INDICES, Holds.LENGTHS, Holds.BOUNDARIES, Holds.PAIRS)


class _LenientTrace(DescriptorTrace):
    """An access that is missed costs only a guess, so code that could hide one is passed over."""

    def model_call(self, call: Call, helper: Function | None = None) -> Value | None:
        modelled = super().model_call(call, helper) if call.name else None
        is_unread = helper is None and (call.name not in OPERATIONS or call.operation.rule == "assembly")
        return call.unknown() if modelled is None and is_unread else modelled


def uses_of(kernel: Function) -> dict[str, Use]:
    trace = _LenientTrace(Frame(kernel))
    with contextlib.suppress(Refusal, RecursionError):  # what came before still counts
        trace_kernel(kernel, trace)
    roles, indices = find_roles(trace), index_tensors(trace, by_tests=False)
    indices |= {tensor for tensor, holds in roles.holds.items() if holds in _INDICES}
    uses = {parameter.name: _use_of(parameter, roles, trace, indices) for parameter in trace.parameters}
    for descriptor, tensor in _described_tensors(kernel):
        if descriptor in uses and tensor in uses:
            holds_indices = uses[tensor].points_to_indices or uses[descriptor].points_to_indices
            uses[tensor] = replace(uses[tensor], pointer=True, points_to_indices=holds_indices)
    return uses


def _described_tensors(kernel: Function) -> Iterator[tuple[str, str]]:
    """Each descriptor that the launcher of a `--host` port makes, with its tensor, which the kernel may never name."""
    name = kernel.name.removesuffix("_kernel_td")
    for describer in kernel.module.bindings.get(f"_describe{name}_launch", []):
        table = getattr(getattr(describer, "body", [None])[-1], "value", None)
        for key, value in zip(table.keys, table.values, strict=True) if isinstance(table, ast.Dict) else ():
            value = value.body if isinstance(value, ast.IfExp) else value
            while isinstance(value, ast.Call) and value.args:
                value = value.args[0]
            if re.search(r"desc(_\d+)?$", handle := str(getattr(key, "value", ""))) and isinstance(value, ast.Name):
                yield handle, value.id


def _use_of(parameter: Param, roles: Roles, trace: DescriptorTrace, indices: set[Atom]) -> Use:
    through = [access for access in trace.descriptor_accesses if access.descriptor.handle == parameter]
    last_strides = [made.strides[-1].poly for made in trace.descriptors if made.strides]
    asserted = [guard.condition.symbol for _, guard in trace.promises if guard.holds]
    texts = (choice for choice in roles.choices.get(parameter, ()) if isinstance(choice, str))
    return Use(
        pointer=parameter in trace.tensors or (parameter in roles.pointers and not through),
        points_to_indices=parameter in indices,
        index=parameter in roles.integers,
        unit_stride=parameter.poly in last_strides
        or any(is_op(test, Ops.EQ) and set(test.operands) == {parameter.poly, ONE} for test in asserted),
        condition=roles.of[parameter] is Role.FLAG,
        dtype=roles.of[parameter] is Role.DTYPE,
        text=next(texts, ""),
        descriptor_rank=next((len(access.offsets) or 2 for access in through), 0),
        gathers=any(access.by_rows for access in through),
    )
