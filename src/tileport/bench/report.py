"""The results of bench, as text and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from tileport.bench.pool import Card
from tileport.bench.session import Comparison, KernelResult, Report, Row
from tileport.harness.recording import RecordedLaunch
from tileport.verify.report import describe_launch

GENERATED_NOTE = "Generated launches are too small to show speed. Give a command with your own sizes after `--`."
_HEADINGS = ("form", "µs", "spread", "speed", "GB/s", "CPU µs", "result")


def as_json(report: Report) -> dict[str, object]:
    kernels = [
        {
            "name": result.original.kernel.name,
            "file": str(result.original.kernel.file),
            "line": result.original.kernel.line,
            "reason": result.original.setback,
            "refused": result.refusals,
            "launches": [comparison_json(comparison) for comparison in result.comparisons],
        }
        for result in report.kernels
    ]
    return {"gpu": report.card.name, "triton": report.card.triton, "kernels": kernels, "problems": report.problems}


def comparison_json(comparison: Comparison) -> dict[str, object]:
    return {
        "launch": describe_launch(comparison.task.launch),
        "generated": comparison.task.launch.is_generated,
        "forms": [_row_json(comparison, row) for row in comparison.rows],
    }


def _row_json(comparison: Comparison, row: Row) -> dict[str, object]:
    timing, footprint = row.timing, row.check.footprint
    return {
        "form": row.form,
        "verdict": row.check.outcome.verdict,
        "reason": row.check.outcome.reason,
        "median_us": timing and timing.median,
        "spread": timing and timing.spread,
        "samples": timing and timing.samples,
        "speed": comparison.speed(row),
        "gb_per_s": timing and timing.gigabytes_per_second,
        "cpu_us": timing and timing.cpu,
        "compiled": footprint and asdict(footprint),
    }


def as_lines(report: Report) -> Iterator[str]:
    for result in report.kernels:
        yield from _kernel_lines(result)
    yield from report.problems
    if any(each.task.launch.is_generated for result in report.kernels for each in result.comparisons):
        yield GENERATED_NOTE
    yield method_line(report.card)


def method_line(card: Card) -> str:
    return f"Medians from a cold cache; speed is over the original's ({card.name}, Triton {card.triton})"


def _kernel_lines(result: KernelResult) -> Iterator[str]:
    kernel, setback = result.original.kernel, result.original.setback
    yield f"{kernel.file}:{kernel.line}: {kernel.name}" + f": {setback}" * bool(setback)
    for form, reason in result.refusals.items():
        yield f"  {form} is refused: {reason}"
    for comparison in result.comparisons:
        yield from comparison_lines(comparison)


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    yield f"  launch: {describe_launch(comparison.task.launch)}"
    yield from (f"    {line}" for line in aligned([_HEADINGS, *(_cells(comparison, row) for row in comparison.rows)]))
    yield ""


def _cells(comparison: Comparison, row: Row) -> Sequence[str]:
    outcome, timing, speed = row.check.outcome, row.timing, comparison.speed(row)
    if outcome.verdict != "equal":
        result = f"{outcome.verdict}: {outcome.reason}"
    elif not row.check.is_evidence:
        result = "equal, but the original wrote nothing to compare"
    else:
        result = "equal up to rounding" if outcome.reordered else "equal"
    if timing is None:
        return (row.form, *"-" * 5, result)
    figures = f"{timing.median:.1f}", f"{timing.spread:.1%}", f"{speed:.2f}" if speed else "-"
    return (row.form, *figures, f"{timing.gigabytes_per_second:.0f}", f"{timing.cpu or 0:.1f}", result)


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first and the last column are text, and those between are figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *figures, last in rows:
        yield "  ".join([first.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), last]).rstrip()


def largest_tensor(launch: RecordedLaunch) -> str:
    """A short name for a launch."""
    values = (*launch.args, *launch.kwargs.values())
    tensors = [value for value in values if isinstance(value, dict) and value.get("type") == "tensor"]
    largest = max(tensors, key=lambda tensor: launch.storages[tensor["storage"]]["size"], default=None)
    return f"{largest['dtype'].removeprefix('torch.')}{largest['shape']}" if largest else f"grid {launch.grid}"
