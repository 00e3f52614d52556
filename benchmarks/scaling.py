"""Ten times the input may cost 12 times the CPU time: ten copies of fla-core, or ten times the accesses of a kernel.

python -m benchmarks.scaling [kernels|library]

Exits 1 if a ratio is higher.
"""

import gc
import shutil
import statistics
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tileport
from benchmarks.corpus import fetch
from benchmarks.cost import run

MOST = 12
ACCESSES = 20
ROUNDS = 5

_START = """\
import triton
import triton.language as tl


@triton.jit
def kernel({tensors}, M, N, ld, plane, BM: tl.constexpr, BN: tl.constexpr):
    row = tl.program_id(0) * BM
    rows, cols = row + tl.arange(0, BM), tl.arange(0, BN)
    mask = (rows[:, None] < M) & (cols[None, :] < N)
"""
_BLOCKS = """\
p{i} = tl.make_block_ptr({x}, (M, N), (ld, 1), (row, 0), (BM, BN), (1, 0))
q{i} = tl.make_block_ptr({y}, (M, N), (ld, 1), (row, 0), (BM, BN), (1, 0))
a{i} = tl.load(p{i}, boundary_check=(0, 1))
tl.store(q{i}, a{i} * 2, boundary_check=(0, 1))
"""
_PLANES = _BLOCKS.replace("{x}", "x0 + {i} * plane").replace("{y}", "y0 + {i} * plane")
# Each is one load and one store, which a kernel repeats.
STEPS = {
    "raw pointers": """\
a{i} = tl.load(x0 + {i} * plane + rows[:, None] * ld + cols[None, :], mask=mask, other=0.0)
tl.store(y0 + {i} * plane + rows[:, None] * ld + cols[None, :], a{i} * 2, mask=mask)
""",
    "block pointers": _PLANES,
    "a tensor for each": _BLOCKS.replace("{x}", "x{i}").replace("{y}", "y{i}"),
    "a loop for each": "for _ in range(plane):\n" + textwrap.indent(_PLANES, "    "),
    "a branch for each": "if row > {i}:\n" + textwrap.indent(_PLANES, "    "),
}
JOBS: dict[str, Callable[[Path], bool]] = {
    "scan": lambda path: tileport.scan(path)[0].portable,
    "convert": lambda path: bool(tileport.convert(path)),
    "convert --host": lambda path: bool(tileport.convert(path, host=True)),
    "migrate": lambda path: bool(tileport.migrate(path).files),
    "migrate --to descriptors": lambda path: bool(tileport.migrate(path, to="descriptors").files),
}

Row = tuple[str, float, float, float]  # its name, the two times, and their ratio


def kernel_text(step: str, accesses: int) -> str:
    pairs = range(accesses // 2)
    tensors = ", ".join(f"x{i}, y{i}" for i in (pairs if "x{i}" in step else [0]))
    return _START.format(tensors=tensors) + textwrap.indent("".join(step.format(i=i) for i in pairs), "    ")


def cpu_seconds(job: Callable[[Path], bool], path: Path) -> float:
    gc.collect()
    start = time.process_time()
    if not job(path):
        sys.exit(f"{path.name} was refused, so its time says nothing")
    return time.process_time() - start


def kernel_rows(scratch: Path) -> Iterator[Row]:
    """In this process, so that start-up does not flatter the ratio."""
    gc.set_threshold(50_000)  # as the command does
    small, large = scratch / "small.py", scratch / "large.py"
    for shape, step in STEPS.items():
        small.write_text(kernel_text(step, ACCESSES))
        large.write_text(kernel_text(step, 10 * ACCESSES))
        for name, job in JOBS.items():
            if "make_block_ptr" in step or not name.startswith("migrate"):
                job(small)
                rounds = [(cpu_seconds(job, small), cpu_seconds(job, large)) for _ in range(ROUNDS)]
                one, ten = map(statistics.median, zip(*rounds, strict=True))
                yield f"{name}, {shape}", one, ten, statistics.median(b / a for a, b in rounds)


def library_rows(scratch: Path) -> Iterator[Row]:
    for copy in range(10):
        shutil.copytree(fetch("fla-core") / "fla", scratch / "copies" / f"copy{copy}" / "fla")
    for command in ("scan", "check", "migrate --check", "migrate --check --to descriptors"):
        # Side by side, since the speed of a shared machine drifts.
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(run, *command.split(), scratch / "copies")
            ones = [run(*command.split(), scratch / "copies" / "copy0")]
            while not running.done():
                ones.append(run(*command.split(), scratch / "copies" / "copy0"))
        one, ten = statistics.mean(cost.cpu_seconds for cost in ones), running.result()
        name = f"{command}, fla-core ({ones[0].megabytes:.0f} and {ten.megabytes:.0f} MB)"
        yield name, one, ten.cpu_seconds, ten.cpu_seconds / one


def main(*parts: str) -> None:
    worst = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        for part in parts or ("kernels", "library"):
            for name, one, ten, ratio in {"kernels": kernel_rows, "library": library_rows}[part](Path(scratch)):
                print(f"{name:<62} {one:7.3f} s {ten:8.3f} s {ratio:5.1f} times", flush=True)
                worst = max(worst, ratio)
    sys.exit(worst > MOST)


if __name__ == "__main__":
    main(*sys.argv[1:])
