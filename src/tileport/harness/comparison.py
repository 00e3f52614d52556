"""Compares the memory that the port left with the memory that the original left."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from tileport.harness.expectation import Expectation
from tileport.harness.outcomes import Outcome, Reference
from tileport.harness.staging import Buffer
from tileport.harness.tolerances import Tolerance


def compare(
    buffers: Sequence[Buffer],
    expected: Expectation,
    reference: Reference,
    port_wrote: Sequence[torch.Tensor],
    tolerances: Sequence[Tolerance] = (),
) -> Outcome:
    """A float that both kernels wrote may differ by what any of the tolerances allows, and a NaN is any NaN."""
    outcome = Outcome("equal")
    for number, buffer in enumerate(buffers):
        if torch.equal(buffer.whole, expected.after[number]):
            continue
        wrong = by_element(buffer.whole != expected.after[number], buffer.dtype)
        written = by_element(expected.written[number], buffer.dtype)
        ours, theirs = expected.after[number].view(buffer.dtype), buffer.whole.view(buffer.dtype)
        both_wrote = written & by_element(port_wrote[number], buffer.dtype)
        if buffer.dtype.is_floating_point:
            wide = torch.float64 if buffer.dtype == torch.float64 else torch.float32
            # A descriptor's atomic adds -0.0 to masked lanes, which renames a NaN.
            renamed = both_wrote | ~written & ("atomic add" in reference.reorderable)
            wrong &= ~(renamed & ours.to(wide).isnan() & theirs.to(wide).isnan())
            for tolerance in tolerances:
                allowed, rule = tolerance(number, ours, written)
                gap = (ours.to(wide) - theirs.to(wide)).abs()
                close = wrong & both_wrote & gap.isfinite() & (gap <= allowed)
                wrong &= ~close
                if close.any() and (largest := float(gap[close].max())) >= outcome.largest_difference:
                    outcome.reordered, outcome.largest_difference = reference.reorderable, largest
                    outcome.tolerance = rule
        for kind, where in (
            ("changed", wrong & ~written),
            ("unwritten", wrong & written & ~both_wrote),
            ("value", wrong & both_wrote),
        ):
            if where.any():
                outcome.differences.append(_difference(kind, buffer, where, ours, theirs))
    if outcome.differences:
        return Outcome("different", _describe(outcome.differences[0]), differences=outcome.differences)
    return outcome


def by_element(per_byte: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return per_byte.view(-1, dtype.itemsize).any(dim=1)


def is_evidence(buffers: Sequence[Buffer], expected: Expectation) -> bool:
    """Two kernels that write nothing, or nothing but NaN, have not been shown to agree."""
    for buffer, after, written in zip(buffers, expected.after, expected.written, strict=True):
        elements = by_element(written, buffer.dtype)
        if elements.any() and (elements & ~after.view(buffer.dtype).float().isnan()).any():
            return True
    return False


def _difference(
    kind: str, buffer: Buffer, where: torch.Tensor, ours: torch.Tensor, theirs: torch.Tensor
) -> dict[str, Any]:
    elements = where.nonzero().flatten()
    first, size = int(elements[0]), buffer.dtype.itemsize
    byte = first * size - buffer.start
    indices = {name: _index_in(view, byte) for name, view in buffer.views.items()}
    starts = {name: view.storage_offset() * view.element_size() for name, view in buffer.views.items()}
    name = max(starts, key=lambda name: (indices[name] is not None, starts[name] <= byte, starts[name]), default="?")
    gap = (ours.double()[elements] - theirs.double()[elements]).abs().nan_to_num(math.inf, math.inf).max()
    return {
        "kind": kind,
        "argument": name,
        "elements": len(elements),
        "first_index": indices.get(name),  # None: outside the argument's own view
        "first_byte": byte,
        "original": _number(ours[first : first + 1]),
        "port": _number(theirs[first : first + 1]),
        "largest_difference": _number(gap),
    }


def _number(element: torch.Tensor) -> float | str:
    value = (element.double() if element.is_floating_point() else element).item()
    return value if math.isfinite(value) else repr(value)  # JSON has no NaN


def _index_in(view: torch.Tensor, byte: int) -> list[int] | None:
    rest = byte // view.element_size() - int(view.storage_offset())
    index = [0] * view.dim()
    for axis in sorted(range(view.dim()), key=view.stride, reverse=True):
        if view.stride(axis) and rest >= 0:
            index[axis] = min(rest // view.stride(axis), view.size(axis) - 1)
            rest -= index[axis] * view.stride(axis)
    return index if rest == 0 and view.numel() else None


def _describe(difference: dict[str, Any]) -> str:
    name, index, count = difference["argument"], difference["first_index"], difference["elements"]
    first = (
        f"{name}{index}" if index is not None else f"byte {difference['first_byte']} of its storage, outside the view"
    )
    elements = f"{count} element{'s' * (count != 1)} of `{name}`"
    if difference["kind"] == "changed":
        return f"the port changes {elements} that the original leaves alone, first at {first}"
    if difference["kind"] == "unwritten":
        return f"the port does not write {elements} that the original writes, first at {first}"
    ours, theirs, gap = (difference[key] for key in ("original", "port", "largest_difference"))
    ours, theirs, gap = (f"{value:.8g}" if isinstance(value, float) else value for value in (ours, theirs, gap))
    return f"the kernels disagree on {elements}, by up to {gap}; {first} is {theirs}, and should be {ours}"
