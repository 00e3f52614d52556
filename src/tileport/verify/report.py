"""A report as text and as JSON."""

import collections
import linecache
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tileport.harness.kernels import Kernel
from tileport.harness.outcomes import Outcome
from tileport.harness.recording import RecordedLaunch
from tileport.verify.pairing import Pair
from tileport.verify.verdicts import KernelVerdict, Report


def as_json(report: Report) -> dict[str, object]:
    return {
        "verdict": report.verdict,
        "device": report.device,
        "gpu": report.gpu,
        "triton": {"original": report.original_triton, "port": report.port_triton},
        "kernels": [_kernel_json(kernel) for kernel in report.kernels],
        "unreached": [_place_json(pair.original) for pair in report.unreached],
        "problems": report.problems,
    }


def _place_json(kernel: Kernel) -> dict[str, object]:
    return {"name": kernel.name, "file": str(kernel.file), "line": kernel.line}


def _kernel_json(kernel: KernelVerdict) -> dict[str, object]:
    loosest = kernel.loosest
    return {
        **_place_json(kernel.pair.original),
        "port": kernel.pair.port and _place_json(kernel.pair.port),
        "verdict": kernel.verdict,
        "reason": kernel.reason or None,
        "launches": len(kernel.tasks),
        "generated": sum(task.launch.is_generated for task in kernel.tasks),
        "repeats_skipped": sum(task.repeats for task in kernel.tasks),
        "bit_for_bit": kernel.verdict == "equal" and loosest is None,
        "rounding": loosest
        and {
            "operations": loosest.reordered,
            "largest_difference": loosest.largest_difference,
            "tolerance": loosest.tolerance,
        },
        "compiled_for": _compiled_for(kernel),
        "notes": kernel.notes,
        "failures": [
            {
                "launch": describe_launch(task.launch),
                "verdict": outcome.verdict,
                "reason": outcome.reason,
                "fault": outcome.fault,
                "file": _as_given(outcome.file, kernel.pair),
                "line": outcome.line,
                "differences": outcome.differences,
            }
            for task, outcome in kernel.failures
        ],
    }


def as_lines(report: Report) -> Iterator[str]:
    for kernel in report.kernels:
        yield from _kernel_lines(kernel)
    if report.is_package and report.unreached:
        yield f"No launch reached {_count(len(report.unreached), 'kernel')}:"
        yield from (f"  {pair.original.file}:{pair.original.line}: {pair.original.name}" for pair in report.unreached)
    yield from (f"problem: {problem}" for problem in report.problems)
    tally = collections.Counter(kernel.verdict for kernel in report.kernels)
    counts = [f"{tally[verdict]} {verdict}" for verdict in ("equal", "different", "inconclusive") if tally[verdict]]
    counts += [f"{len(report.unreached)} not reached"] if report.is_package and report.unreached else []
    versions = " against ".join(dict.fromkeys((report.original_triton, report.port_triton)))
    yield f"{', '.join(counts)} (on {report.gpu or 'the CPU, under the hardware model'}; Triton {versions})"


def _kernel_lines(kernel: KernelVerdict) -> Iterator[str]:
    subject, launches = kernel.pair.port or kernel.pair.original, _count(len(kernel.tasks), "launch", "launches")
    if any(task.launch.is_generated for task in kernel.tasks):
        launches = launches.replace(" ", " generated ")
    title = f"{subject.file}:{subject.line}: {subject.name}: {kernel.verdict}"
    if kernel.failures:
        task, outcome = kernel.failures[0]
        failed = sum(other.verdict == outcome.verdict for _, other in kernel.failures)
        yield f"{title} in {failed} of {launches}"
        yield from _failure_lines(outcome, kernel.pair)
        yield f"  launch: {describe_launch(task.launch)}"
    elif kernel.verdict != "equal":
        yield f"{title}: {kernel.reason}"
    else:
        compiled = f"; compiles for {' and '.join(_compiled_for(kernel))}" if _compiled_for(kernel) else ""
        yield f"{title} in {launches}, {'to rounding' if kernel.loosest else 'bit for bit'}{compiled}"
        if loosest := kernel.loosest:
            yield (
                f"  largest difference {loosest.largest_difference:.3g}, tolerance {loosest.tolerance} "
                f"(reordered: {', '.join(loosest.reordered)})"
            )
    if repeats := sum(task.repeats for task in kernel.tasks):
        yield f"  note: {_count(repeats, 'repeat')} of these launches went unchecked; see --repeats"
    yield from (f"  note: {note}" for note in kernel.notes)


def _failure_lines(outcome: Outcome, pair: Pair) -> Iterator[str]:
    if outcome.file is None or not outcome.line:
        yield f"  {outcome.reason}"
        return
    yield f"  {_as_given(outcome.file, pair)}:{outcome.line}: {outcome.fault}: {outcome.reason}"
    yield f"      {linecache.getline(outcome.file, outcome.line).strip()}"


def _as_given(file: str | None, pair: Pair) -> str | None:
    given = (kernel.file for kernel in (pair.original, pair.port) if kernel)
    return next((str(path) for path in given if file and path.resolve() == Path(file).resolve()), file)


def _compiled_for(kernel: KernelVerdict) -> list[str]:
    return sorted({task.compiled_for for task in kernel.tasks if task.compiled_for})


def describe_launch(launch: RecordedLaunch) -> str:
    arguments = {**dict(zip(launch.parameters, launch.args, strict=False)), **launch.kwargs}
    return f"grid {tuple(launch.grid)}, " + ", ".join(f"{name}={_brief(value)}" for name, value in arguments.items())


def _brief(value: Any) -> str:
    if not isinstance(value, dict):
        return repr(value)
    if value.get("type") == "tensor":
        return f"{str(value.get('dtype')).removeprefix('torch.')}{value.get('shape')}"
    return str(value.get("name") or value.get("text") or value.get("type"))


def _count(number: int, one: str, many: str | None = None) -> str:
    return f"{number} {one if number == 1 else many or one + 's'}"
