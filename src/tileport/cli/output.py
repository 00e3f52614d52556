"""What every command shares: exit codes, the `--json` flag and safe printing."""

import io
import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import click

from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import Rule

EXIT_FINDING = 1
EXIT_BAD_INPUT = 2
JSON_SCHEMA = 1

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def _remember_json(ctx: click.Context, _option: click.Parameter, value: bool) -> bool:
    ctx.meta["json"] = value  # so that an error is reported as JSON too
    return value


json_option = click.option("--json", "as_json", is_flag=True, callback=_remember_json, help="Print JSON.")


def prepare_streams() -> None:
    stdout = sys.stdout
    # Unbuffered, it would pass over a write that falls short.
    if isinstance(getattr(stdout, "buffer", None), io.FileIO):
        sys.stdout = open(stdout.fileno(), "w", buffering=1, encoding=stdout.encoding, closefd=False)  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # the user's text may not fit their terminal's encoding


def print_json(fields: Mapping[str, object]) -> None:
    click.echo(json.dumps({"schema": JSON_SCHEMA, **fields}, indent=2))


def annotation(file: object, line: int, column: int, rule: Rule, message: str) -> str:
    """A finding as GitHub Actions shows it beside the line."""

    def escaped(text: object, special: str = "") -> str:
        return "".join(f"%{ord(c):02X}" if c in "%\r\n" + special else c for c in str(text))

    fields = {"file": file, "line": line, "col": column, "title": f"{rule.code} {rule.title}"}
    properties = ",".join(f"{name}={escaped(value, ':,')}" for name, value in fields.items())
    level = "warning" if rule.kind == "advice" else "error"
    return f"::{level} {properties}::{escaped(message)}%0A{escaped(rule.remedy)}"


def print_file(data: bytes) -> None:
    """Byte for byte, unless it goes to a terminal."""
    shown = printable(data.decode(errors="replace").replace("\r\n", "\n")) if sys.stdout.isatty() else data
    click.echo(shown, nl=False)


def print_refusals(refusals: Sequence[Diagnostic], verb: str, others: Sequence[str]) -> None:
    """`others` are the kernels for which the command would work."""
    for refusal in refusals:
        click.echo(printable(refusal.render()) + "\n", err=True)
    hint = f" These do {verb}, with --kernel: {', '.join(others)}." if others else ""
    click.echo(f"Nothing was written.{hint} `tileport rule {refusals[0].rule.code}` says more.", err=True)


def finish(errors: Sequence[str], has_findings: bool) -> None:
    """Ends a command that goes on past a file that it cannot read."""
    for error in errors:
        click.echo(f"error: {printable(error)}", err=True)
    sys.exit(EXIT_BAD_INPUT if errors else EXIT_FINDING if has_findings else 0)


def tally(rules: Iterable[Rule]) -> list[str]:
    return [f"{count:>6}  {rule.code} {rule.title}" for rule, count in Counter(rules).most_common()]


def printable(text: str) -> str:
    """Replace control characters, so that text from the user's files cannot drive the terminal."""
    return _CONTROL.sub("\ufffd", text)
