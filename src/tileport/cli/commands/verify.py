"""`tileport verify`: the original against its port, on the user's own launches or on generated ones."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from tileport.backends.chips import ARCHITECTURES
from tileport.cli.launching import WithTrailingCommand, interruptible, launch_options, settle_launches
from tileport.cli.options import PATH, json_option
from tileport.cli.output import finish, print_report
from tileport.cli.progress import progress_bar
from tileport.errors import InputError
from tileport.verify import pairing, report, session

_ARCHES = [*(chip.name for chip in ARCHITECTURES.values() if chip.backend == "cuda"), "none"]


@click.command("verify", cls=WithTrailingCommand, short_help="Check that a port gives its original's results.")
@click.argument("paths", nargs=-1, type=PATH, metavar="PATH... [-- COMMAND...]")
@click.option("--ports", type=PATH, metavar="DIR", help="Pair every port in DIR with the original its header names.")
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
    paths: tuple[Path, ...], ports: Path | None, device: str, arch: str | None, as_json: bool, **launching: Any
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
    if ports and paths:
        raise InputError("--ports takes no other path; put the command after `--`")
    workload = pairing.pair_by_headers(ports) if ports else pairing.pair_paths(paths)
    settings = settle_launches(workload, **launching)
    with progress_bar() as show, interruptible():
        result = session.verify(workload, settings, device, arch, partial(show, "Replaying"))
    print_report(as_json, report.as_json(result), report.as_lines(result))
    if result.was_interrupted:
        raise KeyboardInterrupt
    finish(result.verdict != "equal")
