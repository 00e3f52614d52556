"""The speed of each form over the original's, as a bar chart. matplotlib is optional, so it is imported late."""

import importlib.util
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tileport.errors import InputError
from tileport.harness.timing.comparisons import ORIGINAL, Comparison

FORMATS = ("png", "svg", "pdf")


def check_can_plot(file: Path) -> None:
    """Before minutes go into timing."""
    if _format(file) not in FORMATS:
        raise InputError(f"{file}: a plot's name ends in one of .{', .'.join(FORMATS)}")
    if not file.parent.is_dir():
        raise InputError(f"cannot write {file}: its folder does not exist")
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError("--plot needs matplotlib: pip install 'tileport[plot]'")


def draw(comparisons: Sequence[tuple[str, Comparison]], title: str, file: Path, over: str = ORIGINAL) -> bytes:
    """A group of bars for each labelled launch. Whiskers reach from one quartile to the other."""
    from matplotlib.figure import Figure

    forms = list(dict.fromkeys(row.form for _, each in comparisons for row in each.rows if row.timing))
    forms = [form for form in forms if form != over]
    figure = Figure((9, 1.6 + 0.17 * len(comparisons) * (len(forms) + 1)), layout="constrained")
    axes = figure.subplots()
    for number, form in enumerate(forms):
        places, speeds, below, above = [], [], [], []
        for group, (_, comparison) in enumerate(comparisons):
            for row in (row for row in comparison.rows if row.form == form):
                if (speed := comparison.speed(row, over)) and row.timing:
                    places.append(group + (number - (len(forms) - 1) / 2) / (len(forms) + 1))
                    speeds.append(speed)
                    below.append(speed - speed * row.timing.median / row.timing.upper_quartile)
                    above.append(speed * row.timing.median / row.timing.lower_quartile - speed)
        bars = axes.barh(places, speeds, 1 / (len(forms) + 1), xerr=[below, above], label=_plain(form))
        axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(comparisons)), [_plain(label) for label, _ in comparisons])
    axes.invert_yaxis()
    axes.margins(x=0.08, y=0.02)
    axes.set(xlabel=f"speed over the {over}", title=_plain(title))
    if forms:
        figure.legend(loc="outside lower center", ncols=min(len(forms), 4))
    return _image(figure, file)


def draw_before_and_after(rows: Sequence[tuple[str, float, float]], title: str, file: Path) -> bytes:
    """Two bars of microseconds for each label, and the speed beside the second."""
    from matplotlib.figure import Figure

    labels, before, after = zip(*rows, strict=True)
    figure = Figure((9, 1.6 + 0.45 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.barh([place - 0.2 for place in range(len(rows))], before, 0.4, label="before", color="darkgrey")
    bars = axes.barh([place + 0.2 for place in range(len(rows))], after, 0.4, label="after")
    axes.bar_label(bars, [f"{old / new:.2f}" if new else "" for _, old, new in rows], padding=3, fontsize=8)
    axes.set_yticks(range(len(rows)), [*map(_plain, labels)])
    axes.invert_yaxis()
    axes.margins(x=0.08, y=0.02)
    axes.set(xlabel="µs on the card, over the workload", title=_plain(title))
    figure.legend(loc="outside lower center", ncols=2)
    return _image(figure, file)


def _image(figure: Any, file: Path) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=_format(file), dpi=120)
    return image.getvalue()


def _format(file: Path) -> str:
    return file.suffix.lower().removeprefix(".")


def _plain(text: str) -> str:
    """matplotlib reads mathematics between dollars, and leaves out of a legend what starts with an underscore."""
    return " " * text.startswith("_") + text.replace("$", r"\$")
