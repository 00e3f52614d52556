"""The result of `prove`, as text and as JSON."""

import collections
import linecache
from collections.abc import Iterator, Sequence
from pathlib import Path

from tileport.diagnostics.wording import counted
from tileport.harness.pairing import Pair
from tileport.prove.attempts import KernelProof
from tileport.prove.findings import Place
from tileport.prove.session import Proofs
from tileport.prove.signatures import Parameter

ALWAYS_ASSUMED = (
    "the original stays within its tensors' storage, and no tensor is empty",
    "the original has no race",
    "the original's signed 32- and 64-bit index arithmetic does not overflow or divide by zero",
)
_MOST_SHOWN = 4


def as_json(proofs: Proofs) -> dict[str, object]:
    return {
        "verdict": proofs.verdict,
        "triton": {"original": proofs.original_triton, "port": proofs.port_triton},
        "kernels": [kernel_json(kernel) for kernel in proofs.kernels],
        "unchanged": proofs.unchanged,
        "problems": proofs.problems,
    }


def kernel_json(kernel: KernelProof) -> dict[str, object]:
    finding, pair = kernel.finding, kernel.pair
    places = {"original": finding.original, "port": finding.port}
    return {
        **pair.original.as_json(),
        "port": pair.port and pair.port.as_json(),
        "verdict": kernel.verdict,
        "reason": finding.reason or None,
        "proved_for": [_fixed(parameters) for parameters in kernel.covered],
        "assumptions": [*ALWAYS_ASSUMED, *finding.assumptions] if kernel.verdict == "proved" else [],
        "failed_for": _fixed(kernel.failing) or None,
        "lines": {
            side: place and {"file": _as_given(place, pair), "line": place.line} for side, place in places.items()
        },
        "launch": finding.launch or None,
        "effect": finding.effect or None,
        "notes": list(dict.fromkeys(kernel.notes)),
        "seconds": round(kernel.seconds, 2),
    }


def as_lines(proofs: Proofs) -> Iterator[str]:
    for kernel in proofs.kernels:
        yield f"{kernel.pair.port or kernel.pair.original}: {kernel.verdict}"
        yield from (f"  {line}" for line in details(kernel))
    yield from (f"problem: {problem}" for problem in proofs.problems)
    tally = collections.Counter(kernel.verdict for kernel in proofs.kernels)
    if tally["proved"]:
        yield "Every proof assumes that:"
        yield from (f"  {assumption}" for assumption in ALWAYS_ASSUMED)
    counts = [f"{tally[verdict]} {verdict}" for verdict in ("proved", "different", "unknown") if tally[verdict]]
    counts += [f"{proofs.unchanged} unchanged"] if proofs.unchanged else []
    versions = " against ".join(dict.fromkeys((proofs.original_triton, proofs.port_triton)))
    yield ", ".join(counts) + (f" (Triton {versions})" if versions else "")


def details(kernel: KernelProof) -> Iterator[str]:
    finding = kernel.finding
    if kernel.verdict == "proved":
        covered = _covered(kernel.covered)
        yield from (f"for {line}" for line in covered[:_MOST_SHOWN])
        if len(covered) > _MOST_SHOWN:
            yield f"and for {counted(len(covered) - _MOST_SHOWN, 'other choice')} of these; see --json"
        yield from (f"assuming that {assumption}" for assumption in finding.assumptions)
    else:
        yield finding.reason
        for place in filter(None, (finding.original, finding.port)):
            yield f"{_as_given(place, kernel.pair)}:{place.line}: {linecache.getline(*place).strip()}"
        if kernel.verdict == "different":
            yield from (f"launch: {finding.launch}", f"under the hardware model: {finding.effect}")
        elif kernel.failing:
            yield f"for {_covered([kernel.failing])[0]}"
    yield from (f"note: {note}" for note in dict.fromkeys(kernel.notes))


def _fixed(parameters: Sequence[Parameter]) -> dict[str, str]:
    return {parameter.name: parameter.words for parameter in parameters}


def _covered(choices: Sequence[Sequence[Parameter]]) -> list[str]:
    """One line for those that differ only in the widths of their integers."""
    lines: dict[str, dict[str, None]] = {}
    for parameters in choices:
        parts = [*_by_type(parameters, "tensor", "")]
        parts += filter(None, [", ".join(f"{one.name}={one.words}" for one in parameters if one.kind == "constant")])
        lines.setdefault("; ".join(parts), {})[" and ".join(_by_type(parameters, "integer", "any "))] = None
    return ["; ".join(filter(None, [line, ", or ".join(widths)])) for line, widths in lines.items()]


def _by_type(parameters: Sequence[Parameter], kind: str, prefix: str) -> Iterator[str]:
    names = collections.defaultdict(list)
    for one in (one for one in parameters if one.kind == kind):
        names[one.words].append(one.name)
    return (f"{', '.join(each)}: {prefix}{words}" for words, each in names.items())


def _as_given(place: Place, pair: Pair) -> str:
    given = (kernel.file for kernel in (pair.original, pair.port) if kernel)
    return next((str(path) for path in given if path.resolve() == Path(place.file).resolve()), place.file)
