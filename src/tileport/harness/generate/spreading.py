"""Moves the rows of a launch's tensors gigabytes apart, so that an address in int32 wraps around.

Only the strides grow. The tensors stay small, and the hardware model takes the gaps out of each address.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch

from tileport.analysis.roles import Role, Roles
from tileport.ir.atoms import atoms

_GAP = 2**30  # elements: the stride stays an int32, and twice the stride does not
_MOST_STRIDES = 8  # that are tried one by one

Gaps = dict[str, int]  # in bytes, by tensor


def spread(
    roles: Roles, arguments: dict[str, Any], is_sound: Callable[[dict[str, Any], Gaps], bool]
) -> tuple[dict[str, Any], Gaps]:
    """With as many of its strides as the launch stays sound with."""
    chosen: list[str] = []
    for stride in [stride for stride in roles.having(Role.STRIDE) if arguments[stride] > 2][:_MOST_STRIDES]:
        chosen += [stride] * is_sound(*_moved(roles, arguments, [*chosen, stride]))
    return _moved(roles, arguments, chosen)


def at_full_size(arguments: dict[str, Any], gaps: Gaps) -> dict[str, Any]:
    """For a launch check, which may ask how far a tensor reaches."""
    return arguments | {name: torch.empty(3 * _GAP, dtype=arguments[name].dtype, device="meta") for name in gaps}


def _moved(roles: Roles, arguments: dict[str, Any], strides: Iterable[str]) -> tuple[dict[str, Any], Gaps]:
    longer = {stride: arguments[stride] + _GAP for stride in strides}
    reaches = (reach for reach in roles.reaches if longer.keys() & set(atoms(reach.offset)))
    tensors = {str(tensor): arguments.get(tensor) for reach in reaches for tensor in reach.tensors}
    return arguments | longer, {name: _GAP * one.itemsize for name, one in tensors.items() if one is not None}
