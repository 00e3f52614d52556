"""What the commands that run kernels share: where launches come from, and the choice of a Python."""

import importlib.util
import os
import re
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from tileport.cli.options import PATH, together
from tileport.errors import InputError
from tileport.harness.workload import Settings, Workload, default_jobs

launch_options = together(
    click.option(
        "--generate", is_flag=True, help="Generate launches, in place of a wrapper.py or for what COMMAND misses."
    ),
    click.option("--save", type=PATH, metavar="DIR", help="Keep the recording in DIR."),
    click.option("--replay", type=PATH, metavar="DIR", help="Use a saved recording in place of a command."),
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


def choose_python(name: str | None, words: list[str]) -> str:
    """By default that of the command, or else one that has Triton."""
    if name:
        return find_python(name)
    if words and os.path.dirname(words[0]) and os.path.basename(words[0]).startswith("python"):
        return find_python(words[0])
    if importlib.util.find_spec("triton"):
        return sys.executable
    return find_python(shutil.which("python") or shutil.which("python3") or sys.executable)


def settle_launches(
    workload: Workload,
    words: list[str],
    generate: bool,
    save: Path | None,
    replay: Path | None,
    python: str | None,
    no_autotune: bool,
    port_python: str | None = None,
    as_cuda: bool = False,
    **limits: Any,
) -> Settings:
    """Takes the values of `launch_options`, and fills in where the workload's launches come from."""
    executable = choose_python(python, words)
    pythons = workload.pythons(executable, find_python(port_python) if port_python else executable)
    original, port = (replace(python, as_cuda=as_cuda) for python in pythons)
    if replay and (words or save):
        raise InputError("--replay takes the place of a command, and of --save")
    if generate and replay:
        raise InputError("--generate takes the place of --replay")
    workload.fills_gaps = generate and bool(words)
    workload.folder = replay or save
    if words or replay:
        workload.commands, workload.unscripted = [words] if words else [], []
    elif generate or not (workload.wrappers or workload.is_package):
        workload.wrappers, workload.unscripted = [], [p for p in workload.pairs if p.port and not p.is_helper]
    else:
        workload.commands = [[executable, *_as_script_or_module(wrapper)] for wrapper in workload.wrappers]
    if not workload.commands and not replay and not workload.unscripted:
        raise InputError("nothing launches the kernels: give a command after `--`, such as `-- pytest tests`")
    return Settings(original, port, not no_autotune, **limits)


def _as_script_or_module(wrapper: Path) -> list[str]:
    """A wrapper with relative imports runs only as a module."""
    module = wrapper.resolve().with_suffix("")
    if re.search(rb"^\s*from \.", wrapper.read_bytes(), re.MULTILINE) and module.is_relative_to(Path.cwd()):
        return ["-m", ".".join(module.relative_to(Path.cwd()).parts)]
    return [str(wrapper)]


@contextmanager
def interruptible() -> Iterator[None]:
    """A job's time limit then acts as Ctrl-C does, so that workers stop."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
