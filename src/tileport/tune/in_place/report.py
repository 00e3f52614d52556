"""The result of `tune --in-place`, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tileport.diagnostics.wording import counted
from tileport.harness.outcomes import Outcome
from tileport.harness.timing.comparisons import aligned
from tileport.port.policy import Placement
from tileport.tune.in_place.kernel_tuner import Result
from tileport.tune.in_place.library import Report
from tileport.tune.in_place.rewriting import OWN_SWITCH
from tileport.tune.report import kind_of_failure

WHOLE = "all kernels"
_HEADINGS = ("kernel", "launches", "µs before", "µs after", "speed", "over options", "over pointers", "")
_BAR = 30  # characters, for the heaviest kernel


def before_and_after(report: Report) -> list[tuple[str, float, float]]:
    """Each kernel, then the whole."""
    rows = [(one.kernel.name, one.before, one.after) for one in report.results]
    return [*rows, (WHOLE, sum(one.before for one in report.results), sum(one.after for one in report.results))]


def as_json(report: Report) -> dict[str, object]:
    _, before, after = before_and_after(report)[-1]
    return {
        "gpu": report.card.name,
        "triton": report.card.triton,
        "reason": report.problem,
        "resumed": report.was_resumed,
        "before_us": before,
        "after_us": after,
        "speed": before / after if after else None,
        "kernels": [_kernel_json(result) for result in report.results],
    }


def _kernel_json(result: Result) -> dict[str, object]:
    speed, over_options, over_pointers = _speeds(result)
    race, edit = result.race, result.edit
    return {
        **result.kernel.as_json(),
        "launches": result.launches,
        "before_us": result.before,
        "after_us": result.after,
        "speed": speed,
        "speed_over_tuned_original": over_options,
        "speed_over_pointers": over_pointers,
        "cpu_us": race and {"before": race.cpu(None), "after": race.cpu(result.winner)},
        "changed": edit is not None,
        "reason": result.reason,
        "forms": {name: at.value for name, at in _forms(result).items() if name != OWN_SWITCH},
        "descriptors": bool(edit and edit.design.has_descriptors),
        "persistent": bool(edit and edit.design.tile_loop),
        "cases": [
            {"when": {name: one for name, one in when.items() if one is not ...}, "set": setting}
            for when, setting in edit.cases
        ]
        if edit
        else [],
        "kept": result.kept,
        "passed_over": [*_passed_over(result)],
        "candidates": len(result.trials),
        "failures": dict(_failures([result])),
        "verified_launches": result.verified,
        "bit_for_bit": result.is_bit_for_bit,
    }


def as_lines(report: Report, is_written: bool) -> Iterator[str]:
    for result in report.results:
        yield from _kernel_lines(result)
    yield ""
    heaviest = max(result.before for result in report.results) or 1
    rows: list[Sequence[str]] = [_HEADINGS]
    for result in report.results:
        kept, whole = (round(_BAR * time / heaviest) for time in (result.after, result.before))
        speeds = (f"{speed:.2f}" if speed else "-" for speed in _speeds(result))
        times = f"{result.before:.1f}", f"{result.after:.1f}"
        rows.append((result.kernel.name, str(result.launches), *times, *speeds, ("#" * kept).ljust(whole, ".")))
    _, before, after = before_and_after(report)[-1]
    launches, speed = sum(result.launches for result in report.results), f"{before / after:.2f}" if after else "-"
    yield from aligned([*rows, (WHOLE, str(launches), f"{before:.1f}", f"{after:.1f}", speed, "", "", "")])
    yield ""
    yield f"Time on the card over all launches, from a cold cache ({report.card.name}, Triton {report.card.triton})."
    counts = "".join(f"; {count} {kind}" for kind, count in _failures(report.results).most_common())
    yield f"Tried {counted(sum(len(result.trials) for result in report.results), 'candidate')}{counts}."
    yield from (f"{'wrote' if is_written else 'would write'} {file.path}" for file in report.files)
    yield from ["No file changes."] * (not report.files)


def _kernel_lines(result: Result) -> Iterator[str]:
    if result.edit is None:
        yield f"{result.kernel}: left as it is: {result.reason}"
    else:
        design = replace(result.edit.design, placements=tuple(_forms(result).items()))
        forms = ((at.value, design.tensors(at)) for at in (Placement.HOST, Placement.DEVICE))
        parts = [f"{where} descriptors for {', '.join(names)}" for where, names in forms if names] or ["pointers"]
        parts = ["its switch, on for this chip"] if design.has_descriptors and OWN_SWITCH in _forms(result) else parts
        settings = (", ".join(f"{name}={value}" for name, value in one.items()) for _, one in result.edit.cases)
        yield f"{result.kernel}: {'; '.join(filter(None, [*parts, design.tile_loop, *dict.fromkeys(settings)]))}"
        exactness = "bit for bit" if result.is_bit_for_bit else "up to rounding"
        yield f"  equals the original {exactness} in {counted(result.verified, 'launch', 'launches')}"
    yield from (f"  {name} not searched: {why}" for name, why in result.kept.items())
    yield from (f"  passed over: {why}" for why in _passed_over(result))


def _forms(result: Result) -> dict[str, Placement]:
    return result.text.forms(result.edit.design) if result.text and result.edit else {}


def _passed_over(result: Result) -> Iterator[str]:
    yield from dict.fromkeys(f"{candidate.design}: {why}" for candidate, why in result.passed_over.items())


def _speeds(result: Result) -> tuple[float | None, float | None, float | None]:
    """Over the original, over the original with its best options, and over the best without descriptors."""
    race = result.race
    if race is None:
        return 1.0 if result.before else None, None, None
    plain = (one for one in race.labels if not one.design.has_descriptors and one not in result.passed_over)
    options, pointers = (min(map(race.total, (None, *some))) for some in ([race.options_only], plain))
    return result.before / result.after, options / result.after, pointers / result.after


def _failures(results: Sequence[Result]) -> Counter[str]:
    trials = (trial for result in results for trial in result.trials.values())
    return Counter(kind_of_failure(trial) for trial in trials if isinstance(trial, Outcome))
