"""The options that decide how a kernel is ported, shared so that `scan` and `convert` cannot disagree."""

from collections.abc import Callable
from typing import TypeVar

import click

from tileport.backends.chips import ARCHITECTURES

_Command = TypeVar("_Command", bound=Callable[..., None])

host_option = click.option(
    "--host", is_flag=True, help="Build descriptors once, before the launch, and not in every program. Much faster."
)


def porting_options(command: _Command) -> _Command:
    arch = click.option("--arch", type=click.Choice(list(ARCHITECTURES)), help="Use only what compiles for this chip.")
    aligned = click.option(
        "--assume-aligned",
        is_flag=True,
        help="Require rows to end on 16-byte boundaries, for shorter code, and trust loaded offsets to be aligned.",
    )
    return arch(host_option(aligned(command)))
