"""`tileport verify`: the original against its port, on the user's own launches or on generated ones."""

import math
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO, cast

import click

from tileport.ascend.toolchain.compiler import AscendCompiler
from tileport.ascend.verifying.replay import Npu, changed_pairs
from tileport.backends.ascend import CHIPS, DEFAULT_CHIP, find_chip
from tileport.backends.chips import ARCHITECTURES
from tileport.cli.launching import WithTrailingCommand, interruptible, launch_options, settle_launches
from tileport.cli.options import PATH, json_option
from tileport.cli.output import finish, print_report, say
from tileport.cli.progress import progress_bar
from tileport.errors import InputError
from tileport.harness.generate.styles import STYLES
from tileport.harness.workload import Budget
from tileport.verify import pairing, report, session, summaries
from tileport.verify.progress import Progress

_ARCHES = [*(chip.name for chip in ARCHITECTURES.values() if chip.backend == "cuda"), "none"]


@click.command("verify", cls=WithTrailingCommand, short_help="Check that a port gives its original's results.")
@click.argument("paths", nargs=-1, type=PATH, metavar="PATH... [-- COMMAND...]")
@click.option("--ports", type=PATH, metavar="DIR", help="Pair every port in DIR with the original its header names.")
@launch_options
@click.option(
    "--launches",
    type=click.IntRange(1, 1000),
    default=len(STYLES),
    show_default=True,
    help="Launches to generate for a kernel.",
)
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="auto: a GPU if it has TMA.")
@click.option(
    "--target",
    type=click.Choice(["cuda", "ascend"]),
    default="cuda",
    help="ascend: for what `fuse` wrote, on a simulated NPU.",
)
@click.option(
    "--arch",
    type=click.Choice([*_ARCHES, *CHIPS]),
    metavar="CHIP",
    help=f"What a CPU run compiles the port for: {', '.join(_ARCHES)}, or an Ascend chip."
    f"  [default: sm_90, or {DEFAULT_CHIP.name}]",
)
@click.option("--port-python", metavar="EXE", help="The Python for the port.  [default: the same]")
@click.option(
    "--repeats",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="Launches to keep of those that differ only in their tensors' contents.",
)
@click.option("--as-cuda", is_flag=True, help="Without a GPU, run COMMAND as if it had one.")
@click.option("--run-new", is_flag=True, help="Of two trees, COMMAND imports the migrated one.")
@click.option("--strict", is_flag=True, help="Exit 1 if any rewritten kernel has no verdict.")
@click.option(
    "--budget",
    type=click.FloatRange(1, 1e6),
    metavar="SECONDS",
    help="End in about this time, and spend it on reaching the most kernels and branches.",
)
@click.option("--junit", type=PATH, metavar="FILE", help="Write the verdicts to FILE as JUnit XML.")
@click.option("--summary", type=PATH, metavar="FILE", help="Add a summary in Markdown to FILE, as for a GitHub job.")
@json_option
def command(
    paths: tuple[Path, ...],
    ports: Path | None,
    device: str,
    target: str,
    arch: str | None,
    run_new: bool,
    strict: bool,
    budget: float | None,
    junit: Path | None,
    summary: Path | None,
    as_json: bool,
    **launching: Any,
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
      tileport verify conv.py conv_npu.py --target ascend -- python run_conv.py
      tileport verify --ports ports/ -- python run_all_ops.py
      tileport verify old/fla fla --as-cuda --budget 600 --generate --strict -- pytest tests/ops
      tileport verify old/fla new/fla --port-python triton39/bin/python -- pytest tests/ops
    """
    if ports and paths:
        raise InputError("--ports takes no other path; put the command after `--`")
    if budget is not None and math.isnan(budget):
        raise InputError("--budget takes a number of seconds")
    time_allowed = Budget(budget) if budget else None
    workload = pairing.pair_by_headers(ports) if ports else pairing.pair_paths(paths)
    if run_new and not (workload.is_package and launching["words"]):
        raise InputError("--run-new needs two trees of a package, and a command")
    workload.runs_port = run_new
    npu = _npu(arch, device) if target == "ascend" else None
    if npu:
        workload.pairs, device, arch = changed_pairs(workload.pairs), "cpu", "none"
    elif arch in CHIPS:
        raise InputError(f"--arch {arch} goes with --target ascend")
    settings = settle_launches(workload, budget=time_allowed, **launching)
    if npu:
        settings = replace(settings, original_python=replace(settings.original_python, as_npu=True))
    with ExitStack() as files:
        # They are opened first, so that a bad path does not cost a whole run.
        wanted = ((junit, "w", summaries.as_junit), (summary, "a", summaries.as_markdown))
        outputs = [(files.enter_context(_opened(path, mode)), render) for path, mode, render in wanted if path]
        with progress_bar() as bar, interruptible():
            progress = Progress(workload, time_allowed, bar, _log)
            result = session.verify(workload, settings, device, arch, progress, strict, npu.replayer if npu else None)
        result.npu = npu.chip.name if npu else None
        for file, render in outputs:
            file.write(render(result))
    print_report(as_json, report.as_json(result), report.as_lines(result))
    if result.was_interrupted:
        raise KeyboardInterrupt
    finish(result.verdict != "equal")


def _npu(arch: str | None, device: str) -> Npu:
    if device == "cuda":
        raise InputError("--target ascend runs on the CPU")
    if arch == "none":
        return Npu(DEFAULT_CHIP, None)
    return Npu(find_chip(arch) if arch else DEFAULT_CHIP, AscendCompiler.installed())


def _opened(path: Path, mode: str) -> TextIO:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return cast(TextIO, path.open(mode, encoding="utf-8"))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _log(line: str) -> None:
    if not sys.stderr.isatty():
        say(line, err=True)
