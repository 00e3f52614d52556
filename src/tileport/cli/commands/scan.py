"""`tileport scan`."""

import click

from tileport.cli.options import json_option, porting_options
from tileport.cli.output import finish, print_report, tally
from tileport.cli.progress import file_progress
from tileport.errors import InputError
from tileport.port.constexprs import parse_settings
from tileport.port.policy import options_from
from tileport.port.scanning import ScannedKernel, check_names, scan_files
from tileport.source.discovery import python_files
from tileport.source.parallel import cores


@click.command("scan")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@porting_options
@click.option("--brief", is_flag=True, help="One line for each kernel, without its accesses.")
@json_option
def command(
    paths: tuple[str, ...],
    arch: str | None,
    host: bool,
    assume_aligned: bool,
    unaligned: bool,
    constexprs: tuple[str, ...],
    contiguous: tuple[str, ...],
    brief: bool,
    as_json: bool,
) -> None:
    """List every kernel and access, and whether it ports. Writes nothing.

    Exits 1 if a kernel would be refused, and 2 if a file could not be read.

    \b
    Examples:
      tileport scan my_library --brief
      tileport scan my_library/ops/norm.py --arch sm_90 --host
    """
    files = python_files(paths)
    options = options_from(arch, assume_aligned, host, parse_settings(constexprs), contiguous, unaligned=unaligned)
    reports = []
    with file_progress("Scanning", len(files)) as advance:
        for report in scan_files(files, options, cores()):
            reports.append(report)
            advance()
    kernels = [kernel for report in reports for kernel in report.kernels]
    errors = [report.error for report in reports if report.error]
    if not kernels and len(errors) <= 1:
        raise InputError(errors[0] if errors else f"no @triton.jit kernel that loads or stores in {', '.join(paths)}")
    if kernels:
        check_names(options, kernels)
    lines = [*(_describe(kernel, brief) for kernel in kernels), _totals(kernels)]
    print_report(as_json, {"kernels": [kernel.as_json() for kernel in kernels], "errors": errors}, lines)
    finish(any(kernel.refusals for kernel in kernels), errors)


def _describe(kernel: ScannedKernel, brief: bool) -> str:
    codes = ", ".join(dict.fromkeys(refusal.rule.code for refusal in kernel.refusals))
    lines = [f"{kernel.location}: {kernel.name}: {f'refused ({codes})' if codes else 'portable'}"]
    if brief:
        return lines[0]
    for access in kernel.accesses:
        place = access.location
        where = f"{place.line}:{place.column}" if place.path == kernel.location.path else str(place)
        lines.append(f"  {where:<8} {access.operation:<11} {' or '.join(access.forms) or 'refused'}")
    lines += [f"  requires: {requirement}" for requirement in kernel.requires]
    lines += [f"  slow: roughly {kernel.slowdown} times the original's time on an H100"] * bool(kernel.slowdown)
    return "\n".join([*lines, *(refusal.render() for refusal in kernel.refusals), ""])


def _totals(kernels: list[ScannedKernel]) -> str:
    first_reasons = [kernel.refusals[0].rule for kernel in kernels if kernel.refusals]
    return "\n".join(
        [f"{len(kernels) - len(first_reasons)} of {len(kernels)} kernels are portable", *tally(first_reasons)]
    )
