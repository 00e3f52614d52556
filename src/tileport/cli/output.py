"""What every command shares: exit codes and safe printing."""

import io
import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import click

from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import Rule
from tileport.source.files import Location

EXIT_FINDING = 1
EXIT_BAD_INPUT = 2
JSON_SCHEMA = 1

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def prepare_streams() -> None:
    stdout = sys.stdout
    # Unbuffered, it would pass over a write that falls short.
    if isinstance(getattr(stdout, "buffer", None), io.FileIO):
        sys.stdout = open(stdout.fileno(), "w", buffering=1, encoding=stdout.encoding, closefd=False)  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # the user's text may not fit their terminal's encoding


def say(*lines: str, err: bool = False) -> None:
    click.echo(printable("\n".join(lines)), err=err)


def print_report(as_json: bool, fields: Mapping[str, object], lines: Iterable[str]) -> None:
    if as_json:
        print_json(fields)
    else:
        say(*lines)


def print_json(fields: Mapping[str, object]) -> None:
    click.echo(json.dumps({"schema": JSON_SCHEMA, **fields}, indent=2))


def annotation(place: Location, rule: Rule, message: str) -> str:
    """A finding as GitHub Actions shows it beside the line."""

    def escaped(text: object, special: str = "") -> str:
        return "".join(f"%{ord(c):02X}" if c in "%\r\n" + special else c for c in str(text))

    fields = {"file": place.path, "line": place.line, "col": place.column, "title": f"{rule.code} {rule.title}"}
    properties = ",".join(f"{name}={escaped(value, ':,')}" for name, value in fields.items())
    level = "warning" if rule.kind == "advice" else "error"
    return f"::{level} {properties}::{escaped(message)}%0A{escaped(rule.remedy)}"


def print_file(data: bytes) -> None:
    """Byte for byte, unless it goes to a terminal."""
    shown = printable(data.decode(errors="replace").replace("\r\n", "\n")) if sys.stdout.isatty() else data
    click.echo(shown, nl=False)


def print_refusals(refusals: Sequence[Diagnostic], verb: str, others: Sequence[str]) -> None:
    """`others` are the kernels for which the command would work."""
    hint = f" These do {verb}, with --kernel: {', '.join(others)}." if others else ""
    ending = f"Nothing was written.{hint} `tileport rule {refusals[0].rule.code}` says more."
    say(*(refusal.render() + "\n" for refusal in refusals), ending, err=True)


def finish(has_findings: bool, errors: Sequence[str] = ()) -> None:
    """`errors` are those of the files that the command went past."""
    for error in errors:
        say(f"error: {error}", err=True)
    if errors or has_findings:
        sys.exit(EXIT_BAD_INPUT if errors else EXIT_FINDING)


def tally(rules: Iterable[Rule]) -> list[str]:
    return [f"{count:>6}  {rule.code} {rule.title}" for rule, count in Counter(rules).most_common()]


def printable(text: str) -> str:
    """Replace control characters, so that text from the user's files cannot drive the terminal."""
    return _CONTROL.sub("\ufffd", text)
