"""`tileport rule`."""

import dataclasses
import textwrap

import click

from tileport.cli.options import json_option
from tileport.cli.output import print_report
from tileport.diagnostics.rules import catalogue
from tileport.errors import InputError


@click.command("rule")
@click.argument("code", required=False)
@json_option
def command(code: str | None, as_json: bool) -> None:
    """Explain a diagnostic code, or list them all.

    \b
    Examples:
      tileport rule
      tileport rule TP102
    """
    rules = catalogue()
    if code is None:
        lines = (f"{rule.code}  {rule.kind:<11}  {rule.title}" for rule in rules.values())
        print_report(as_json, {"rules": [dataclasses.asdict(rule) for rule in rules.values()]}, lines)
        return
    rule = rules.get(code.upper())
    if rule is None:
        raise InputError(f"no rule has the code {code}; `tileport rule` lists them")
    title = f"{rule.code} {rule.title} ({rule.kind})"
    example = rule.example and f"Example:\n{textwrap.indent(rule.example, '    ')}"
    paragraphs = [title, textwrap.fill(rule.reason, 100), example, textwrap.fill(f"Remedy: {rule.remedy}", 100)]
    print_report(as_json, dataclasses.asdict(rule), ["\n\n".join(filter(None, paragraphs))])
