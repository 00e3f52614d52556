"""The results of bench, as text and as JSON."""

from collections.abc import Iterator

from tileport.bench.session import Benchmark, KernelResult
from tileport.harness.recording import RecordedLaunch, is_tensor
from tileport.harness.timing.comparisons import comparison_json, comparison_lines, footnotes


def as_json(report: Benchmark) -> dict[str, object]:
    kernels = [
        {
            **result.original.kernel.as_json(),
            "reason": result.original.setback,
            "refused": result.refusals,
            "launches": [comparison_json(comparison) for comparison in result.comparisons],
        }
        for result in report.kernels
    ]
    return {"gpu": report.card.name, "triton": report.card.triton, "kernels": kernels, "problems": report.problems}


def as_lines(report: Benchmark) -> Iterator[str]:
    for result in report.kernels:
        yield from _kernel_lines(result)
    yield from report.problems
    yield from footnotes((each for result in report.kernels for each in result.comparisons), report.card)


def _kernel_lines(result: KernelResult) -> Iterator[str]:
    kernel, setback = result.original.kernel, result.original.setback
    yield f"{kernel}: {setback}" if setback else str(kernel)
    for form, reason in result.refusals.items():
        yield f"  {form} is refused: {reason}"
    for comparison in result.comparisons:
        yield from comparison_lines(comparison)


def largest_tensor(launch: RecordedLaunch) -> str:
    """A short name for a launch."""
    tensors = filter(is_tensor, launch.arguments.values())
    largest = max(tensors, key=lambda tensor: launch.storages[tensor["storage"]]["size"], default=None)
    return f"{largest['dtype'].removeprefix('torch.')}{largest['shape']}" if largest else f"grid {launch.grid}"
