"""Tune a copy of fla-core for a training step of one layer, then time the step on both copies.

    python -m benchmarks.workload LAYER [--budget SECONDS] [--rounds N] [--keep DIR] [--shape BATCH LENGTH HEADS WIDTH]

LAYER is GatedDeltaNet or ForgettingAttention. The original runs first, which fills Triton's caches as on any machine
that trains. It exits 1 if a target is missed.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import torch

from benchmarks.corpus import fetch
from benchmarks.trees import run_in

LEAST_SPEED, MOST_SECONDS = 1.05, 600
LARGEST_ERROR = 2**-6  # of a result's norm: two roundings to bfloat16


def measure(folder: Path, arguments: argparse.Namespace) -> bool:
    before, after = fetch("fla-core"), folder / "tuned"
    shutil.copytree(before, after)
    shape = ["--shape", *arguments.shape] if arguments.shape else []
    step = ["-m", "benchmarks.workload.step", arguments.layer, *shape]
    print(f"The original's first step took {run_in(before, *step):.0f} s", flush=True)
    options = ["--in-place", "--blocks", "--persistent", "--budget", arguments.budget]
    seconds = run_in(after, "-m", "tileport", "tune", "fla", *options, "--", sys.executable, *step)

    saved: dict[Path, list[dict]] = {before: [], after: []}
    for tree in [before, after] * arguments.rounds:  # in turns, so that a drift of the card falls on both
        run_in(tree, *step, "--time", folder / "step.pt")
        saved[tree].append(torch.load(folder / "step.pt"))
    old, new = (statistics.median(one["milliseconds"] for one in runs) for runs in saved.values())
    pairs = zip(saved[before][0]["results"], saved[after][0]["results"], strict=True)
    errors = [float((ours.double() - theirs.double()).norm() / ours.double().norm()) for ours, theirs in pairs]
    print(f"{torch.cuda.get_device_name()}: a step takes {old:.2f} ms before and {new:.2f} ms after.")
    targets = [
        (old / new >= LEAST_SPEED, f"{old / new:.3f}  times the speed; at least {LEAST_SPEED}"),
        (seconds <= MOST_SECONDS, f"{seconds:.0f}  seconds for `tune`; at most {MOST_SECONDS}"),
        (all(x <= LARGEST_ERROR for x in errors), f"{max(errors):.1e}  of a result's norm; at most {LARGEST_ERROR}"),
    ]
    for is_met, wording in targets:
        print("met   " if is_met else "MISSED", wording)
    return all(is_met for is_met, _ in targets)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("layer", metavar="LAYER")
    parser.add_argument("--budget", type=float, default=240, metavar="SECONDS", help="for the search")
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="timed processes for each copy")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the tuned copy here")
    parser.add_argument("--shape", nargs=4, metavar="N")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return int(not measure((arguments.keep or Path(scratch)).resolve(), arguments))


if __name__ == "__main__":
    sys.exit(main())
