"""Replays a launch on the GPU."""

from typing import Any

import torch
import triton

from tileport.backends.chips import FIRST_TMA_CAPABILITY
from tileport.harness.comparison import by_element, compare, is_evidence
from tileport.harness.expectation import Expectation, noise
from tileport.harness.outcomes import Outcome, Reference, Stop
from tileport.harness.rounding import has_narrow_sum, narrowest_step, reorderable_operations
from tileport.harness.staging import Stage
from tileport.harness.tolerances import Tolerance, by_storage, by_terms
from tileport.runtime.calls import entry_of

RUNS = 3  # a race may not show the first time


def descriptor_gpu() -> str | None:
    """Without TMA descriptors are compiled to pointers, so a run there says nothing about them."""
    is_nvidia = torch.version.cuda and torch.cuda.is_available()
    if is_nvidia and torch.cuda.get_device_capability() >= divmod(FIRST_TMA_CAPABILITY, 10):
        triton.runtime.driver.active.get_current_target()  # slow the first time
        return torch.cuda.get_device_name()
    return None


def run_original(stage: Stage) -> tuple[Expectation, Reference]:
    before = stage.images()
    ir = _launch(stage, before).asm["ttir"]
    after = stage.images()
    expected = Expectation(before, after, _changed(stage, before))
    reference = Reference(False, reorderable_operations(ir), narrowest_step(ir), [0.0] * len(before))
    reference.has_narrow_sum = has_narrow_sum(ir)
    for _ in range(RUNS):
        _launch(stage, before)
        _measure_noise(stage, expected, reference)
    for number, buffer in enumerate(stage.buffers):
        # Integers that are only read may be indices, which must stay valid.
        if buffer.dtype.is_floating_point or expected.written[number].any():
            _hide_stale_bytes(stage, expected, reference, number)
    reference.is_evidence = is_evidence(stage.buffers, expected)
    return expected, reference


def run_port(stage: Stage, expected: Expectation, reference: Reference, runs: int = RUNS, radii: str = "") -> Outcome:
    """`radii` is a file that the hardware model has written for this launch."""
    outcomes, tolerances = [], [*_tolerances(reference), *([by_terms(stage.buffers, radii)] if radii else [])]
    for _ in range(runs):
        _launch(stage, expected.before)
        outcomes.append(compare(stage.buffers, expected, reference, _may_have_written(stage, expected), tolerances))
    return max(outcomes, key=lambda run: (run.verdict != "equal", run.largest_difference, bool(run.reordered)))


def _tolerances(reference: Reference) -> list[Tolerance]:
    return [by_storage(reference)] if reference.reorderable else []


def _launch(stage: Stage, images: list[torch.Tensor]) -> Any:
    stage.restore(images)
    compiled = entry_of(stage.kernel).run(*stage.args, grid=stage.grid, warmup=False, **stage.kwargs)
    torch.cuda.synchronize()
    return compiled


def _changed(stage: Stage, before: list[torch.Tensor]) -> list[torch.Tensor]:
    """By byte: whether the element that it belongs to has changed."""
    return [
        by_element(buffer.whole != image, buffer.dtype).repeat_interleave(buffer.dtype.itemsize)
        for buffer, image in zip(stage.buffers, before, strict=True)
    ]


def _may_have_written(stage: Stage, expected: Expectation) -> list[torch.Tensor]:
    """The card does not say who wrote what. In place, a port may write the very value that was there."""
    masks = []
    for changed, written in zip(_changed(stage, expected.before), expected.written, strict=True):
        missed = int((written & ~changed).sum())
        masks.append(changed if missed * 2 > int(written.sum()) else changed | written)
    return masks


def _measure_noise(stage: Stage, expected: Expectation, reference: Reference) -> None:
    for number, (buffer, first) in enumerate(zip(stage.buffers, expected.after, strict=True)):
        if torch.equal(buffer.whole, first):
            continue
        if "atomic add" not in reference.reorderable or not buffer.dtype.is_floating_point:
            reason = f"two runs of the original leave different values in `{next(iter(buffer.views))}`"
            raise Stop(Outcome("inconclusive", reason, "race"))
        gap = buffer.whole.view(buffer.dtype).double() - first.view(buffer.dtype).double()
        reference.noise[number] = max(reference.noise[number], float(gap.nan_to_num(0, 0, 0).abs().max()))
        expected.written[number] |= _changed(stage, expected.before)[number]


def _hide_stale_bytes(stage: Stage, expected: Expectation, reference: Reference, number: int) -> None:
    """Zeros or an earlier result would hide a spilled or a missing store: fill what the original does not read.

    Trial shows what that is: all of the buffer, what it does not write, or what lies outside the arguments' views.
    """
    buffer, image = stage.buffers[number], expected.before[number]
    pattern = noise(len(image), number, with_nan=False, device=stage.device)
    if not buffer.dtype.is_floating_point:  # small values, in case they are indices after all
        pattern = (image.view(buffer.dtype) == 0).to(buffer.dtype).view(torch.uint8)
    for attempt in ("all", "unwritten", "outside"):
        keep = _inside_views(stage, number) if attempt == "outside" else expected.written[number] & (attempt != "all")
        before = [*expected.before[:number], image.where(keep, pattern), *expected.before[number + 1 :]]
        _launch(stage, before)
        written = [*expected.written]
        if attempt == "all":  # this also shows the stores that changed nothing before
            changed = _changed(stage, before)[number]
            written[number] = expected.written[number] | changed
            if buffer.dtype.is_floating_point and "atomic add" not in reference.reorderable:
                expected.written[number] = written[number]
        after = [old.where(mask, new) for old, mask, new in zip(expected.after, written, before, strict=True)]
        outcome = compare(
            stage.buffers, Expectation(before, after, written), reference, written, _tolerances(reference)
        )
        if outcome.verdict == "equal":
            expected.before, expected.after = before, stage.images()
            expected.written = [old | new for old, new in zip(written, _changed(stage, before), strict=True)]
            return


def _inside_views(stage: Stage, number: int) -> torch.Tensor:
    buffer = stage.buffers[number]
    inside = torch.zeros_like(buffer.whole, dtype=torch.bool)
    for view in buffer.views.values():
        size = view.element_size()
        strides = [stride * size for stride in view.stride()]
        inside.as_strided([*view.shape, size], [*strides, 1], buffer.start + view.storage_offset() * size).fill_(True)
    return inside
