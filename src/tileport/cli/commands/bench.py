"""`tileport bench`: the original against each of its forms, on the user's GPU."""

from pathlib import Path
from typing import Any

import click

from tileport.bench import report, session
from tileport.bench.plot import check_can_plot, draw
from tileport.cli.launching import WithTrailingCommand, interruptible, launch_options, settle_launches
from tileport.cli.options import PATH, json_option, kernel_option
from tileport.cli.output import finish, print_json, say
from tileport.cli.progress import progress_bar
from tileport.harness.timing.lab import open_labs
from tileport.harness.timing.originals import find_originals
from tileport.port.conversion import PORT_FILE
from tileport.source.writing import write_files


@click.command("bench", cls=WithTrailingCommand, short_help="Time a kernel against each of its forms, on a GPU.")
@click.argument("source", type=PATH)
@click.argument("ports", nargs=-1, type=PATH, metavar="[PORT...] [-- COMMAND...]")
@kernel_option
@click.option("--assume-aligned", is_flag=True, help="As for convert.")
@click.option("--plot", type=PATH, metavar="FILE", help="Also draw a bar chart: .png, .svg or .pdf.")
@launch_options
@json_option
def command(
    source: Path,
    ports: tuple[Path, ...],
    kernels: tuple[str, ...],
    assume_aligned: bool,
    plot: Path | None,
    as_json: bool,
    **launching: Any,
) -> None:
    """Record the launches that COMMAND makes, and time each with the original, with device descriptors, with host
    descriptors, with plain pointers if the original has block pointers, and with each PORT. The forms take turns in one
    run, and each is checked against the original as verify does.

    SOURCE is a Python file or a kernel folder. Exit 1 if a form differs or crashes, and 2 without a GPU.

    \b
    Examples:
      tileport bench ops/norm.py -- python train.py --steps 1
      tileport bench ops/norm.py norm_tuned.py --kernel _norm_fwd_kernel --replay launches/ --plot norm.png
    """
    if not ports and (source / PORT_FILE).is_file():
        ports = (source / PORT_FILE,)
    originals, workload = find_originals(source, kernels, ports)
    settings = settle_launches(workload, **launching)
    if plot:
        check_can_plot(plot)
    with interruptible(), open_labs(workload, originals, settings) as (labs, problems), progress_bar() as show:
        result = session.Benchmark(labs[0].card, session.bench(labs, assume_aligned, show), problems)
    if not as_json:
        say(*report.as_lines(result))
    groups = [
        (f"{kernel.original.kernel.name}\n{report.largest_tensor(comparison.task.launch)}", comparison)
        for kernel in result.kernels
        for comparison in kernel.comparisons
    ]
    if plot and groups:
        write_files({plot: draw(groups, f"{result.card.name}, Triton {result.card.triton}", plot)})
    if as_json:
        print_json(report.as_json(result))
    finish(not result.is_clean)
