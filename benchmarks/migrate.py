"""The cost of `migrate` on fla-core. The targets: 10 times the CPU time of `ast.parse` on the same files, and 300 MB.

python -m benchmarks.migrate [pointers|descriptors]
"""

import ast
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.corpus import fetch

RUNS = 5


def parse_seconds(texts: list[bytes]) -> float:
    start = time.process_time()
    for text in texts:
        ast.parse(text)
    return time.process_time() - start


def migrate_cost(library: Path, target: str) -> tuple[float, float]:
    """CPU seconds of the command with its workers, and megabytes of the largest of those processes."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(library, Path(scratch, "fla"))
        command = [sys.executable, "-m", "tileport", "migrate", str(copy), "--to", target]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("migrate failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(target: str = "pointers") -> None:
    library = fetch("fla-core") / "fla"
    texts = [path.read_bytes() for path in library.rglob("*.py")]
    runs = [(parse_seconds(texts), *migrate_cost(library, target)) for _ in range(RUNS)]
    parse, migrate, _ = map(statistics.median, zip(*runs, strict=True))
    ratio = statistics.median(own / base for base, own, _ in runs)
    print(
        f"{len(texts)} files: ast.parse {parse:.2f} s, migrate --to {target} {migrate:.2f} s of CPU, {ratio:.1f} times"
    )
    print(f"largest process: {max(run[2] for run in runs):.0f} MB, with {len(os.sched_getaffinity(0))} workers")


if __name__ == "__main__":
    main(*sys.argv[1:])
