"""`tileport fuse`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from tileport.ascend.analysis.configurations import Given
from tileport.ascend.rewrite.fusion import Fusion, fuse, notes_on
from tileport.ascend.rewrite.kernel import FusedKernel
from tileport.ascend.rewrite.tuning import Tuning, notes_on_tuning, tune
from tileport.ascend.toolchain.compiler import AscendCompiler
from tileport.backends.ascend import DEFAULT_CHIP, find_chip
from tileport.cli.options import force_option, json_option, kernel_option, sizes_options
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
@click.option("--arch", metavar="CHIP", default=DEFAULT_CHIP.name, show_default=True, help="The chip to plan for.")
@sizes_options
@force_option
@json_option
def command(
    source: str,
    kernels: tuple[str, ...],
    out: str,
    arch: str,
    settings: tuple[str, ...],
    replay: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Refactor kernels that join state and tokens with a negative offset, for Ascend.

    Two masked loads that are proved to form a concatenation become slices of one buffer. The kernel then loops over
    its tiles, with one program for each vector core. If anything cannot be proved, nothing is written.

    With bishengir-compile on PATH it plans UB before and after, and chooses the block for the launches that you state.
    That runs the definitions that the kernel depends on.

    \b
    Examples:
      tileport fuse conv.py --out conv_npu.py --replay recording/
      tileport fuse causal_conv1d.py --kernel _causal_conv1d_update_kernel --out causal_conv1d_npu.py
    """
    module = Project().open(source)
    given, chip, compiler = Given.read(settings, replay, [source]), find_chip(arch), AscendCompiler.installed()
    tuner = partial(tune, compiler, given=given, chip=chip) if compiler else None
    fusion = fuse(module, chosen_kernels(module, kernels_of(module), kernels), bool(kernels), tuner)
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


def _kernel_as_json(fused: FusedKernel, tuning: Tuning) -> dict[str, object]:
    name, size = tuning.block or ("", 0)
    return {
        "name": fused.kernel.name,
        "line": fused.kernel.node.lineno,
        "notes": [*notes_on(fused), *notes_on_tuning(tuning)],
        "plans": [{**asdict(one), "worse": one.is_worse} for one in tuning.comparisons],
        "block": {"name": name, "size": size, "written": bool(tuning.literals)} if tuning.block else None,
    }


def _print_as_json(fusion: Fusion, out: str) -> None:
    kernels = [_kernel_as_json(one, fusion.tunings.get(one.kernel, Tuning())) for one in fusion.kernels]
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
        plans = notes_on_tuning(fusion.tunings.get(one.kernel, Tuning()))
        say("\n  ".join([f"fused {one.kernel.name}", *notes_on(one), *plans]))
    if not fusion.tunings:
        say("no UB plan, and no change of block: those need bishengir-compile on PATH. It may use more UB than before")
    for skipped in fusion.skipped:
        say(f"left as it is, at {skipped.location}: {skipped.message}")
    say(f"wrote {out}; `tileport check --target ascend {out}` reports what remains")
