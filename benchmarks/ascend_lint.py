"""How many of the corpus's TP501, TP502 and TP512 findings Ascend's compiler confirms. Target: 90% of the first two.

Run `scripts/setup ascend`, then `python -m benchmarks.ascend_lint [PACKAGE...] [--share P] [--seed S] [--list]`.
The findings are made without the compiler. Each kernel is then lowered with its unknown flags off, and with them on if
a finding was not confirmed.
"""

import argparse
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpus import LIBRARIES, fetch
from tests.ascend.compiling import compiler
from tileport.ascend.analysis.configurations import Given, configurations
from tileport.ascend.analysis.signatures import signatures
from tileport.ascend.lint import trace_for_lints
from tileport.ascend.lint.accesses import negative_offsets, scalar_accesses
from tileport.ascend.lint.compiled import transfers_of
from tileport.ascend.toolchain.compiler import AscendCompileError
from tileport.ascend.toolchain.reports import Transfer, read_scalar_accesses, read_transfers
from tileport.diagnostics.messages import Diagnostic, Refusal
from tileport.ir.trace import Trace
from tileport.source.kernels import find_kernels
from tileport.source.modules import Project

CONFIRMS = {
    "TP501": lambda transfer: not transfer.skips_start,
    "TP502": lambda transfer: transfer.unit == "element",
    "TP512": lambda transfer: transfer.unit != "tile",
}
BLOCK = 32  # for a size that no launch site gives


def sampled(package: str, share: float, seed: int) -> Iterator[Trace]:
    """Every kernel with a TP501, which is rare, and a share of the others."""
    project, chance = Project(), random.Random(seed)
    for path in sorted(fetch(package).rglob("*.py")):
        for kernel in find_kernels(project.open(str(path))) if b"triton.jit" in path.read_bytes() else ():
            try:
                trace = trace_for_lints(kernel)
            except Refusal:
                continue
            if chance.random() < share or any(negative_offsets(trace)):
                yield trace


def lowerings(trace: Trace) -> Iterator[tuple[Transfer, ...]]:
    kernel, one = trace.kernel.function, signatures(trace, configurations(trace, Given()))[0]
    constants = one.constants | dict.fromkeys(one.missing, BLOCK)
    flipped = {name: True for name in one.guessed if constants.get(name) is False}
    for values in [constants, *[constants | flipped] * bool(flipped)]:
        try:
            linalg, parameters = compiler().lower(Path(kernel.module.source.path), kernel.name, one.types, values)
        except AscendCompileError:
            continue
        yield read_transfers(linalg, read_scalar_accesses(linalg, parameters))


def verdicts(trace: Trace) -> dict[Diagnostic, str]:
    found = dict.fromkeys([*negative_offsets(trace), *scalar_accesses(trace)], "not compiled")
    for transfers in lowerings(trace) if found else ():
        for finding in (finding for finding, verdict in found.items() if verdict != "confirmed"):
            access = next(access for access in trace.accesses if access.location == finding.location)
            if own := transfers_of(access, transfers):
                found[finding] = "confirmed" if any(map(CONFIRMS[finding.rule.code], own)) else "false"
            elif found[finding] != "false":
                found[finding] = "not reached"
        if set(found.values()) == {"confirmed"}:
            break
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*")
    parser.add_argument("--share", type=float, default=0.02, help="of the kernels without a TP501")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--list", action="store_true", help="print each finding with its verdict")
    options = parser.parse_args()
    found: dict[Diagnostic, str] = {}
    for package in options.packages or LIBRARIES:
        for trace in sampled(package, options.share, options.seed):
            for finding, verdict in verdicts(trace).items():
                found[finding] = verdict
                if options.list:
                    print(finding.location, finding.rule.code, verdict, finding.message, sep="\t", flush=True)
    counts = Counter((finding.rule.code, verdict) for finding, verdict in found.items())
    columns = ("confirmed", "false", "not reached", "not compiled")
    print(f"| Code | {' | '.join(columns)} |")
    for code in CONFIRMS:
        print(f"| {code} | {' | '.join(str(counts[code, verdict]) for verdict in columns)} |")


if __name__ == "__main__":
    main()
