"""`tileport verify`: the original against its port, on the user's own launches or on generated ones."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from tileport.cli.launching import WithTrailingCommand, default_python, find_python
from tileport.cli.output import EXIT_FINDING, json_option, print_json, printable
from tileport.errors import InputError
from tileport.runtime.verify import pairing, report, session
from tileport.runtime.verify.command import wrapper_command
from tileport.runtime.verify.settings import Settings, pythons_for
from tileport.runtime.verify.trees import pair_trees

_ARCHES = ["sm_80", "sm_90", "sm_100", "sm_120", "none"]
_PATH = click.Path(path_type=Path)


@click.command("verify", cls=WithTrailingCommand, short_help="Check that a port gives its original's results.")
@click.argument("paths", nargs=-1, type=_PATH, metavar="PATH... [-- COMMAND...]")
@click.option("--ports", type=_PATH, metavar="DIR", help="Pair every port in DIR with the original its header names.")
@click.option("--generate", is_flag=True, help="Generate launches even for a folder that has a wrapper.py.")
@click.option(
    "--launches", type=click.IntRange(1, 1000), default=8, show_default=True, help="Launches to generate for a kernel."
)
@click.option("--save", type=_PATH, metavar="DIR", help="Keep the recording in DIR.")
@click.option("--replay", type=_PATH, metavar="DIR", help="Use a saved recording in place of a command.")
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="auto: a GPU if it has TMA.")
@click.option("--arch", type=click.Choice(_ARCHES), help="What a CPU run compiles the port for.  [default: sm_90]")
@click.option("--python", metavar="EXE", help="The Python for the command and the original.")
@click.option("--port-python", metavar="EXE", help="The Python for the port.  [default: the same]")
@click.option("--no-autotune", is_flag=True, help="On a GPU, take each kernel's first config, as a CPU run does.")
@click.option(
    "--repeats",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="Launches to keep of those that differ only in their tensors' contents.",
)
@click.option("--jobs", "-j", type=click.IntRange(1), help="Replays at a time.  [default: the cores, at most 16]")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="For one run of one kernel.",
)
@json_option
def command(
    paths: tuple[Path, ...],
    words: list[str],
    ports: Path | None,
    generate: bool,
    launches: int,
    save: Path | None,
    replay: Path | None,
    device: str,
    arch: str | None,
    python: str | None,
    port_python: str | None,
    no_autotune: bool,
    repeats: int,
    jobs: int | None,
    timeout: float,
    as_json: bool,
) -> None:
    """Record the kernel launches that COMMAND makes, replay each with the original and with the port from the same
    memory, and compare every byte. COMMAND may launch either kernel. With no COMMAND and no wrapper.py, launches are
    generated from the original's source.

    Without a GPU the kernels run under a model of the H100, and the port is also compiled. Each kernel is equal,
    different or inconclusive. Exit 0 only if all are equal.

    \b
    Examples:
      tileport verify kernels/rms_norm                       (runs its wrapper.py)
      tileport verify kernels/rms_norm -- pytest tests/test_rms_norm.py
      tileport verify softmax.py softmax_td.py               (generates launches)
      tileport verify softmax.py softmax_td.py -- python train.py --steps 1
      tileport verify --ports ports/ -- python run_all_ops.py
      tileport verify old/fla new/fla --port-python triton39/bin/python -- pytest tests/ops
    """
    subject = _subject(paths, ports)
    executable = find_python(python) if python else default_python(words)
    settings = Settings(
        *pythons_for(subject, executable, find_python(port_python) if port_python else executable),
        device,
        arch,
        autotune=not no_autotune,
        repeats=repeats,
        jobs=jobs or min(_cores(), 16),
        timeout=timeout,
        launches=launches,
    )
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

    with _progress_bar() as show, _interruptible():
        result = session.verify(subject, commands, replay or save, settings, show)
    if as_json:
        print_json(report.as_json(result))
    else:
        click.echo(printable("\n".join(report.as_lines(result))))
    if result.was_interrupted:
        raise KeyboardInterrupt
    sys.exit(0 if result.verdict == "equal" else EXIT_FINDING)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    console = Console(stderr=True)
    bar = Progress("Replaying", BarColumn(), MofNCompleteColumn(), console=console, transient=True)
    replays = bar.add_task("")

    def show(done: int, total: int) -> None:
        if console.is_terminal:
            bar.start()  # not before the command has finished with the terminal
        bar.update(replays, completed=done, total=total)

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


@contextmanager
def _interruptible() -> Iterator[None]:
    """A job's time limit then acts as Ctrl-C does: workers stop, and the verdicts so far are printed."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _subject(paths: tuple[Path, ...], ports: Path | None) -> pairing.Subject:
    if ports:
        if paths:
            raise InputError("--ports takes no other path; put the command after `--`")
        return pairing.pair_by_headers(ports)
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist" + "; put the command after `--`" * (missing[0] != paths[0]))
    if len(paths) == 2 and all(path.is_file() for path in paths):
        return pairing.Subject(pairing.pair_files(*paths))
    if not paths or not all(path.is_dir() for path in paths):
        raise InputError("give kernel folders, an original file and its port, or a package and its migrated copy")
    if len(paths) == 2 and not any((path / pairing.PORT_FILE).exists() for path in paths):
        return pair_trees(*paths)
    return pairing.pair_folders(paths)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
