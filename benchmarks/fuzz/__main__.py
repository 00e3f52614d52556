"""Rewrite random kernels, and compare each rewrite with its original over whole tensors.

It exits 1 if one differs, reads further than the original, faults or does not compile, or on an internal error.
"""

import argparse
import dataclasses
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.fuzz.campaign import Campaign, Finding, Settings
from benchmarks.fuzz.report import show_failure, summary
from benchmarks.fuzz.results import FAILURES
from benchmarks.fuzz.targets import TARGETS


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fuzz", description=__doc__)
    add = parser.add_argument
    add("--first", type=int, default=0, help="the first seed")
    add("--count", type=int, default=200, help="the number of kernels")
    add("--seed", type=int, action="append", help="only this seed; can be repeated")
    add("--target", action="append", choices=TARGETS, help="can be repeated; default: each seed draws one or two")
    add("--launches", type=int, default=Settings.launches, help="to compare for each rewrite")
    add("--seconds", type=float, default=float("inf"), help="start no kernel after this long")
    add("--stop", action="store_true", help="start no kernel after a failure")
    add("--gpu", action="store_true", help="also run each rewrite, compiled, on an sm_90 card")
    add("--jobs", type=int, help="default: 1, or with --gpu one for each core")
    add("--compile-every", type=int, default=Settings.compile_every, metavar="N", help="compile every Nth kernel")
    add("--shrink", type=int, metavar="N", help="attempts for each failure; default: 300, or 0 with --gpu")
    add("--out", type=Path, help="a folder for the failing kernels and their rewrites")
    return parser.parse_args()


def main() -> int:
    options = _options()
    settings = Settings(tuple(options.target or ()), options.launches, options.gpu, options.compile_every)
    if options.shrink is not None or options.gpu:
        settings = dataclasses.replace(settings, shrink_attempts=options.shrink or 0)
    jobs = options.jobs or (len(os.sched_getaffinity(0)) if options.gpu else 1)
    seeds = iter(options.seed or range(options.first, options.first + options.count))
    deadline = time.monotonic() + options.seconds
    findings: list[Finding] = []
    failures: list[Finding] = []

    def work(_job: int) -> None:
        with closing(Campaign(settings)) as campaign:
            for seed in seeds:
                if time.monotonic() > deadline or (options.stop and failures):
                    break
                for finding in campaign.run(seed):
                    if finding.result.verdict in FAILURES:
                        failures.append(finding)
                        show_failure(finding, options.out)
                    findings.append(finding.without_code())

    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(work, range(jobs)))
    print(summary(findings, options.gpu))
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
