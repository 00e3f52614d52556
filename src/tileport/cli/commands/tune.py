"""`tileport tune`: the fastest form of a kernel on the user's GPU."""

import sys
from pathlib import Path
from typing import Any

import click

from tileport.cli.launching import WithTrailingCommand, interruptible, launch_options, settle_launches
from tileport.cli.options import PATH, force_option, json_option
from tileport.cli.output import EXIT_FINDING, print_json, print_report, say
from tileport.cli.progress import progress_bar
from tileport.errors import InputError
from tileport.harness.timing.lab import open_labs
from tileport.harness.timing.originals import find_originals
from tileport.port.conversion import check_replaceable
from tileport.source.writing import write_files
from tileport.tune import report
from tileport.tune.session import NoWinner, Tuner


@click.command("tune", cls=WithTrailingCommand, short_help="Find the fastest form of a kernel on a GPU, and write it.")
@click.argument("source", type=PATH, metavar="SOURCE [-- COMMAND...]")
@click.option("--out", type=PATH, required=True, metavar="FILE", help="Where the winner goes.")
@click.option("--kernel", metavar="NAME", help="The kernel, if SOURCE has several.")
@click.option("--strict", is_flag=True, help="Keep every access on descriptors.")
@click.option(
    "--budget",
    type=click.FloatRange(0, 1e6),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="For the search. Recording comes before it, and verifying the winner after.",
)
@click.option("--assume-aligned", is_flag=True, help="As for convert.")
@force_option
@launch_options
@json_option
def command(
    source: Path,
    out: Path,
    kernel: str | None,
    strict: bool,
    budget: float,
    assume_aligned: bool,
    force: bool,
    as_json: bool,
    **launching: Any,
) -> None:
    """Record the launches that COMMAND makes. Then try host descriptors, device descriptors and pointers for each
    tensor, with num_warps, num_stages and warp specialisation. The fastest port is verified on every launch and written
    with its launch options, so the caller's launch stays as it is.

    SOURCE is a Python file or a kernel folder. Exit 1 if nothing could be written, and 2 without a GPU.

    \b
    Examples:
      tileport tune ops/matmul.py --out matmul_tuned.py -- python train.py --steps 1
      tileport tune ops/chunk.py --kernel chunk_fwd_kernel --strict --budget 60 --out chunk_td.py --replay launches/
    """
    originals, workload = find_originals(source, [kernel] if kernel else [])
    if len(originals) > 1:
        names = ", ".join(original.kernel.name for original in originals)
        raise InputError(f"{source} has several kernels; choose one with --kernel: {names}")
    (original,) = originals
    settings = settle_launches(workload, repeats=3, **launching)
    if not out.parent.is_dir():
        raise InputError(f"cannot write {out}: its folder does not exist")
    check_replaceable(out, str(original.kernel.file), force)

    with interruptible(), open_labs(workload, originals, settings) as (labs, problems), progress_bar(logs=True) as show:
        facts = {"gpu": labs[0].card.name, "triton": labs[0].card.triton, "name": original.kernel.name}
        try:
            for problem in problems:  # a launch that was missed cannot be verified
                raise NoWinner(problem)
            tuner = Tuner(labs[0], strict, assume_aligned, budget, show)
            tuner.run_search()
            finalists = tuner.finalists()
            result = tuner.choose(finalists, tuner.race(finalists))
        except NoWinner as reason:
            if as_json:
                print_json({**facts, "written": None, "reason": str(reason)})
            say(f"{original.kernel.name}: {reason}", "Nothing was written.", err=True)
            sys.exit(EXIT_FINDING)
    check_replaceable(out, str(original.kernel.file), force)  # minutes have passed
    write_files({out: result.winner.text.replace("\n", original.kernel.function.module.source.newline).encode()})
    fields = {**facts, "written": str(out), "reason": "", **report.as_json(tuner, result)}
    print_report(as_json, fields, [*report.as_lines(tuner, result), f"wrote {out}"])
