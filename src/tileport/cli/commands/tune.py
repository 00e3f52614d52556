"""`tileport tune`: the fastest form of a kernel, or of each kernel of a library, on the user's GPU."""

import sys
from pathlib import Path
from typing import Any

import click

from tileport.bench.plot import check_can_plot, draw_before_and_after
from tileport.cli.launching import WithTrailingCommand, interruptible, launch_options, settle_launches
from tileport.cli.options import PATH, force_option, json_option
from tileport.cli.output import EXIT_FINDING, finish, print_file, print_json, print_report, say
from tileport.cli.progress import progress_bar
from tileport.errors import InputError
from tileport.harness.timing.lab import open_labs
from tileport.harness.timing.originals import find_originals
from tileport.port.conversion import check_replaceable
from tileport.port.migration.patches import patch
from tileport.source.writing import write_files
from tileport.tune import report
from tileport.tune.in_place import report as library_report
from tileport.tune.in_place.kernel_tuner import Wishes
from tileport.tune.in_place.library import read_library, tune_library
from tileport.tune.session import NoWinner, Tuner

_WITH_OUT, _WITH_IN_PLACE = ("strict", "assume_aligned", "force"), ("blocks", "persistent", "diff", "plot")


@click.command(
    "tune", cls=WithTrailingCommand, short_help="Find the fastest forms of kernels on a GPU, and write them."
)
@click.argument("paths", type=PATH, nargs=-1, required=True, metavar="PATH... [-- COMMAND...]")
@click.option("--out", type=PATH, metavar="FILE", help="Tune one kernel, and write its port here.")
@click.option("--in-place", is_flag=True, help="Tune every kernel that COMMAND launches, where it stands.")
@click.option(
    "--kernel", "kernels", multiple=True, metavar="NAME", help="Only this kernel. Repeatable with --in-place."
)
@click.option("--blocks", is_flag=True, help="With --in-place: also try other block sizes, which may reorder a sum.")
@click.option("--persistent", is_flag=True, help="With --in-place: also try a few programs that loop over the tiles.")
@click.option("--diff", is_flag=True, help="With --in-place: print a patch, and write nothing.")
@click.option("--plot", type=PATH, metavar="FILE", help="With --in-place: draw the times as a .png, .svg or .pdf.")
@click.option("--strict", is_flag=True, help="With --out: keep every access on descriptors.")
@click.option(
    "--budget",
    type=click.FloatRange(0, 1e6),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="For the search. Recording comes before it, and verifying the winners after.",
)
@click.option("--assume-aligned", is_flag=True, help="With --out: as for convert.")
@force_option
@launch_options
@json_option
def command(
    paths: tuple[Path, ...], out: Path | None, in_place: bool, kernels: tuple[str, ...], **options: Any
) -> None:
    """Record the launches that COMMAND makes. Then try host descriptors, device descriptors and pointers for each
    tensor, with num_warps and num_stages. What is fastest is verified on every launch before it is written.

    With --in-place, the kernels under each PATH share one budget, by their time on the card. Those that gain get a
    switch and settings for this chip, and the others are left as they are. The same command goes on where an
    interrupted run stopped. Exit 1 if COMMAND fails or launches none of them.

    With --out, PATH is one Python file or a kernel folder, and warp specialisation is tried too. The port has its
    launch options in it, so the caller's launch stays as it is. Exit 1 if nothing could be written.

    Exit 2 without a GPU.

    \b
    Examples:
      tileport tune my_library --in-place --blocks --persistent -- python train.py --steps 1
      tileport tune ops/matmul.py --out matmul_tuned.py -- python train.py --steps 1
      tileport tune ops/chunk.py --kernel chunk_fwd_kernel --strict --budget 60 --out chunk_td.py --replay launches/
    """
    if in_place == (out is not None):
        raise InputError("give either --out FILE or --in-place")
    for name in _WITH_OUT if in_place else _WITH_IN_PLACE:
        if options.pop(name):
            raise InputError(f"--{name.replace('_', '-')} needs {'--out' if in_place else '--in-place'}")
    if out is None:
        _tune_in_place([*map(str, paths)], kernels, **options)
    elif paths[1:]:
        raise InputError("--out takes one PATH; put the command after `--`")
    else:
        _tune_one(paths[0], out, kernels[-1] if kernels else None, **options)


def _tune_in_place(
    paths: list[str],
    kernels: tuple[str, ...],
    blocks: bool,
    persistent: bool,
    diff: bool,
    plot: Path | None,
    budget: float,
    as_json: bool,
    **launching: Any,
) -> None:
    if launching["generate"] or not (launching["words"] or launching["replay"]):
        raise InputError("--in-place tunes for your own workload: give a command after `--`, or --replay")
    if plot:
        check_can_plot(plot)
    library = read_library(paths, kernels)
    settings = settle_launches(workload := library.workload, repeats=2, **launching)
    with interruptible(), progress_bar(logs=True) as show:
        tuned = tune_library(library, workload, settings, Wishes(blocks, persistent, budget), show, writes=not diff)
    patches = {file.path: patch(file.path, file.old, file.new or b"") for file in tuned.files}
    if as_json:
        shown = {path: {"diff": text.decode(errors="replace")} if diff else {} for path, text in patches.items()}
        files = [{"file": path, **fields} for path, fields in shown.items()]
        print_json({**library_report.as_json(tuned), "written": not diff, "files": files, "errors": library.unreadable})
    elif not tuned.problem:
        print_file(b"".join(patches.values()) * diff)
        say(*library_report.as_lines(tuned, is_written=not diff), err=diff)
    if tuned.problem:
        say(tuned.problem, "Nothing was written.", err=True)
    elif plot:
        title = f"{tuned.card.name}, Triton {tuned.card.triton}"
        write_files({plot: draw_before_and_after(library_report.before_and_after(tuned), title, plot)})
    finish(bool(tuned.problem), library.unreadable)


def _tune_one(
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
