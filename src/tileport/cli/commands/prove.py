"""`tileport prove`: the original against its port, for all sizes."""

from pathlib import Path
from typing import Any

import click

from tileport.backends.chips import ARCHITECTURES
from tileport.cli import proving
from tileport.cli.launching import WithTrailingCommand, settle_launches
from tileport.cli.options import PATH, json_option
from tileport.cli.output import finish, print_report
from tileport.errors import InputError
from tileport.harness.workload import default_jobs
from tileport.prove import report
from tileport.prove.choosing import parse_settings
from tileport.prove.session import require_solver
from tileport.verify import pairing

_ARCHES = [*(chip.name for chip in ARCHITECTURES.values() if chip.backend == "cuda"), "none"]


@click.command("prove", cls=WithTrailingCommand, short_help="Prove a port equal to its original for all sizes.")
@click.argument("paths", nargs=-1, type=PATH, metavar="PATH... [-- COMMAND...]")
@click.option("--ports", type=PATH, metavar="DIR", help="Pair every port in DIR with the original its header names.")
@click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    help="The value of a constexpr, or the dtype of a tensor. Can be repeated.",
)
@click.option(
    "--generate", is_flag=True, help="Generate launches, in place of a wrapper.py or for what COMMAND misses."
)
@click.option(
    "--launches",
    type=click.IntRange(0, 1000),
    default=proving.LAUNCHES,
    show_default=True,
    help="Launches to generate for a kernel. With 0, --set gives everything.",
)
@click.option("--save", type=PATH, metavar="DIR", help="Keep the launches in DIR, with any that differs.")
@click.option("--replay", type=PATH, metavar="DIR", help="Use a saved recording in place of a command.")
@click.option("--as-cuda", is_flag=True, help="Run COMMAND as if it had a GPU.")
@click.option("--python", metavar="EXE", help="The Python for the command and the kernels.")
@click.option("--port-python", metavar="EXE", help="The Python for the port.  [default: the same]")
@click.option("--arch", type=click.Choice(_ARCHES), help="What the port must compile for.  [default: sm_90]")
@click.option(
    "--jobs",
    "-j",
    type=click.IntRange(1),
    default=default_jobs,
    help="Kernels at a time.  [default: the cores, at most 16]",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=proving.SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="Of CPU time for one proof: one kernel, with one choice of dtypes and constexprs.",
)
@json_option
def command(
    paths: tuple[Path, ...],
    ports: Path | None,
    settings: tuple[str, ...],
    arch: str | None,
    generate: bool,
    as_json: bool,
    **launching: Any,
) -> None:
    """Prove that the port leaves the bytes that the original leaves, for every size, stride, grid and memory contents.
    Dtypes and constexprs are fixed: they come from the launches that COMMAND or a wrapper.py makes, or from generated
    ones, from each autotune config, and from --set. It needs no GPU.

    Each kernel is proved, different or unknown. Different comes with a launch on which the hardware model shows it.
    Exit 0 only if all are proved.

    \b
    Examples:
      tileport prove kernels/rms_norm
      tileport prove softmax.py softmax_td.py --set BLOCK=1024 --set x_ptr=bfloat16
      tileport prove softmax.py softmax_td.py --save found/ -- pytest tests/test_softmax.py
      tileport prove old/fla new/fla --port-python triton39/bin/python
    """
    if ports and paths:
        raise InputError("--ports takes no other path; put the command after `--`")
    fixed = parse_settings(settings)
    workload = pairing.pair_by_headers(ports) if ports else pairing.pair_paths(paths)
    require_solver()
    generate = generate or (workload.is_package and not launching["words"] and not launching["replay"])
    chosen = settle_launches(workload, generate=generate, no_autotune=True, **launching)
    proofs = proving.run_proofs(workload, chosen, fixed, arch)
    print_report(as_json, report.as_json(proofs), report.as_lines(proofs))
    if proofs.was_interrupted:
        raise KeyboardInterrupt
    finish(proofs.verdict != "proved")
