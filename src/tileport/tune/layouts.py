"""A recorded launch shows which stride of a tensor is 1, where the source leaves the converter to guess."""

from collections.abc import Mapping
from typing import Any

from tileport.descriptors.plan.mixtures import tensors_of
from tileport.descriptors.plan.model import KernelPlan
from tileport.descriptors.plan.strides import addresses, stride_arguments
from tileport.ir.atoms import Param, axes, lone, only_on_device
from tileport.ir.poly import ONE
from tileport.ir.requirements import Need

Contiguous = tuple[tuple[str, str], ...]


def corrected_strides(plan: KernelPlan | None, arguments: Mapping[str, Any]) -> Contiguous:
    """As for `--contiguous`, for each tensor whose port would reject the launch for its layout."""
    if plan is None:
        return ()
    choices, found = stride_arguments(plan.trace), dict[str, str]()
    for planned in plan.accesses:
        units = (one.value for one in planned.requirements if one.need is Need.EQUALS and one.bound == ONE)
        if any(arguments.get(guess.name, 1) != 1 for unit in units if (guess := lone(unit, Param))):
            pointer = planned.access.arguments["pointer"]
            steps = (pair for address in addresses(pointer) for pair in address.collect(only_on_device).items())
            along_axes = {lone(step, Param) for index, step in steps if axes(index)}
            tensors = map(str, tensors_of(plan.trace, pointer) or ())
            pairs = ((tensor, stride) for tensor in tensors for stride in choices.get(tensor, ()))
            found.update(pair for pair in pairs if pair[1] in along_axes and arguments.get(pair[1]) == 1)
    return tuple(sorted(found.items()))
