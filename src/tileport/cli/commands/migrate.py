"""`tileport migrate`."""

import click

from tileport.cli.options import host_option, json_option
from tileport.cli.output import finish, print_file, print_json, say
from tileport.cli.progress import file_progress
from tileport.errors import InputError
from tileport.port.migration.library import plan_migration, write_batch
from tileport.port.migration.patches import patch
from tileport.port.migration.report import describe
from tileport.port.migration.results import MigratedFile
from tileport.source.parallel import cores
from tileport.source.settings import SettingsFinder


@click.command("migrate", short_help="Move a library off block pointers, in place.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--to",
    "to",
    type=click.Choice(["pointers", "descriptors"]),
    default="pointers",
    show_default=True,
    help="Masked pointers, which require nothing new; or descriptors where they are legal, and pointers elsewhere.",
)
@host_option
@click.option("--assume-no-bools", is_flag=True, help="Leave out the code that keeps bool tensors right.")
@click.option("--diff", is_flag=True, help="Print a patch, and write nothing.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if a file would change.")
@json_option
def command(
    paths: tuple[str, ...], to: str, host: bool, assume_no_bools: bool, diff: bool, check: bool, as_json: bool
) -> None:
    """Move a library off block pointers, in place, so that it runs on Triton 3.9.

    Exits 1 if something is left to do by hand, and 2 if a file could not be read or written.

    \b
    Examples:
      tileport migrate my_library --diff
      tileport migrate my_library
      tileport migrate my_library/ops --to descriptors --host
    """
    files = SettingsFinder().included_files(paths)
    with file_progress("Migrating", len(files)) as advance:
        batches = plan_migration(files, to == "descriptors", advance, host, cores(), not assume_no_bools)
    is_written = not diff and not check
    for batch in batches if is_written else []:
        write_batch(batch)
    by_path = {result.path: result for batch in batches for result in batch}
    results = [by_path[file] for file in files]
    errors = list(dict.fromkeys(result.error for result in results if result.error))
    if len(results) == 1 and errors:
        raise InputError(errors[0])
    if as_json:
        _print_as_json(results, errors, to, is_written, diff)
    else:
        for result in results:
            if diff and result.new is not None:
                print_file(patch(result.path, result.old, result.new))
        say(*describe(results, is_written, lists_files=check), err=diff)
    finish(any(result.diagnostics or (check and result.new is not None) for result in results), errors)


def _print_as_json(results: list[MigratedFile], errors: list[str], to: str, is_written: bool, diff: bool) -> None:
    files = []
    for result in (result for result in results if result.kernels or result.new is not None):
        files.append(result.as_json())
        if diff and result.new is not None:
            files[-1]["diff"] = patch(result.path, result.old, result.new).decode(errors="replace")
    diagnostics = [diagnostic.as_json() for result in results for diagnostic in result.diagnostics]
    print_json({"target": to, "written": is_written, "files": files, "diagnostics": diagnostics, "errors": errors})
