"""Failures as they are found, and the counts at the end."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmarks.fuzz.campaign import Finding
from benchmarks.fuzz.results import FAILURES, OUTCOMES
from benchmarks.fuzz.targets import TARGETS


def show_failure(finding: Finding, folder: Path | None) -> None:
    result = finding.result
    heading = f"seed {finding.seed}, {finding.target}: {result.verdict}: {result.detail}"
    launches = [inputs.make(finding.text, "meta") for inputs in result.launches]
    notes = [f"# {heading}", *(f"# grid={grid} {_describe(arguments)}" for grid, arguments in launches)]
    text = "\n".join([*notes, finding.text, ""])
    print(heading if folder else text, flush=True)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"seed_{finding.seed}_{finding.target}.py").write_text(text, encoding="utf-8")
        (folder / f"seed_{finding.seed}_{finding.target}_port.py").write_text(result.port, encoding="utf-8")


def _describe(arguments: dict[str, object]) -> str:
    shown = (f"{name}={getattr(value, 'dtype', value)}" for name, value in arguments.items())
    return " ".join(shown).replace("torch.", "")


def summary(findings: Sequence[Finding], on_gpu: bool) -> str:
    counts = Counter((finding.target, finding.result.verdict) for finding in findings)
    lines = [f"{'target':<20}" + "".join(f"{title:>10}" for title in (*OUTCOMES, "failed"))]
    for target in (target for target in TARGETS if any(finding.target == target for finding in findings)):
        row = [*(counts[target, verdict] for verdict in OUTCOMES), sum(counts[target, name] for name in FAILURES)]
        lines.append(f"{target:<20}" + "".join(f"{count:>10}" for count in row))
    kernels = len({finding.seed for finding in findings})
    equal = len({finding.seed for finding in findings if finding.result.verdict == "equal"})
    failed = sum(finding.result.verdict in FAILURES for finding in findings)
    compiled = [finding.seed for finding in findings if finding.was_compiled]
    lines.append(f"{kernels} kernels, {equal} with an equal port; {failed} failures.")
    action = "ran on the card" if on_gpu else "were compiled for sm_90"
    return "\n".join([*lines, f"{len(compiled)} equal ports of {len(set(compiled))} kernels {action}."])
