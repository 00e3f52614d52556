"""The cost of `migrate` on fla-core. The targets: 10 times the CPU time of `ast.parse` on the same files, and 300 MB.

python -m benchmarks.migrate [pointers|descriptors]
"""

import ast
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.corpus import fetch
from benchmarks.cost import run
from tileport.source.parallel import cores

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
        cost = run("migrate", copy, "--to", target)
    return cost.cpu_seconds, cost.megabytes


def main(target: str = "pointers") -> None:
    library = fetch("fla-core") / "fla"
    texts = [path.read_bytes() for path in library.rglob("*.py")]
    runs = [(parse_seconds(texts), *migrate_cost(library, target)) for _ in range(RUNS)]
    parse, migrate, _ = map(statistics.median, zip(*runs, strict=True))
    ratio = statistics.median(own / base for base, own, _ in runs)
    print(
        f"{len(texts)} files: ast.parse {parse:.2f} s, migrate --to {target} {migrate:.2f} s of CPU, {ratio:.1f} times"
    )
    print(f"largest process: {max(megabytes for *_, megabytes in runs):.0f} MB, with {cores()} workers")


if __name__ == "__main__":
    main(*sys.argv[1:])
