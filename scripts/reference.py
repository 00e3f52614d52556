"""Write the manual's reference pages from the commands' own help and from the rule catalogue.

python -m scripts.reference
"""

from collections.abc import Iterator
from pathlib import Path

import click

from tileport.cli import main
from tileport.diagnostics.rules import catalogue

_ROOT = Path(__file__).resolve().parent.parent
_NOTICE = "<!-- Written by `python -m scripts.reference`. -->"

_COMMANDS = """# Commands

This page is the output of `tileport COMMAND --help`. `tileport --version` prints the version.

| Exit status | Meaning |
|---|---|
| 0 | Done, or clean |
| 1 | A refusal, a finding or a mismatch |
| 2 | Bad usage, or a file that could not be read or written |
| 130 | Interrupted |

With `--json`, a command prints one object whose `schema` is 1; for bad input its other field is `error`. A later
release may add fields. Paths are printed as they were given.
"""

_DIAGNOSTICS = """# Diagnostics

`tileport rule CODE` gives a code's reason, an example and the remedy. A released code keeps its meaning.

| Kind | Meaning |
|---|---|
| wall | Descriptors cannot express it |
| unsupported | tileport does not rewrite it |
| finding | A fault in the code, which makes the exit status 1. It can be [silenced](check.md#silencing-a-finding) |
| advice | Worth knowing; it does not change the exit status |
"""


def commands(group: click.Group = main, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        assert command is not None
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def commands_page() -> str:
    parts = [_NOTICE + "\n", _COMMANDS]
    for name, command in commands():
        context = click.Context(command, info_name=f"tileport {name}", terminal_width=110, help_option_names=[])
        parts.append(f"## {name}\n\n```text\n{command.get_help(context)}\n```\n")
    return "\n".join(parts)


def diagnostics_page() -> str:
    def cell(text: str) -> str:
        return text.replace("|", "\\|")

    rows = [
        f"| {rule.code} | {rule.kind} | {cell(rule.title)} | {cell(rule.remedy)} |" for rule in catalogue().values()
    ]
    return "\n".join([_NOTICE + "\n", _DIAGNOSTICS, "| Code | Kind | What | Remedy |", "|---|---|---|---|", *rows, ""])


PAGES = {"docs/commands.md": commands_page, "docs/diagnostics.md": diagnostics_page}

if __name__ == "__main__":
    for page, text in PAGES.items():
        (_ROOT / page).write_text(text(), encoding="utf-8")
