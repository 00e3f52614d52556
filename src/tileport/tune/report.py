"""The result of tune, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator

from tileport.diagnostics.wording import counted
from tileport.harness.outcomes import Outcome
from tileport.harness.timing.comparisons import ORIGINAL, comparison_json, comparison_lines, footnotes
from tileport.tune.launch_options import Dtype
from tileport.tune.session import TUNED_ORIGINAL, Result, Tuner

_FAILURES = {
    "refused": "were refused",
    "rejected": "turned the launch down",
    "resources": "did not fit",
    "compile-error": "did not compile",
    "crash": "crashed",
    "skipped": "were skipped after a crash",
    "unspecialized": "could not be warp-specialised",
}
_SLOWER = 0.98


def as_json(tuner: Tuner, result: Result) -> dict[str, object]:
    design = result.winner.design
    return {
        "forms": {name: placement.value for name, placement in design.placements},
        "warp_specialize": design.warp_specialize,
        "options": [
            {
                "when": {name: value.name if isinstance(value, Dtype) else value for name, value in when.items()},
                **chosen,
            }
            for when, chosen in result.winner.cases
        ],
        "speed": result.speed(ORIGINAL),
        "speed_over_tuned_original": result.speed(TUNED_ORIGINAL),
        "verified_launches": result.verified,
        "candidates": tuner.measurer.tried,
        "budget_ran_out": tuner.ran_out,
        "launches": [comparison_json(comparison) for comparison in result.comparisons],
    }


def as_lines(tuner: Tuner, result: Result) -> Iterator[str]:
    kernel, speed, tuned = tuner.original.kernel, result.speed(ORIGINAL), result.speed(TUNED_ORIGINAL)
    yield str(kernel)
    for comparison in result.comparisons:
        yield from comparison_lines(comparison)
    failures = Counter(map(kind_of_failure, tuner.measurer.failures.values()))
    counts = "".join(f"; {count} {kind}" for kind, count in failures.most_common())
    yield f"Tried {tuner.measurer.tried} candidates{' before the budget ran out' * tuner.ran_out}{counts}."
    for trial, outcome in tuner.measurer.failures.items():
        if kind_of_failure(outcome) in ("crashed", "gave other results"):
            yield f"  {trial.design} with {_spelt(vars(trial.options))}: {outcome.reason}"
    for design, reason in result.passed_over.items():
        yield f"Passed over: {design}: {reason}"
    options = "; ".join(dict.fromkeys(_spelt(dict(chosen)) for _, chosen in result.winner.cases))
    yield f"Winner: {result.winner.design}, with {options or 'the options that its launches give'}."
    exactness = "bit for bit" if result.is_bit_for_bit else "up to rounding"
    yield f"It equals the original {exactness} in {counted(result.verified, 'launch', 'launches')}."
    if speed and tuned:
        yield f"It runs at {speed:.2f} times the original's speed, and {tuned:.2f} times the tuned original's."
    if speed and speed < _SLOWER:
        yield "warning: the winner is slower than the original"
    yield from footnotes(result.comparisons, tuner.lab.card)


def kind_of_failure(outcome: Outcome) -> str:
    return _FAILURES.get(outcome.fault or "", "gave other results" if outcome.differences else "could not be run")


def _spelt(options: dict[str, int]) -> str:
    return ", ".join(f"{name}={value}" for name, value in options.items())
