"""What the commands that run kernels share: where launches come from, the choice of a Python, and progress."""

import importlib.util
import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from tileport.cli.output import printable
from tileport.errors import InputError
from tileport.harness.command import wrapper_command
from tileport.harness.settings import Settings, default_jobs, pythons_for
from tileport.verify.pairing import Subject

_Command = TypeVar("_Command", bound=Callable[..., None])
_PATH = click.Path(path_type=Path)
_LAUNCH_OPTIONS = (
    click.option("--generate", is_flag=True, help="Generate launches even for a folder that has a wrapper.py."),
    click.option("--save", type=_PATH, metavar="DIR", help="Keep the recording in DIR."),
    click.option("--replay", type=_PATH, metavar="DIR", help="Use a saved recording in place of a command."),
    click.option("--python", metavar="EXE", help="The Python for the command and the kernels."),
    click.option("--no-autotune", is_flag=True, help="On a GPU, take each kernel's first config, as a CPU run does."),
    click.option(
        "--jobs",
        "-j",
        type=click.IntRange(1),
        default=default_jobs,
        help="Worker processes.  [default: the cores, at most 16]",
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 1e6, min_open=True),
        default=600,
        show_default=True,
        metavar="SECONDS",
        help="For one run of one kernel.",
    ),
)


class WithTrailingCommand(click.Command):
    """click drops `--`, which here divides the paths from the user's command."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["words"] = args[split + 1 :]
        return rest


def find_python(name: str) -> str:
    found = shutil.which(name)
    if found is None:
        raise InputError(f"cannot find the Python {name}")
    return os.path.abspath(found)  # not resolved: a virtual environment is a link


def default_python(words: list[str]) -> str:
    if words and os.path.dirname(words[0]) and os.path.basename(words[0]).startswith("python"):
        return find_python(words[0])
    if importlib.util.find_spec("triton"):
        return sys.executable
    return find_python(shutil.which("python") or shutil.which("python3") or sys.executable)


def launch_options(command: _Command) -> _Command:
    for option in reversed(_LAUNCH_OPTIONS):
        command = option(command)
    return command


def timing_settings(
    subject: Subject, words: list[str], python: str | None, no_autotune: bool, jobs: int, timeout: float, repeats: int
) -> Settings:
    """Forms that are timed side by side share one process, and so one Python."""
    executable = find_python(python) if python else default_python(words)
    pythons = pythons_for(subject, executable, executable)
    return Settings(*pythons, "cuda", None, not no_autotune, repeats, jobs, timeout, launches=4)


def choose_launches(
    subject: Subject, words: list[str], generate: bool, save: Path | None, replay: Path | None, settings: Settings
) -> list[list[str]]:
    """The commands to record. This also settles which of the subject's kernels get generated launches."""
    if replay and (words or save):
        raise InputError("--replay takes the place of a command, and of --save")
    if generate and (words or replay):
        raise InputError("--generate takes the place of a command, and of --replay")
    if words or replay:
        subject.unscripted = []
    elif generate or not (subject.wrappers or subject.is_package):
        subject.wrappers, subject.unscripted = [], [pair for pair in subject.pairs if pair.port and not pair.is_helper]
    commands = [words] if words else [wrapper_command(wrapper, settings) for wrapper in subject.wrappers if not replay]
    if not commands and not replay and not subject.unscripted:
        raise InputError("nothing launches the kernels: give a command after `--`, such as `-- pytest tests`")
    return commands


@contextmanager
def progress_bar(logs: bool = False) -> Iterator[Callable[[str, float, float], None]]:
    """With `logs`, each new description is printed where there is no terminal to draw on."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(*columns, console=console, transient=True)
    task = bar.add_task("")

    def show(description: str, done: float, total: float) -> None:
        description = printable(description)
        if console.is_terminal:
            bar.start()  # not before the command has finished with the terminal
        elif logs and description != bar.tasks[0].description:
            click.echo(description, err=True)
        bar.update(task, description=description, completed=done, total=total)

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


@contextmanager
def interruptible() -> Iterator[None]:
    """A job's time limit then acts as Ctrl-C does, so that workers stop."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
