"""Port random kernels, and compare each port with its original over whole storages.

    python -m benchmarks.fuzz [--first SEED] [--count N] [--gpu] [--out FOLDER]

Even seeds are ported for sm_90, and odd ones for any target. It exits 1 if a port differs, faults or does not compile,
or if the converter has an internal error.
"""

import argparse
import os
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.fuzz.campaign import Campaign, Finding, Settings
from benchmarks.fuzz.running import FAILURES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200, help="the number of kernels")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no kernel after this long")
    parser.add_argument("--gpu", action="store_true", help="also run each sm_90 port, compiled, on the card")
    parser.add_argument("--jobs", type=int, help="default: 1, or with --gpu one for each core")
    parser.add_argument("--compile-every", type=int, default=10, metavar="N", help="compile every Nth sm_90 port")
    parser.add_argument("--shrink", type=int, metavar="N", help="attempts for each failure; default: 300, 0 with --gpu")
    parser.add_argument("--out", type=Path, help="a folder for the failing kernels and their ports")
    options = parser.parse_args()
    attempts = options.shrink if options.shrink is not None else 0 if options.gpu else Settings.shrink_attempts
    settings = Settings(options.gpu, options.compile_every, attempts)
    jobs = options.jobs or (len(os.sched_getaffinity(0)) if options.gpu else 1)
    seeds, deadline = iter(range(options.first, options.first + options.count)), time.monotonic() + options.seconds

    def work(_job: int) -> list[Finding]:
        findings = []
        with closing(Campaign(settings)) as campaign:
            while time.monotonic() < deadline and (seed := next(seeds, None)) is not None:
                findings.append(campaign.run(seed))
                if findings[-1].result.verdict in FAILURES:
                    _report(findings[-1], options.out)
        return findings

    with ThreadPoolExecutor(jobs) as pool:
        findings = [finding for share in pool.map(work, range(jobs)) for finding in share]
    verdicts = Counter(finding.result.verdict for finding in findings)
    print(f"{len(findings)} kernels:", ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    compiled = sum(finding.was_compiled for finding in findings)
    print(f"Of the equal ports, {compiled} {'ran on the card' if options.gpu else 'were compiled for sm_90'}.")
    return int(any(verdict in FAILURES for verdict in verdicts))


def _report(finding: Finding, folder: Path | None) -> None:
    result = finding.result
    heading = (
        f"seed {finding.seed}, {finding.arch or 'any target'}, {result.launches}: {result.verdict}: {result.detail}"
    )
    print(heading if folder else f"{heading}\n{finding.text}\n", flush=True)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"seed_{finding.seed}.py").write_text(f"# {heading}\n{finding.text}\n", encoding="utf-8")
        (folder / f"seed_{finding.seed}_port.py").write_text(result.port, encoding="utf-8")


if __name__ == "__main__":
    sys.exit(main())
