"""The compiler may fuse a multiplication and an addition in one kernel and not in the other."""

from collections.abc import Callable

from tileport.harness.outcomes import Outcome


def excuse_fusion(outcome: Outcome, compare: Callable[[bool], Outcome]) -> Outcome:
    """`compare` replays the launch on the card once more, with fusion switched off if it is given True."""
    if not outcome.differences or any(difference["kind"] != "value" for difference in outcome.differences):
        return outcome
    unfused = compare(True)
    # A race can differ in one run and not in the next. Fusion gives the same difference every time.
    if unfused.verdict != "equal" or compare(False).differences != outcome.differences:
        return outcome
    gaps = [difference["largest_difference"] for difference in outcome.differences]
    if not all(isinstance(gap, float) for gap in gaps):
        return outcome
    unfused.reordered = sorted({*unfused.reordered, "fused multiply-add"})
    unfused.largest_difference = max(gaps)
    unfused.tolerance = f"{unfused.tolerance or 'no difference'} with enable_fp_fusion=False"
    return unfused
