"""`tileport convert`."""

import shlex
from pathlib import Path

import click

from tileport.cli.options import force_option, json_option, kernel_option, porting_options, prove_option
from tileport.cli.output import finish, print_file, print_json, print_refusals, say
from tileport.descriptors.emit.module import port_name
from tileport.diagnostics.wording import counted
from tileport.errors import InputError
from tileport.port.constexprs import parse_settings
from tileport.port.conversion import Conversion, convert
from tileport.port.policy import options_from
from tileport.port.scanning import scanned
from tileport.port.warnings import warnings_for
from tileport.source.writing import write_files


@click.command("convert", short_help="Port kernels to tensor descriptors, or say what prevents it.")
@click.argument("source")
@kernel_option
@click.option("--out", metavar="FILE", help="Where the port goes. A plain file's port is printed without it.")
@click.option("--support", metavar="FILE", help="Import the support functions from this file, which many ports share.")
@click.option("--bare", is_flag=True, help="Only the kernel and its helpers: no launch check, and no allocator.")
@porting_options
@prove_option
@force_option
@json_option
def command(
    source: str,
    kernels: tuple[str, ...],
    out: str | None,
    support: str | None,
    bare: bool,
    arch: str | None,
    host: bool,
    assume_aligned: bool,
    unaligned: bool,
    constexprs: tuple[str, ...],
    contiguous: tuple[str, ...],
    prove: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Port kernels to tensor descriptors, or name the access that prevents it.

    SOURCE is a Python file, or a kernel folder with original.py or block_ptr.py. A folder gets tensor_descriptor.py
    and a section in conversion-notes.md. If any access is refused, nothing is written.

    \b
    Examples:
      tileport convert kernels/rms_norm
      tileport convert ops/norm.py --kernel _norm_fwd_kernel --out norm_td.py
    """
    options = options_from(arch, assume_aligned, host, parse_settings(constexprs), contiguous, bare, unaligned)
    conversion = convert(source, kernels, out, options, force, support)
    if prove:
        _require_provable(conversion)
    write_files(conversion.files)
    if not as_json:
        _print_as_text(conversion, out)
    proof = _prove(conversion, out, arch, as_json) if prove and not conversion.refusals else {}
    if as_json:
        _print_as_json(conversion, proof)
    finish(bool(conversion.refusals) or proof.get("verdict", "proved") != "proved")


def _require_provable(conversion: Conversion) -> None:
    from tileport.prove.session import require_solver  # the harness takes long to import

    require_solver()
    if not conversion.has_file and not conversion.refusals:
        raise InputError("--prove needs the port in a file; give --out")


def _prove(conversion: Conversion, out: str | None, arch: str | None, as_json: bool) -> dict[str, object]:
    from tileport.cli import proving
    from tileport.prove import report

    paths = [conversion.ports[0].kernel.location.path, out] if out else [next(iter(conversion.files)).parent]
    proofs = proving.prove_written([Path(path) for path in paths], arch if arch and arch.startswith("sm_") else None)
    if not out:
        proving.note_verdicts(Path(paths[0]), proofs)
    if not as_json:
        say(*report.as_lines(proofs))
    return report.as_json(proofs)


def _print_as_json(conversion: Conversion, proof: dict[str, object]) -> None:
    kernels = [
        {
            **scanned(port).as_json(),
            "port": None if conversion.refusals else port_name(port.name),
            "warnings": warnings_for(port.plan) if port.plan and not conversion.refusals else [],
        }
        for port in conversion.ports
    ]
    print_json(
        {
            "converted": not conversion.refusals,
            "written": [str(path) for path in conversion.files],
            "text": None if conversion.has_file or conversion.refusals else conversion.text,
            "kernels": kernels,
            "diagnostics": [refusal.as_json() for refusal in conversion.refusals],
            **({"proof": proof} if proof else {}),
        }
    )


def _print_as_text(conversion: Conversion, out: str | None) -> None:
    if conversion.refusals:
        portable = [port.kernel.name for port in conversion.ports if not port.refusals]
        print_refusals(conversion.refusals, "convert", portable)
        return
    if not conversion.has_file:
        print_file(conversion.data)
    for port in conversion.ports:
        assert port.plan is not None
        accesses = counted(len(port.plan.trace.accesses), "access", "accesses")
        click.echo(f"{port.kernel.name} -> {port_name(port.name)} ({accesses})", err=not conversion.has_file)
        for warning in warnings_for(port.plan):
            say(f"  warning: {warning}", err=True)
    for path in conversion.files:
        say(f"wrote {path}", err=not conversion.has_file)
    if conversion.has_file:
        pair = [conversion.ports[0].kernel.location.path, out] if out else [str(next(iter(conversion.files)).parent)]
        say(f"To compare it with the original: tileport verify {shlex.join(pair)}", err=True)
