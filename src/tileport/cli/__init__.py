"""The `tileport` command. Each module in `commands` is one subcommand, imported only when it is used."""

import contextlib
import gc
import importlib
import pkgutil
import sys
from typing import Any

import click

from tileport import __version__
from tileport.cli import commands
from tileport.cli.output import EXIT_BAD_INPUT, prepare_streams, print_json, say
from tileport.errors import InputError, describe_bug


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """What belongs to a process of our own."""
        gc.set_threshold(50_000)  # syntax trees are many small objects, and little garbage
        prepare_streams()
        try:
            return super().__call__(*args, **kwargs)
        except Exception as error:  # Python would exit 1, which scripts read as a refusal
            if sys.flags.dev_mode:
                raise
            is_bug = not isinstance(error, OSError)
            message = f"internal error, please report it: {describe_bug(error)}" if is_bug else str(error)
            hint = "\nPYTHONDEVMODE=1 shows its traceback." * is_bug
            with contextlib.suppress(OSError):  # the disk may be too full for this as well
                say(f"error: {message}{hint}", err=True)
            with contextlib.suppress(OSError):
                sys.stdout.close()  # or the exit would fail on what is left to write, with another status
            sys.exit(EXIT_BAD_INPUT)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not ctx.resilient_parsing:
            import difflib

            for likely in difflib.get_close_matches(args[0], names, n=1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {likely!r}?")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except InputError as error:
            if ctx.meta.get("json"):
                print_json({"error": str(error)})
            say(f"error: {error}", err=True)
            sys.exit(EXIT_BAD_INPUT)
        except KeyboardInterrupt:
            # click would exit 1, which scripts read as a refusal.
            click.echo("interrupted", err=True)
            sys.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="tileport")
def main() -> None:
    """Port Triton kernels to tensor descriptors, and verify the ports.

    Exit 0: done or clean. 1: a refusal, a finding or a mismatch. 2: bad usage or unreadable input.

    \b
    Examples:
      tileport migrate my_library --diff
      tileport convert ops/norm.py --host --out norm_td.py
      tileport verify ops/norm.py norm_td.py
    """
