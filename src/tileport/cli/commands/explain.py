"""`tileport explain`: what each descriptor operation becomes on a chip."""

from pathlib import Path

import click

from tileport.backends.chips import ARCHITECTURES, DEFAULT_ARCHITECTURE
from tileport.cli.launching import WithTrailingCommand, choose_python
from tileport.cli.options import PATH, json_option, kernel_option
from tileport.cli.output import finish, print_report
from tileport.errors import InputError
from tileport.explain.report import AnswerPrinter
from tileport.explain.session import Question, explain
from tileport.harness.workers import Python


@click.command("explain", cls=WithTrailingCommand, short_help="Show what each descriptor operation becomes on a GPU.")
@click.argument("file", type=PATH, metavar="FILE [-- COMMAND...]")
@click.option(
    "--arch",
    "chips",
    type=click.Choice([*ARCHITECTURES, "all"]),
    multiple=True,
    default=[DEFAULT_ARCHITECTURE.name],
    help=f"May be repeated.  [default: {DEFAULT_ARCHITECTURE.name}]",
)
@kernel_option
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="An argument, a constant or num_warps.")
@click.option("--replay", type=PATH, metavar="DIR", help="Take the arguments from what `verify --save` recorded.")
@click.option("--python", metavar="EXE", help="The Python whose Triton compiles the kernels.")
@json_option
def command(
    file: Path,
    words: list[str],
    chips: tuple[str, ...],
    kernels: tuple[str, ...],
    settings: tuple[str, ...],
    replay: Path | None,
    python: str | None,
    as_json: bool,
) -> None:
    """Compile each kernel in FILE without a GPU. For each descriptor operation, show its TMA instruction and the
    equivalent LLVM intrinsic, or that it falls back to pointers, or why it is refused. FILE is imported. Exit 1 if a
    kernel does not compile.

    Types and constants come from --set, from the launches that COMMAND makes, or from the kernel's decorators. The rest
    are assumed, and listed: aligned fp32 pointers, sizes of 1024, blocks of 64, conditions False.

    VALUE is a number, True, False, None, a string, a type (fp16), a pointer (*fp16) or a host descriptor with its block
    (fp16[64,32]). NAME may be a pattern.

    \b
    Examples:
      tileport explain matmul_td.py --arch all
      tileport explain matmul_td.py --arch sm_100 --set '*_ptr=fp16' --set BLOCK_M=128
      tileport explain matmul_td.py -- python test_matmul.py
    """
    if replay and words:
        raise InputError("--replay takes the place of a command")
    question = Question(
        file,
        kernels,
        tuple(ARCHITECTURES) if "all" in chips else tuple(dict.fromkeys(chips)),
        tuple(map(_setting, settings)),
        Python(choose_python(python, words)),
        replay,
        tuple(words),
    )
    report = AnswerPrinter(explain(question), file)
    print_report(as_json, report.as_json(), ["\n".join(report.lines()).rstrip()])
    finish(not report.is_clean)


def _setting(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise InputError(f"--set {text}: expected NAME=VALUE, such as BLOCK=64 or x_ptr=*fp16")
    return name, value
