"""`tileport rule`."""

import dataclasses
import textwrap

import click

from tileport.cli.output import json_option, print_json
from tileport.diagnostics.rules import catalogue
from tileport.errors import InputError

_EXAMPLES = """\b
Examples:
  tileport rule
  tileport rule TP102
"""


@click.command("rule", epilog=_EXAMPLES)
@click.argument("code", required=False)
@json_option
def command(code: str | None, as_json: bool) -> None:
    """Explain a diagnostic code, or list them all."""
    rules = catalogue()
    if code is None:
        if as_json:
            print_json({"rules": [dataclasses.asdict(rule) for rule in rules.values()]})
        else:
            click.echo("\n".join(f"{rule.code}  {rule.kind:<11}  {rule.title}" for rule in rules.values()))
        return
    rule = rules.get(code.upper())
    if rule is None:
        raise InputError(f"no rule has the code {code}; `tileport rule` lists them")
    if as_json:
        print_json(dataclasses.asdict(rule))
        return
    click.echo(f"{rule.code} {rule.title} ({rule.kind})\n\n{textwrap.fill(rule.reason, 100)}\n")
    if rule.example:
        click.echo(f"Example:\n{textwrap.indent(rule.example, '    ')}\n")
    click.echo(textwrap.fill(f"Remedy: {rule.remedy}", 100))
