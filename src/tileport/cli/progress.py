"""The progress bar, which is drawn on a terminal only."""

import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import click

from tileport.cli.output import printable

_FILES_WORTH_A_BAR = 10
_STEPS = 200


@contextmanager
def progress_bar(logs: bool = False) -> Iterator[Callable[[str, float, float], None]]:
    """Yields a function of a description, the work done and the total. With `logs`, a file gets each description."""
    shown, draw = ("", -1), None

    def show(description: str, done: float, total: float) -> None:
        nonlocal shown, draw
        state = description, int(_STEPS * done / (total or 1))
        if sys.stderr.isatty() and state != shown:
            draw = draw or _start_bar(cleanup)  # not before the user's command has finished with the terminal
            draw(printable(description), done, total)
        elif logs and description != shown[0]:
            click.echo(printable(description), err=True)
        shown = state

    with ExitStack() as cleanup:
        yield show


@contextmanager
def file_progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields the function that counts one file as done."""
    done = itertools.count(1)
    with progress_bar() as show:
        yield lambda: show(title, next(done), total) if total >= _FILES_WORTH_A_BAR else None


def _start_bar(cleanup: ExitStack) -> Callable[[str, float, float], None]:
    from rich.console import Console  # slow to import
    from rich.progress import Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:]
    # No thread redraws it, since workers may be forked.
    bar = cleanup.enter_context(Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False))
    task = bar.add_task("")
    return lambda text, done, total: bar.update(task, description=text, completed=done, total=total, refresh=True)
