"""How far a float may differ where the port adds the original's terms up in another order."""

import collections
from collections.abc import Callable, Sequence

import numpy as np
import torch

from tileport.harness.outcomes import Reference
from tileport.harness.staging import Buffer

# From a buffer's number, the original's elements and which of them it wrote: what each may differ by, and the rule.
Tolerance = Callable[[int, torch.Tensor, torch.Tensor], tuple[torch.Tensor, str]]
_Sums = Sequence[tuple[tuple[int, ...], int]]

_SUM_ERROR = 128  # in steps of fp32 or fp64: what a long sum can gather when its order changes
_SENTINEL = 1e4  # masked scores and the like must not widen the tolerance of ordinary values


def is_reordered(ours: _Sums, theirs: _Sums) -> bool:
    """Whether two runs group their terms otherwise, or take the same sums in another order."""
    if collections.Counter(grouping for grouping, _ in ours) != collections.Counter(grouping for grouping, _ in theirs):
        return True
    first, second = collections.Counter(ours), collections.Counter(theirs)
    common = {one for one, count in first.items() if second[one] == count}
    return [one for one in ours if one in common] != [one for one in theirs if one in common]


def by_terms(buffers: Sequence[Buffer], file: str) -> Tolerance:
    """The radii that the hardware model has saved: one for each element of a storage that has any."""
    with np.load(file, allow_pickle=False) as saved:
        radii = {int(number): torch.from_numpy(saved[number]) for number in saved}

    def tolerance(number: int, ours: torch.Tensor, _written: torch.Tensor) -> tuple[torch.Tensor, str]:
        allowed = torch.zeros(len(ours), dtype=torch.float64, device=ours.device)
        if number in radii:
            first = buffers[number].start // ours.element_size()
            allowed[first : first + len(radii[number])] = radii[number]
        return allowed, f"by each element's own terms, {float(allowed.max()):.2g} at most"

    return tolerance


def by_storage(reference: Reference) -> Tolerance:
    """For the card, which does not show an element's terms. The rest of the output stands in for them."""

    def tolerance(number: int, ours: torch.Tensor, written: torch.Tensor) -> tuple[torch.Tensor, str]:
        step, wide = torch.finfo(ours.dtype).eps, torch.float64 if ours.dtype == torch.float64 else torch.float32
        slack = max(_SUM_ERROR * torch.finfo(wide).eps, 2 * reference.narrowest_step)
        noise = 4 * reference.noise[number] if reference.noise else 0.0
        subnormal_step = torch.finfo(ours.dtype).tiny * step
        size = ours.to(wide).abs()
        ordinary = size[written & (size > 0) & (size < _SENTINEL)]
        typical = float(ordinary.double().square().mean().sqrt()) if len(ordinary) else 0.0
        rule = f"{step:.2g} |x| + {slack:.2g} max(|x|, {typical:.2g})" + (f" + {noise:.2g}" if noise else "")
        return step * size + slack * size.clamp(min=typical) + max(noise, subnormal_step), rule

    return tolerance
