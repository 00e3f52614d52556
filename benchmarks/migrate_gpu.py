"""fla-core before and after `migrate`, on a GPU: the same results, and the time of forward plus backward.

python -m benchmarks.migrate_gpu [--trees DIR] [--compile-seconds N] [OP...]

The target for `--to pointers` is at most 1.03 times the original's time, as a geometric mean.
"""

import argparse
import importlib
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import triton

from benchmarks.clocks import milliseconds
from benchmarks.corpus import fetch
from benchmarks.migrate_ops import OPS, forward_and_backward, make_inputs
from benchmarks.trees import importing_from
from tileport.runtime.autotuning import run_first_config

TREES = ("original", "pointers", "descriptors")
SHAPE = (4, 4096, 16, 128)
DEFAULT_OPS = (
    *("chunk_gated_delta_rule", "chunk_gla", "chunk_delta_rule", "chunk_comba", "chunk_rwkv6", "parallel_attn"),
    *("parallel_simple_gla", "chunk_simple_gla", "fused_chunk_simple_gla", "chunk_retention", "chunk_hgrn"),
    *("chunk_gated_delta_rule+lengths", "chunk_gla+lengths", "fused_chunk_based", "parallel_based"),
)
ENDS = (0, 15, 1000, 4097, 9001, 16384)
ROUNDS = 15

Step = Callable[[], list[torch.Tensor]]

_configs: list[str] = []


def _run_pinned(tuner: Any, *args: Any, **kwargs: Any) -> Any:
    tuner.configs.sort(key=lambda config: (abs(config.num_warps - 4), abs(config.num_stages - 2)))
    result = run_first_config(tuner, *args, **kwargs)
    _configs.append(str(tuner.best_config))
    return result


def _step(name: str) -> Step:
    """`OP+lengths` packs the same number of tokens into uneven sequences."""
    op, _, packed = name.partition("+")
    inputs = make_inputs(op, (1, ENDS[-1], *SHAPE[2:]) if packed else SHAPE, torch.bfloat16, "cuda")
    options = {"cu_seqlens": torch.tensor(ENDS, device="cuda")} if packed else {}
    return lambda: forward_and_backward(op, inputs, **options)


def _fill_cache(name: str, tree: Path) -> None:
    with importing_from(tree, "fla"):
        _step(name)()
    torch.cuda.synchronize()


def _compile(names: list[str], folder: Path, seconds: float) -> set[tuple[str, str]]:
    """Side by side, each in a process that a crash can take with it. Returns what ran in time."""
    waiting = [(name, tree) for name in names for tree in TREES]
    running, done, deadline = {}, set(), time.monotonic() + seconds
    while (waiting or running) and time.monotonic() < deadline:
        while waiting and len(running) < len(os.sched_getaffinity(0)):
            name, tree = job = waiting.pop(0)
            running[job] = multiprocessing.get_context("fork").Process(target=_fill_cache, args=(name, folder / tree))
            running[job].start()
        time.sleep(0.1)
        for job in [job for job, process in running.items() if not process.is_alive()]:
            done |= {job} if running.pop(job).exitcode == 0 else set()
    for process in running.values():
        process.kill()
        process.join()
    return done


def _difference(results: list[torch.Tensor], expected: list[torch.Tensor]) -> str:
    pairs = list(zip(results, expected, strict=True))
    if all(torch.equal(a, b) for a, b in pairs):
        return "same bits"
    errors = torch.stack([(a.float() - b.float()).norm() / b.float().norm() for a, b in pairs])
    return f"error {errors.max():.1e}"


def _measure(name: str, folder: Path, trees: list[str]) -> dict[str, float]:
    step, results, configs = _step(name), {}, {}
    times: dict[str, list[float]] = {tree: [] for tree in trees}
    for tree in trees:
        _configs.clear()
        with importing_from(folder / tree, "fla"):
            results[tree] = step()
        configs[tree] = list(_configs)
    for tree in trees * ROUNDS:
        with importing_from(folder / tree, "fla"):
            times[tree].append(milliseconds(step)[0])
    original = statistics.median(times["original"])
    ratios = {tree: statistics.median(times[tree]) / original for tree in trees[1:]}
    cells = [
        f"{tree} {ratio:.3f} ({_difference(results[tree], results['original'])}"
        f"{'' if configs[tree] == configs['original'] else ', another config'})"
        for tree, ratio in ratios.items()
    ]
    with importing_from(folder / "original", "fla"):
        again = _difference(step(), results["original"])
    print(f"{name:<30} {original:7.2f} ms (again: {again})  {'  '.join(cells)}", flush=True)
    return ratios


def prepare(folder: Path) -> None:
    for tree in (tree for tree in TREES if not (folder / tree).exists()):
        shutil.copytree(fetch("fla-core") / "fla", folder / tree / "fla")
        if tree != "original":
            command = [sys.executable, "-m", "tileport", "migrate", str(folder / tree), "--to", tree]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", metavar="OP", help=", ".join(OPS))
    parser.add_argument("--trees", type=Path, help="keep the three copies here, and use those that exist")
    parser.add_argument("--compile-seconds", type=float, default=1800, help="leave out what has not compiled by then")
    arguments = parser.parse_args()
    names = arguments.ops or list(DEFAULT_OPS)
    triton.runtime.Autotuner.run = _run_pinned
    importlib.import_module("torch._dynamo")  # fla needs it, and it is slow to import in every process
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.trees or Path(scratch)).resolve()
        prepare(folder)
        compiled = _compile(names, folder, arguments.compile_seconds)
        print(f"{torch.cuda.get_device_name()}, Triton {triton.__version__}, bf16, shape {SHAPE}", flush=True)
        print("failed or late:", sorted({(name, tree) for name in names for tree in TREES} - compiled), flush=True)
        runnable = [name for name in names if (name, "original") in compiled]
        rows = [_measure(name, folder, [tree for tree in TREES if (name, tree) in compiled]) for name in runnable]
    for tree in TREES[1:]:
        if ratios := [row[tree] for row in rows if tree in row]:
            print(f"{tree}: {statistics.geometric_mean(ratios):.3f} times the original's time, over {len(ratios)} ops")


if __name__ == "__main__":
    main()
