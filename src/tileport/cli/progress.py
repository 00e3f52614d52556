"""A progress bar, on a terminal only."""

import contextlib
import sys
from collections.abc import Callable, Iterator

_FILES_WORTH_A_BAR = 10


@contextlib.contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields the function that counts one file as done."""
    if total < _FILES_WORTH_A_BAR or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    # No thread redraws it, since the workers are forked.
    with Progress(console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task, step = bar.add_task(title, total=total), total // 200 + 1

        def advance() -> None:
            bar.update(task, advance=1, refresh=bar.tasks[0].completed % step == 0)

        yield advance
