"""The forms of a kernel side by side on one launch, as a table and as JSON."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

from tileport.harness.session import Task
from tileport.harness.timing.runs import Card, Check, Timing

ORIGINAL = "original"
_HEADINGS = ("form", "µs", "spread", "speed", "GB/s", "CPU µs", "result")


@dataclass
class Row:
    form: str
    check: Check
    timing: Timing | None = None


@dataclass
class Comparison:
    """The forms of one launch. The original comes first."""

    task: Task
    rows: list[Row]

    def row(self, form: str) -> Row:
        return next(row for row in self.rows if row.form == form)

    def speed(self, row: Row, over: str = ORIGINAL) -> float | None:
        base = self.row(over).timing
        return base.median / row.timing.median if base and row.timing else None


def comparison_json(comparison: Comparison) -> dict[str, object]:
    return {
        "launch": comparison.task.launch.describe(),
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


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    yield f"  launch: {comparison.task.launch.describe()}"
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


def footnotes(comparisons: Iterable[Comparison], card: Card) -> Iterator[str]:
    if any(comparison.task.launch.is_generated for comparison in comparisons):
        yield "Generated launches are too small to show speed. Give a command with your own sizes after `--`."
    yield f"Medians from a cold cache; speed is over the original's ({card.name}, Triton {card.triton})"
