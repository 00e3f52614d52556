"""`tileport check`."""

from collections.abc import Callable
from pathlib import Path

import click

from tileport.ascend.analysis.configurations import Given
from tileport.ascend.lint import ascend_lints
from tileport.cli.options import format_option, json_option, sizes_options
from tileport.cli.output import annotation, finish, print_report, tally
from tileport.cli.progress import file_progress
from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.wording import counted
from tileport.errors import InputError
from tileport.lint.checking import CUDA_LINTS, FileResult, check_files, distinct_findings
from tileport.source.parallel import cores
from tileport.source.settings import SettingsFinder

_STYLES: dict[str, Callable[[Diagnostic], str]] = {
    "full": lambda finding: finding.render() + "\n",
    "brief": lambda finding: f"{finding.location}: {finding.rule.code} {finding.rule.title}: {finding.message}",
    "github": lambda finding: annotation(finding.location, finding.rule, finding.message),
}


@click.command("check", short_help="Lint kernels for removed APIs and hardware hazards.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--target", type=click.Choice(["cuda", "ascend"]), default="cuda", show_default=True, help="The back end."
)
@click.option("--arch", metavar="CHIP", help="The chip that the kernels must suit, such as sm_90 or Ascend910B4.")
@sizes_options
@format_option(_STYLES, "Each finding with its source line, on one line, or as a GitHub Actions annotation.")
@json_option
def command(
    paths: tuple[str, ...],
    target: str,
    arch: str | None,
    settings: tuple[str, ...],
    replay: Path | None,
    style: str,
    as_json: bool,
) -> None:
    """Lint kernels for removed APIs, hardware hazards and the conversion contract. Runs and writes nothing.

    A `# tileport: ignore[CODE]` comment silences a code for one statement, or on a `def` for the function. Exits 1
    for a finding, and 2 if a file could not be read. Advice alone exits 0.

    One exception: with --target ascend and bishengir-compile on PATH, each kernel is compiled for its UB plan, which
    runs the definitions that it depends on.

    \b
    Examples:
      tileport check my_library
      tileport check kernels/rms_norm --arch sm_90 --format github
      tileport check conv.py --target ascend --set width=4 --set seqlen=1
    """
    files, results = SettingsFinder().included_files(paths), []
    if target != "ascend" and (settings or replay):
        raise InputError("--set and --replay go with --target ascend")
    suite = ascend_lints(Given.read(settings, replay, files)) if target == "ascend" else CUDA_LINTS
    with file_progress("Checking", len(files)) as advance:
        for result in check_files(files, suite, arch, cores()):
            results.append(result)
            advance()
    errors = [result.error for result in results if result.error]
    if errors and len(files) == 1:
        raise InputError(errors[0])
    findings = distinct_findings(results)
    ignored = sum(result.ignored for result in results)
    fields = {"diagnostics": [finding.as_json() for finding in findings], "ignored": ignored, "errors": errors}
    print_report(as_json, fields, [*map(_STYLES[style], findings), _totals(findings, results)])
    finish(any(finding.rule.kind != "advice" for finding in findings), errors)


def _totals(findings: list[Diagnostic], results: list[FileResult]) -> str:
    advice = sum(finding.rule.kind == "advice" for finding in findings)
    ignored, functions = sum(result.ignored for result in results), sum(result.functions for result in results)
    line = f"{counted(len(findings) - advice, 'finding')} in {counted(functions, '@triton.jit function')}"
    line += f", {counted(advice, 'piece')} of advice" * bool(advice) + f", {ignored} ignored" * bool(ignored)
    return "\n".join([line, *tally(finding.rule for finding in findings)])
