"""`tileport fuse`."""

from pathlib import Path

import click

from tileport.ascend.rewrite.fusion import Fusion, fuse, notes_on
from tileport.cli.options import force_option, json_option, kernel_option
from tileport.cli.output import finish, print_json, print_refusals, say
from tileport.port.conversion import check_replaceable, chosen_kernels, kernels_of
from tileport.port.stamp import stamped
from tileport.source.files import decode, read_bytes
from tileport.source.indentation import indented_like
from tileport.source.modules import Module, Project
from tileport.source.saving import encoded_like
from tileport.source.writing import write_files


@click.command("fuse", short_help="Refactor a causal conv1d kernel for Ascend.")
@click.argument("source")
@kernel_option
@click.option("--out", metavar="FILE", required=True, help="Where the rewritten copy of SOURCE goes.")
@force_option
@json_option
def command(source: str, kernels: tuple[str, ...], out: str, force: bool, as_json: bool) -> None:
    """Refactor kernels that join state and tokens with a negative offset, for Ascend.

    Two masked loads that are proved to form a concatenation become slices of one buffer. The kernel then loops over
    its tiles, with one program for each vector core. If anything cannot be proved, nothing is written.

    \b
    Example:
      tileport fuse causal_conv1d.py --kernel _causal_conv1d_update_kernel --out causal_conv1d_npu.py
    """
    module = Project().open(source)
    fusion = fuse(module, chosen_kernels(module, kernels_of(module), kernels), are_named=bool(kernels))
    if not fusion.refusals:
        check_replaceable(Path(out), source, force)
        write_files({Path(out): _stamped_bytes(module, fusion)})
    if as_json:
        _print_as_json(fusion, out)
    else:
        _print_as_text(fusion, out)
    finish(bool(fusion.refusals))


def _stamped_bytes(module: Module, fusion: Fusion) -> bytes:
    """In the form that the source was saved in."""
    source, text = module.source, indented_like(module, fusion.text).rstrip("\n") + "\n"
    names = ", ".join(one.kernel.name for one in fusion.kernels).encode("ascii", "backslashreplace").decode()
    origin = f"# Refactored for Ascend by tileport fuse: {names}."
    data = encoded_like(source, read_bytes(source.path), text)
    seen = decode(source.path, data).text
    return data + stamped(seen, origin)[len(seen) :].replace("\n", source.newline).encode()


def _print_as_json(fusion: Fusion, out: str) -> None:
    kernels = [
        {"name": one.kernel.name, "line": one.kernel.node.lineno, "notes": notes_on(one)} for one in fusion.kernels
    ]
    print_json(
        {
            "fused": not fusion.refusals,
            "written": [] if fusion.refusals else [out],
            "kernels": [] if fusion.refusals else kernels,
            "diagnostics": [refusal.as_json() for refusal in fusion.refusals],
        }
    )


def _print_as_text(fusion: Fusion, out: str) -> None:
    if fusion.refusals:
        print_refusals(fusion.refusals, "fuse", [one.kernel.name for one in fusion.kernels])
        return
    for one in fusion.kernels:
        say("\n  ".join([f"fused {one.kernel.name}", *notes_on(one)]))
    for skipped in fusion.skipped:
        say(f"left as it is, at {skipped.location}: {skipped.message}")
    say(f"wrote {out}; `tileport check --target ascend {out}` reports what remains")
