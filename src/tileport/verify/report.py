"""The result of `verify`, as text and as JSON."""

import collections
import linecache
import math
from collections.abc import Iterator
from pathlib import Path

from tileport.diagnostics.wording import counted
from tileport.harness.outcomes import Outcome
from tileport.harness.pairing import Pair
from tileport.verify.replay import Replay
from tileport.verify.verdicts import KernelVerdict, Verification


def as_json(report: Verification) -> dict[str, object]:
    return {
        "verdict": report.verdict,
        "device": "cuda" if report.gpu else "cpu",
        "gpu": report.gpu,
        "npu": report.npu,
        "triton": {"original": report.original_triton, "port": report.port_triton},
        "kernels": [_kernel_json(kernel) for kernel in report.kernels],
        "unreached": [
            {**kernel.pair.original.as_json(), "rewritten": kernel.pair.is_rewritten, "reason": _why_unreached(kernel)}
            for kernel in report.unreached
        ],
        "problems": report.problems,
        "hint": report.hint or None,
    }


def _kernel_json(kernel: KernelVerdict) -> dict[str, object]:
    loosest = kernel.loosest
    return {
        **kernel.pair.original.as_json(),
        "port": kernel.pair.port and kernel.pair.port.as_json(),
        "rewritten": kernel.pair.is_rewritten,
        "verdict": kernel.verdict,
        "reason": kernel.reason or None,
        "launches": len(kernel.replays),
        "generated": sum(replay.task.launch.is_generated for replay in kernel.replays),
        "repeats_skipped": sum(replay.task.repeats for replay in kernel.replays),
        "sampled": sum(bool(replay.task.sample) for replay in kernel.replays),
        "left_out": len(kernel.left_out),
        "bit_for_bit": kernel.verdict == "equal" and loosest is None,
        "rounding": loosest
        and {
            "operations": loosest.reordered,
            "largest_difference": loosest.largest_difference,
            "tolerance": loosest.tolerance,
        },
        "compiled_for": _compiled_for(kernel),
        "descriptor_launches": _descriptor_launches(kernel),
        "notes": kernel.notes,
        "failures": [_failure_json(failure, kernel.pair) for failure in kernel.failures],
    }


def _failure_json(failure: Replay, pair: Pair) -> dict[str, object]:
    outcome = failure.outcome
    return {
        "launch": failure.task.launch.describe(),
        "verdict": outcome.verdict,
        "reason": outcome.reason,
        "fault": outcome.fault,
        "file": _as_given(outcome.file, pair),
        "line": outcome.line,
        "differences": outcome.differences,
    }


def as_lines(report: Verification) -> Iterator[str]:
    for kernel in report.kernels:
        yield from kernel_lines(kernel)
    if missed := rewritten_without_verdict(report):
        yield f"No verdict for {counted(len(missed), 'rewritten kernel')}:"
        yield from (f"  {kernel.pair.original}: {_why_unreached(kernel)}" for kernel in missed)
    yield from (f"problem: {problem}" for problem in report.problems)
    yield from [f"hint: {report.hint}"] if report.hint else []
    yield from closing_lines(report)


def rewritten_without_verdict(report: Verification) -> list[KernelVerdict]:
    """Those that are missing from `report.kernels`."""
    return [kernel for kernel in report.unreached if kernel.pair.is_rewritten and report.is_package]


def _why_unreached(kernel: KernelVerdict) -> str:
    return kernel.reason if kernel.pair.is_rewritten else "it is untouched"


def closing_lines(report: Verification) -> Iterator[str]:
    if report.budget and not report.was_interrupted:
        replays = [replay for kernel in report.kernels for replay in kernel.replays]
        total = len(replays) + sum(len(kernel.left_out) for kernel in report.all_kernels)
        line = f"In {report.seconds:.0f} of {report.budget:g} s, it replayed {len(replays):,} of {total:,} launches"
        covered, known = branches(report)
        yield line + f", with {covered:,} of the {known:,} branches that the command took" * bool(known)
    tally = collections.Counter(kernel.verdict for kernel in report.kernels)
    counts = [f"{tally[verdict]} {verdict}" for verdict in ("equal", "different", "inconclusive") if tally[verdict]]
    if report.is_package:
        missed = len(rewritten_without_verdict(report))
        rest = {"rewritten": missed, "untouched": len(report.unreached) - missed}
        counts += [f"{count} {kind} and not reached" for kind, count in rest.items() if count]
    versions = " against ".join(dict.fromkeys((report.original_triton, report.port_triton)))
    device = f"a simulated {report.npu}" if report.npu else report.gpu or "the CPU, under the hardware model"
    yield f"{', '.join(counts)} (on {device}; Triton {versions})"


def branches(report: Verification) -> tuple[int, int]:
    """How many the replays took, and how many the command did. Each way out of an `if` is one."""
    covered = known = 0
    for kernel in report.all_kernels:
        whole = [replay.task for replay in kernel.replays if not replay.task.sample]
        covered += len({branch for task in whole for branch in task.run.branches})
        tasks = [*(replay.task for replay in kernel.replays), *kernel.left_out]
        known += len({branch for task in tasks for branch in task.run.branches})
    return covered, known


def kernel_lines(kernel: KernelVerdict) -> Iterator[str]:
    subject, launches = kernel.pair.port or kernel.pair.original, counted(len(kernel.replays), "launch", "launches")
    if any(replay.task.launch.is_generated for replay in kernel.replays):
        launches = launches.replace(" ", " generated ")
    title = f"{subject}: {kernel.verdict}"
    if kernel.failures:
        first = kernel.failures[0]
        failed = sum(other.outcome.verdict == kernel.verdict for other in kernel.failures)
        yield f"{title} in {failed} of {launches}"
        yield from _failure_lines(first.outcome, kernel.pair)
        yield f"  launch: {first.task.launch.describe()}"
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
    if (reached := _descriptor_launches(kernel)) is not None:
        yield f"  both arms ran in {reached} of {launches}"
        unmet = {replay.unmet: replay.task.launch for replay in reversed(kernel.replays) if replay.unmet}
        yield from (f"  only pointers, since {why}: {launch.describe()}" for why, launch in unmet.items())
    if repeats := sum(replay.task.repeats for replay in kernel.replays):
        yield f"  note: {counted(repeats, 'repeat')} of these launches went unchecked; see --repeats"
    for task in (replay.task for replay in kernel.replays if replay.task.sample):
        yield f"  note: the budget had time for {task.sample:,} of a launch's {math.prod(task.launch.grid):,} programs"
    yield from (f"  note: {note}" for note in kernel.notes)


def _descriptor_launches(kernel: KernelVerdict) -> int | None:
    """None for a kernel with no switch."""
    tried = [replay.unmet for replay in kernel.replays if replay.unmet is not None]
    return tried.count("") if tried else None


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
    return sorted({replay.compiled_for for replay in kernel.replays if replay.compiled_for})
