"""`tileport verify`: the original against its port, on the user's own launches or on generated ones."""

import sys
from functools import partial
from pathlib import Path

import click

from tileport.backends.chips import ARCHITECTURES
from tileport.cli.launching import (
    WithTrailingCommand,
    choose_launches,
    default_python,
    find_python,
    interruptible,
    launch_options,
    progress_bar,
)
from tileport.cli.output import EXIT_FINDING, json_option, print_json, printable
from tileport.errors import InputError
from tileport.harness.settings import Settings, pythons_for
from tileport.verify import pairing, report, session
from tileport.verify.trees import pair_trees

_ARCHES = [*(name for name in ARCHITECTURES if name.startswith("sm_")), "none"]
_PATH = click.Path(path_type=Path)


@click.command("verify", cls=WithTrailingCommand, short_help="Check that a port gives its original's results.")
@click.argument("paths", nargs=-1, type=_PATH, metavar="PATH... [-- COMMAND...]")
@click.option("--ports", type=_PATH, metavar="DIR", help="Pair every port in DIR with the original its header names.")
@launch_options
@click.option(
    "--launches", type=click.IntRange(1, 1000), default=8, show_default=True, help="Launches to generate for a kernel."
)
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="auto: a GPU if it has TMA.")
@click.option("--arch", type=click.Choice(_ARCHES), help="What a CPU run compiles the port for.  [default: sm_90]")
@click.option("--port-python", metavar="EXE", help="The Python for the port.  [default: the same]")
@click.option(
    "--repeats",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="Launches to keep of those that differ only in their tensors' contents.",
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
    jobs: int,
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
        jobs=jobs,
        timeout=timeout,
        launches=launches,
    )
    commands = choose_launches(subject, words, generate, save, replay, settings)
    with progress_bar() as show, interruptible():
        result = session.verify(subject, commands, replay or save, settings, partial(show, "Replaying"))
    if as_json:
        print_json(report.as_json(result))
    else:
        click.echo(printable("\n".join(report.as_lines(result))))
    if result.was_interrupted:
        raise KeyboardInterrupt
    sys.exit(0 if result.verdict == "equal" else EXIT_FINDING)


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
