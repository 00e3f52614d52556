"""Rewrite random kernels, and compare each rewrite with its original over whole tensors.

It exits 1 if one differs, leaves its tensors, faults or does not compile, or on an internal error.
"""

import argparse
import math
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.fuzz import reproducers
from benchmarks.fuzz.campaign import Campaign, Case, Finding, Settings, cases_of
from benchmarks.fuzz.features import Feature, features_of
from benchmarks.fuzz.report import Tally, description, heading
from benchmarks.fuzz.results import FAILURES
from benchmarks.fuzz.targets import TARGETS


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fuzz", description=__doc__)
    add, features = parser.add_argument, [feature.value for feature in Feature]
    add("--first", type=int, default=0, help="the first seed")
    add("--count", type=int, default=200, help="the number of kernels")
    add("--seed", type=int, action="append", help="only this seed; can be repeated")
    add("--replay", type=Path, nargs="+", metavar="FOLDER", help="only these stored failures")
    add("--target", action="append", choices=TARGETS, help="can be repeated; default: each seed draws one or two")
    add("--having", nargs="+", default=[], choices=features, metavar="FEATURE", help="skip the seeds that lack one")
    add("--without", nargs="+", default=[], choices=features, metavar="FEATURE", help=f"of {', '.join(features)}")
    add("--against", type=Path, metavar="SRC", help="rewrite with the tileport in this folder")
    add("--launches", type=int, default=Settings.launches, help="to compare for each rewrite")
    add("--time-limit", "--seconds", type=float, default=math.inf, metavar="SECONDS", help="then report what was done")
    add("--stop", action="store_true", help="start no kernel after a failure")
    add("--gpu", action="store_true", help="also run each rewrite, compiled, on an sm_90 card")
    add("--prove", action="store_true", help="also prove each rewrite, and fail if one that differs is proved")
    add("--jobs", type=int, help="default: 1, or with --gpu one for each core")
    add("--compile-every", type=int, default=Settings.compile_every, metavar="N", help="compile every Nth kernel")
    add("--shrink", type=int, metavar="N", help="attempts for each failure; default: 300, or 0 with --gpu")
    add("--shrink-each", type=int, default=Settings.shrink_each, metavar="N", help="of the failures that look alike")
    add("--out", type=Path, help="where each failure gets a folder that --replay takes")
    options = parser.parse_args()
    if options.against and not (options.against / "tileport" / "__init__.py").is_file():
        parser.error(f"{options.against} holds no package tileport")
    return options


def _settings(options: argparse.Namespace) -> Settings:
    usual_attempts = 0 if options.gpu else Settings.shrink_attempts
    return Settings(
        targets=tuple(options.target or ()),
        without=frozenset(map(Feature, options.without)),
        against=options.against and options.against.resolve(),
        is_public=bool(options.against),
        launches=options.launches,
        on_gpu=options.gpu,
        proves=options.prove,
        compile_every=options.compile_every,
        shrink_attempts=usual_attempts if options.shrink is None else options.shrink,
        shrink_each=len(TARGETS) * len(options.seed) if options.seed else options.shrink_each,
        deadline=time.monotonic() + options.time_limit,
    )


def _batches(options: argparse.Namespace, settings: Settings) -> Iterator[list[Case]]:
    """The cases of one kernel go to one job, which runs its original once."""
    if options.replay:
        return ([reproducers.read(folder)] for folder in options.replay)
    seeds = options.seed or range(options.first, options.first + options.count)
    return (list(cases_of(seed, settings)) for seed in seeds if features_of(seed) >= set(map(Feature, options.having)))


def _show(finding: Finding, out: Path | None) -> None:
    print(heading(finding) if out else description(finding), flush=True)
    if out:
        folder = out / f"seed_{finding.case.seed}_{finding.case.target}"
        reproducers.write(finding, folder)
        (folder / "failure.txt").write_text(description(finding), encoding="utf-8")


def main() -> int:
    options, began = _options(), time.monotonic()
    settings, tally, lock = _settings(options), Tally(), threading.Lock()
    jobs = options.jobs or (len(os.sched_getaffinity(0)) if options.gpu else 1)
    batches, shrunk, has_ended = _batches(options, settings), Counter(), threading.Event()

    def next_batch() -> list[Case] | None:
        with lock:
            is_over = has_ended.is_set() or time.monotonic() > settings.deadline or (options.stop and tally.failures)
            return None if is_over else next(batches, None)

    def work() -> None:
        with closing(Campaign(settings, shrunk)) as campaign:
            for cases in iter(next_batch, None):
                for finding in map(campaign.run, cases):
                    with lock:
                        tally.add(finding)
                        if finding.result.verdict in FAILURES:
                            _show(finding, options.out)

    with ThreadPoolExecutor(jobs) as pool:
        running = [pool.submit(work) for _ in range(jobs)]
        with suppress(KeyboardInterrupt):
            wait(running, return_when=FIRST_EXCEPTION)
        has_ended.set()
    print(f"\n{tally.summary(options.gpu)}")
    for job in running:
        job.result()
    if time.monotonic() > settings.deadline and next(batches, None) is not None:
        print(f"The time limit ended the run, after seed {max(tally.seeds['all'], default=None)}.")
    cpu = sum(os.times()[:4])
    print(
        f"It took {time.monotonic() - began:.0f} s, and {cpu / max(len(tally.seeds['all']), 1):.2f} s of CPU a kernel."
    )
    is_blind = len(tally.seeds["all"]) >= 20 and not tally.seeds["equal"]  # as when no original runs
    return int(tally.failures > 0 or is_blind)


if __name__ == "__main__":
    sys.exit(main())
