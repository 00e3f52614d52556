"""Run the ops of fla-core, Liger and vLLM after `migrate --to both`, plain and `--host`, with the switch off and on.

Inputs are aligned, odd and transposed. Targets: no call raises or differs; and with the switch at its default, each
kernel keeps 0.98 of its speed, and a launch takes at most 1.2 times the CPU. Without a GPU it only compares, under the
hardware model. Triton 3.9 cannot run block pointers, so there the reference is what `--to pointers` writes.
"""

import argparse
import multiprocessing
import os
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks.corpus import fetch
from benchmarks.switches import migrated
from tileport.harness.session import has_cuda_driver
from tileport.harness.workload import default_jobs
from tileport.port.migration.goal import Goal
from tileport.port.migration.library import write_batches


def prepare(folder: Path, package: str, jobs: int) -> None:
    has_block_pointers = [*map(int, version("triton").split(".")[:2])] < [3, 9]
    goals = {"reference": None if has_block_pointers else Goal(), "device": Goal("both"), "host": Goal("both", True)}
    for tree, goal in goals.items():
        if not (root := folder / tree / package).exists():
            shutil.copytree(fetch(package), root)
            write_batches(migrated(root, goal, jobs) if goal else [])


def show_arms(log: set[str]) -> None:
    for form in ("device", "host"):
        lines = [line.removeprefix(f"{form} ").partition(": ") for line in log if line.startswith(f"{form} ")]
        switched = {kernel for kernel, _, arm in lines if arm.startswith(("descriptors", "pointers ("))}
        reached = {kernel for kernel, _, arm in lines if arm == "descriptors"}
        print(f"{form}: {len(reached)} of {len(switched)} kernels that were launched ran their descriptor arm")
        for kernel, _, arm in sorted(lines):
            if kernel in switched - reached or "fails" in arm:
                print(f"  {kernel}: {arm:.200}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="how names start: liger, fla-chunk_gla")
    parser.add_argument("--trees", type=Path, metavar="DIR", help="keep the copies here, and use those that exist")
    parser.add_argument("--only", choices=["compare", "time"], help="timing needs the card to itself")
    parser.add_argument("--jobs", type=int, default=default_jobs(), help="processes at a time")
    arguments = parser.parse_args()
    mode = "card" if has_cuda_driver() else "model"
    os.environ["TRITON_INTERPRET"] = "1" if mode == "model" else "0"
    from benchmarks.arms import cases, running, timing  # Triton reads TRITON_INTERPRET when it is imported
    from benchmarks.ports.launching import prepare_process

    chosen = [case for case in cases.CASES if case.workload.startswith(tuple(arguments.workloads or [""]))]
    pool_of = partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context("fork"), initializer=prepare_process)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.trees or Path(scratch)).resolve()
        for package in {case.package for case in chosen}:
            prepare(folder, package, arguments.jobs)
        failures = []
        if arguments.only != "time":
            with pool_of(arguments.jobs, initargs=(mode,)) as pool:
                compared = list(pool.map(partial(running.compare, folder=folder, mode=mode), chosen))
            failures = [failure for one in compared for failure in one.failures]
            print(f"Triton {version('triton')}, {mode}: {dict(Counter(x for one in compared for x in one.verdicts))}")
            print(f"{len(failures)} failures", *failures, sep="\n  ", flush=True)
            print("Of the originals:", *(line for one in compared for line in one.remarks), sep="\n  ")
            show_arms({line for one in compared for line in one.log})
            chosen = [case for case, one in zip(chosen, compared, strict=True) if one.log and not one.failures]
        if mode == "model" or arguments.only == "compare":
            return int(bool(failures))
        waiting = [case for case in chosen if case.origin == "model"]
        costs, crashes = dict[str, timing.Cost](), list[str]()
        while waiting:
            with pool_of(1, initargs=(mode,)) as pool:
                try:
                    while waiting:
                        costs |= pool.submit(timing.time_default, waiting[0], folder, arguments.jobs, crashes).result()
                        del waiting[0]
                except timing.Crash as crash:
                    print(f"The original crashes the card, so both leave it out: {crash}")
                    crashes.append(str(crash))
    return int(not timing.show_costs(costs) or bool(failures))


if __name__ == "__main__":
    sys.exit(main())
