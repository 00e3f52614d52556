"""Stores that write back part of what they loaded from the same block."""

from dataclasses import dataclass

from tileport.analysis.descriptors import DescriptorAccess
from tileport.ir.atoms import Kind, is_defined, is_op
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.values import Num, leaves
from tileport.lint.hazards.kernel import Kernel
from tileport.source.graphs import reachable


@dataclass(frozen=True)
class Blend:
    load: DescriptorAccess
    condition: Poly  # that tells the new lanes from the old


def kept_load(kernel: Kernel, store: DescriptorAccess) -> Blend | None:
    """The load whose lanes a `tl.where` puts back unchanged."""
    loads = same_block_loads(kernel, store)
    for value in leaves(store.access.arguments.get("value")):
        for choice in sources(value):
            if is_op(choice.poly.symbol, Ops.WHERE) and len(choice.inputs) == 3:
                for old in (old for side in choice.inputs[1:] for old in sources(side)):
                    if old.poly in loads:
                        return Blend(loads[old.poly], choice.inputs[0].poly)
    return None


def same_block_loads(kernel: Kernel, store: DescriptorAccess) -> dict[Poly, DescriptorAccess]:
    """By the value that each gave."""

    def block(access: DescriptorAccess) -> object:
        return access.descriptor.address, [offset.poly for offset in access.offsets]

    loads = (access for access in kernel.accesses if not access.writes and block(access) == block(store))
    return {load.access.result.poly: load for load in loads if load.access.result}


def sources(value: Num) -> list[Num]:
    """The value, and those that it may be a copy of: through casts, branches and inner choices."""
    return reachable([value], _copied)


def _copied(number: Num) -> list[Num]:
    atom = number.poly.symbol
    if is_op(atom, Ops.WHERE):
        return number.inputs[1:] if len(number.inputs) == 3 else number.inputs
    return number.inputs if is_defined(atom, Kind.CONVERSION, Kind.CAST, Kind.JOIN) else []
