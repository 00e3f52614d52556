"""What the commands that run kernels share: the user's own command after `--`, and the choice of a Python."""

import importlib.util
import os
import shutil
import sys

import click

from tileport.errors import InputError


class WithTrailingCommand(click.Command):
    """click drops `--`, which here divides the paths from the user's command."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["words"] = args[split + 1 :]
        return rest


def find_python(name: str) -> str:
    found = shutil.which(name)
    if found is None:
        raise InputError(f"cannot find the Python {name}")
    return os.path.abspath(found)  # not resolved: a virtual environment is a link


def default_python(words: list[str]) -> str:
    if words and os.path.dirname(words[0]) and os.path.basename(words[0]).startswith("python"):
        return find_python(words[0])
    if importlib.util.find_spec("triton"):
        return sys.executable
    return find_python(shutil.which("python") or shutil.which("python3") or sys.executable)
