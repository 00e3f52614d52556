"""`tileport migrate`."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from tileport.cli.options import host_option, json_option, prove_option
from tileport.cli.output import finish, print_file, print_json, say
from tileport.cli.progress import file_progress
from tileport.errors import InputError
from tileport.port.migration.goal import TARGETS, goal_from
from tileport.port.migration.library import plan_migration, write_batches
from tileport.port.migration.patches import patch
from tileport.port.migration.report import describe
from tileport.port.migration.results import MigratedFile
from tileport.source.parallel import cores
from tileport.source.settings import MigrateSettings, SettingsFinder


@click.command("migrate", short_help="Move a library off block pointers, in place.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--to",
    "to",
    type=click.Choice(TARGETS),
    help="Masked pointers, which require nothing new (the default); descriptors where they are legal, and pointers "
    "elsewhere; or both, with a switch that takes pointers for any launch that does not fit.",
)
@host_option
@click.option("--kernel", "kernels", multiple=True, metavar="NAME", help="With --to both: only this one. Repeatable.")
@click.option("--tensors", default="", metavar="A,B", help="With --to both: these, and not the tiles around a dot.")
@click.option("--on", multiple=True, metavar="CHIP", help="With --to both: where the switch is on (xpu). Repeatable.")
@click.option("--assume-no-bools", is_flag=True, help="Leave out the code that keeps bool tensors right.")
@click.option("--diff", is_flag=True, help="Print a patch, and write nothing.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if a file would change.")
@prove_option
@json_option
def command(
    paths: tuple[str, ...],
    to: str | None,
    host: bool,
    kernels: tuple[str, ...],
    tensors: str,
    on: tuple[str, ...],
    assume_no_bools: bool,
    diff: bool,
    check: bool,
    prove: bool,
    as_json: bool,
) -> None:
    """Move a library off block pointers, in place, so that it runs on Triton 3.9, or add descriptors beside pointers.

    Exits 1 if something is left to do by hand, and 2 if a file could not be read or written.

    \b
    Examples:
      tileport migrate my_library --diff
      tileport migrate my_library
      tileport migrate my_library --to both --on xpu --on sm_90
      tileport migrate my_library/ops --to descriptors --host
    """
    files = SettingsFinder().included_files(paths)
    names = tuple(filter(None, map(str.strip, tensors.split(","))))
    goal = goal_from(files, MigrateSettings(to, host, kernels, names, on), not assume_no_bools)
    with file_progress("Migrating", len(files)) as advance:
        batches = plan_migration(files, goal, advance, cores())
    is_written = not diff and not check
    if prove and not is_written:
        raise InputError("--prove needs the files written, so it goes with neither --diff nor --check")
    has_kernels = any(result.kernels and result.new is not None for batch in batches for result in batch)
    prove_all = _prepare_proofs(paths) if prove and has_kernels else None
    write_batches(batches if is_written else [])
    order = {file: position for position, file in enumerate(files)}
    results = sorted(
        (result for batch in batches for result in batch), key=lambda result: order.get(result.path, len(order))
    )
    errors = list(dict.fromkeys(result.error for result in results if result.error))
    if len(results) == 1 and errors:
        raise InputError(errors[0])
    proofs, lines = prove_all() if prove_all else ([], [])
    if as_json:
        _print_as_json(results, errors, goal.to, is_written, diff, {"proofs": proofs} if prove else {})
    else:
        for result in results:
            if diff and result.new is not None:
                print_file(patch(result.path, result.old, result.new))
        say(*describe(results, goal.to, is_written, lists_files=check), *lines, err=diff)
    is_left = any(result.diagnostics or (check and result.new is not None) for result in results)
    finish(is_left or any(proof["verdict"] != "proved" for proof in proofs), errors)


def _prepare_proofs(paths: Sequence[str]) -> Callable[[], tuple[list[dict[str, object]], list[str]]]:
    """Copies the originals, and returns what proves their migration against them."""
    from tileport.cli import proving  # the harness takes long to import
    from tileport.prove import report
    from tileport.prove.session import require_solver

    require_solver()
    scratch = click.get_current_context().with_resource(tempfile.TemporaryDirectory(prefix="tileport-"))
    copies = proving.keep_originals(paths, Path(scratch))

    def prove_all() -> tuple[list[dict[str, object]], list[str]]:
        proofs = [proving.prove_written([copy, root]) for root, copy in copies.items()]
        return [*map(report.as_json, proofs)], [line for each in proofs for line in report.as_lines(each)]

    return prove_all


def _print_as_json(
    results: list[MigratedFile], errors: list[str], to: str, is_written: bool, diff: bool, more: dict[str, object]
) -> None:
    files = []
    for result in (result for result in results if result.kernels or result.new is not None):
        files.append(result.as_json())
        if diff and result.new is not None:
            files[-1]["diff"] = patch(result.path, result.old, result.new).decode(errors="replace")
    diagnostics = [diagnostic.as_json() for result in results for diagnostic in result.diagnostics]
    print_json(
        {"target": to, "written": is_written, "files": files, "diagnostics": diagnostics, "errors": errors, **more}
    )
