"""The arguments of a drafted launch, with tensors filled to suit what the kernel does with them."""

import numpy as np
import torch
import triton.language as tl

from tileport.analysis.roles import Holds, Role
from tileport.harness.calling import OPTIONS
from tileport.harness.generate.drafting import Draft
from tileport.ir.atoms import Param
from tileport.runtime.model.formats import Array

_MOST_ELEMENTS = 1 << 20
_MAGNITUDES = {"large": 4e4, "tiny": 1e-5, "below": -3e4, "above": 3e4}


def arguments_of(draft: Draft, *, room: int, is_positive: bool) -> dict[str, object]:
    """Each tensor is flat, and `room` times as long as it is likely to need."""
    generator = np.random.default_rng(draft.rng.getrandbits(32))
    arguments: dict[str, object] = {"num_warps": 4}  # a pre-run hook may count on getting it from an autotuner
    arguments |= {name: value for name, value in draft.values.items() if name in OPTIONS}
    for parameter, role in draft.roles.of.items():
        value = draft.values[parameter]
        if role is Role.DTYPE and isinstance(value, str):
            value = getattr(tl, value)
        elif role is Role.TENSOR and value is not None:
            count = min((draft.elements(parameter) + 64) * room, _MOST_ELEMENTS) // 16 * 16
            dtype = getattr(torch, draft.dtypes[parameter])
            if draft.roles.holds[parameter] is Holds.DATA and dtype.is_floating_point:
                numbers = _floats(draft, parameter, generator.standard_normal(count, np.float32) / 2, generator)
                numbers = np.abs(numbers) / 2 + 0.05 * (draft.style.values != "zeros") if is_positive else numbers
                numbers = numbers * _MAGNITUDES.get(draft.style.values, 1)
                numbers = numbers / 100 if dtype == torch.float16 and draft.style.values == "large" else numbers
            else:
                numbers = _integers(draft, parameter, count, generator)
            value = torch.from_numpy(numbers).to(dtype, copy=True)
        arguments[parameter.name] = value
    return arguments


def _floats(draft: Draft, tensor: Param, normal: Array, generator: np.random.Generator) -> Array:
    match draft.style.values:
        case "below" | "above":  # of one sign, and beyond what stands in for infinity
            return np.abs(normal) + 1
        case "large" if draft.style.floats == "float32":  # beyond what `exp` takes, beside values that it does take
            return normal / 100
        case "ties":
            normal = np.rint(normal * 2) + 0.0
        case "zeros":  # whole rows of them
            first = int(draft.elements(tensor) * generator.choice([0, 0, 0.45]))
            normal[first : first + int(draft.elements(tensor) * 0.55) + 1] = 0
        case "special" if not draft.roles.trace.dots:  # a port may skip a block that it would multiply by zero
            places = generator.integers(0, draft.elements(tensor), 3) % len(normal)
            normal[places] = np.nan, np.inf, -np.inf
    return normal


def _integers(draft: Draft, tensor: Param, count: int, generator: np.random.Generator) -> Array:
    holds, style, longest = draft.roles.holds[tensor], draft.style, draft.longest
    numbers: Array
    if holds in (Holds.LENGTHS, Holds.BOUNDARIES):
        numbers = generator.integers(1, longest + 1, count)
        if not style.is_ragged and longest >= 32:
            numbers = generator.choice([16, 32], count)
        if style.sizes in ("over", "under") and longest > 32:
            numbers = generator.choice(range(16, longest, 16), count) + (1 if style.sizes == "over" else -1)
        if style.is_varied:  # so that the last tile has work
            numbers[0] = numbers.max()
        if draft.has_empty_slots:
            numbers[(2, 0)[style.sizes == "empty" or style.starts_empty] :: 5] = 0
        return np.cumsum(numbers) - numbers if holds is Holds.BOUNDARIES else numbers
    if holds is Holds.PAIRS:
        return np.stack(np.divmod(np.arange(count // 2), 2), axis=1).ravel()
    if holds is Holds.DISTINCT_INDICES:
        numbers, shuffled = np.arange(count), min(draft.index_count(tensor), count)
        numbers[:shuffled] = generator.permutation(shuffled)
        numbers[numbers > 0] += draft.index_limit * style.is_far
    elif style.values == "extreme" and holds is not Holds.CONDITIONS and tensor not in draft.subject.steering:
        limits = np.iinfo(draft.dtypes[tensor])
        numbers = generator.integers(limits.min, limits.max, count)
        numbers[1::3] = generator.choice([limits.min, limits.max, -1, 0], len(numbers[1::3]))
    else:
        numbers = generator.integers(0, {Holds.CONDITIONS: 2, Holds.INDICES: draft.index_limit}.get(holds, 8), count)
    if draft.has_empty_slots and tensor in draft.roles.may_be_empty and holds not in (Holds.CONDITIONS, Holds.DATA):
        numbers[1::4] = -1
    return numbers
