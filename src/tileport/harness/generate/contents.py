"""The arguments of a drafted launch, with tensors filled to suit what the kernel does with them."""

import numpy as np
import torch
import triton.language as tl

from tileport.analysis.roles import Holds, Role
from tileport.harness.generate.drafting import INDEX_LIMIT, Draft
from tileport.ir.atoms import Param
from tileport.runtime.model.formats import Array

_MOST_ELEMENTS = 1 << 20


def arguments_of(draft: Draft, *, room: int, is_positive: bool) -> dict[str, object]:
    """Each tensor is flat, and `room` times as long as it is likely to need."""
    generator = np.random.default_rng(draft.rng.getrandbits(32))
    arguments: dict[str, object] = {"num_warps": 4}  # a pre-run hook may count on getting it from an autotuner
    for parameter, role in draft.roles.of.items():
        value = draft.values[parameter]
        if role is Role.DTYPE:
            value = getattr(tl, str(value))
        elif role is Role.TENSOR and value is not None:
            count = min((draft.elements(parameter) + 64) * room, _MOST_ELEMENTS) // 16 * 16
            dtype = getattr(torch, draft.dtypes[parameter])
            if draft.roles.holds[parameter] is Holds.DATA and dtype.is_floating_point:
                numbers = generator.standard_normal(count, np.float32) / 2
                numbers = np.abs(numbers) / 2 + 0.05 if is_positive else numbers
            else:
                numbers = _integers(draft, parameter, count, generator)
            value = torch.from_numpy(numbers).to(dtype, copy=True)
        arguments[parameter.name] = value
    return arguments


def _integers(draft: Draft, tensor: Param, count: int, generator: np.random.Generator) -> Array:
    holds, style, longest = draft.roles.holds[tensor], draft.style, draft.longest
    numbers: Array
    if holds in (Holds.LENGTHS, Holds.BOUNDARIES):
        numbers = generator.integers(1, longest + 1, count)
        if not style.is_ragged and longest >= 32:
            numbers = generator.choice([16, 32], count)
        if draft.has_empty_slots:
            numbers[2::5] = 0
        return np.cumsum(numbers) - numbers if holds is Holds.BOUNDARIES else numbers
    if holds is Holds.PAIRS:
        return np.stack(np.divmod(np.arange(count // 2), 2), axis=1).ravel()
    if holds is Holds.DISTINCT_INDICES:
        numbers, shuffled = np.arange(count), min(draft.index_count(tensor), count)
        numbers[:shuffled] = generator.permutation(shuffled)
    else:
        numbers = generator.integers(0, {Holds.CONDITIONS: 2, Holds.INDICES: INDEX_LIMIT}.get(holds, 8), count)
    if draft.has_empty_slots and tensor in draft.roles.may_be_empty and holds not in (Holds.CONDITIONS, Holds.DATA):
        numbers[1::4] = -1
    return numbers
