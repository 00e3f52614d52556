"""The options that several commands take, declared once so that the commands cannot disagree."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from tileport.backends.chips import ARCHITECTURES

Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path, readable=False)


def together(*options: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda inner, option: option(inner), reversed(options), command)


def format_option(styles: Iterable[str], help: str) -> Decorator:
    return click.option(
        "--format", "style", type=click.Choice(list(styles)), default="full", show_default=True, help=help
    )


def _remember_json(ctx: click.Context, _option: click.Parameter, value: bool) -> bool:
    ctx.meta["json"] = value  # so that an error is reported as JSON too
    return value


json_option = click.option("--json", "as_json", is_flag=True, callback=_remember_json, help="Print JSON.")
kernel_option = click.option(
    "--kernel", "kernels", metavar="NAME", multiple=True, help="Only this kernel. Can be repeated."
)
force_option = click.option(
    "--force", is_flag=True, help="Replace a file that tileport did not write, or that was edited."
)
prove_option = click.option(
    "--prove", is_flag=True, help="Run `tileport prove` on what is written, and exit 1 unless all of it is proved."
)
host_option = click.option(
    "--host", is_flag=True, help="Build descriptors once, before the launch, and not in every program. Much faster."
)
sizes_options = together(
    click.option(
        "--set",
        "settings",
        metavar="NAME=VALUE",
        multiple=True,
        help="For Ascend's UB plan: an argument or a host variable, as in width=4 or 'x=*bf16'. Can be repeated.",
    ),
    click.option(
        "--replay", type=PATH, metavar="DIR", help="For Ascend's UB plan: the launches that `verify --save DIR` kept."
    ),
)
porting_options = together(
    click.option("--arch", type=click.Choice(list(ARCHITECTURES)), help="Use only what compiles for this chip."),
    host_option,
    click.option(
        "--assume-aligned",
        is_flag=True,
        help="Require rows to end on 16-byte boundaries, for shorter code, and trust loaded offsets to be aligned.",
    ),
    click.option(
        "--unaligned", is_flag=True, help="Also take rows that start off a 16-byte boundary. Longer, and slower."
    ),
    click.option(
        "--set",
        "constexprs",
        metavar="NAME=VALUE",
        multiple=True,
        help="Port only for this value of a constexpr, and leave out the other arms. Can be repeated.",
    ),
    click.option(
        "--contiguous",
        metavar="TENSOR=STRIDE",
        multiple=True,
        help="The argument STRIDE is the stride of TENSOR that is 1. Can be repeated.",
    ),
)
