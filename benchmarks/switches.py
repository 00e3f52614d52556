"""How many of a library's dot kernels `migrate --to both` gives a descriptor arm, and in how many lines. No GPU.

Targets: 80% of them; at most 45 added lines for a kernel and 25 at the median, beyond `--to pointers`; a support module
of at most 150 lines; and no change in a second run, also after `ruff format`.
"""

import argparse
import ast
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.corpus import fetch
from tileport.diagnostics.rules import migration, unsupported
from tileport.port.library_support import MODULE
from tileport.port.migration.goal import Goal
from tileport.port.migration.library import plan_migration, write_batches
from tileport.port.migration.results import MigratedFile, MigratedKernel
from tileport.source.discovery import python_files

LIBRARIES = ("fla-core", "liger_kernel", "vllm")


def migrated(root: Path, goal: Goal, jobs: int) -> list[list[MigratedFile]]:
    files = [
        file
        for file in python_files([str(root)])
        if b"tl.dot" in (data := Path(file).read_bytes()) or b"block_ptr" in data
    ]
    return plan_migration(files, goal, jobs=jobs)


def lengths(results: list[MigratedFile]) -> dict[tuple[str, str], int]:
    """Of each function, with its decorators."""
    found = {}
    for result in results:
        tree = ast.parse(Path(result.path).read_bytes() if result.new is None else result.new)
        for node in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.decorator_list):
            found[result.path, node.name] = node.end_lineno - node.decorator_list[0].lineno + 1
    return found


def outcome(kernel: MigratedKernel) -> str:
    if kernel.descriptor_accesses:
        return "switched"
    rules = [fallback.rule for fallback in kernel.fallbacks]
    return (
        "no operand"
        if rules == [migration.NOTHING_TO_GAIN]
        else "own arm"
        if rules == [unsupported.HAS_DESCRIPTORS]
        else "left"
    )


def measure(package: str, folder: Path, arguments: argparse.Namespace) -> tuple[Counter[str], list[int], bool]:
    root, goal = Path(shutil.copytree(fetch(package), folder / package)), Goal("both", arguments.host)
    before = lengths([result for batch in migrated(root, Goal(), arguments.jobs) for result in batch])
    write_batches(batches := migrated(root, goal, arguments.jobs))
    results = [result for batch in batches for result in batch if not result.is_support]
    after = lengths(results)
    kernels = [(result.path, kernel) for result in results for kernel in result.kernels if kernel.switch]
    counts = Counter(outcome(kernel) for _, kernel in kernels)
    added = [after[path, one.name] - before[path, one.name] for path, one in kernels if one.descriptor_accesses]
    modules = [len(path.read_text().splitlines()) for path in root.rglob(f"{MODULE}.py")]
    print(f"{package}: {dict(counts)}; lines: median {statistics.median(added)}, most {max(added)}; support {modules}")
    for path, kernel in (pair for pair in kernels if arguments.reasons and outcome(pair[1]) == "left"):
        reasons = dict.fromkeys(f"{one.rule.code} {one.message}" for one in kernel.fallbacks)
        print(f"  {Path(path).relative_to(root)}:{kernel.location.line} {kernel.name}: {'; '.join(reasons)}")
    is_met = (
        max(added) <= 45 and len(modules) == 1 and modules[0] <= 150 and not any(result.error for result in results)
    )
    for is_formatted in (False, True) if arguments.again else ():
        if is_formatted:
            changed = [result.path for batch in batches for result in batch if result.new is not None]
            subprocess.run([sys.executable, "-m", "ruff", "format", "--isolated", "--quiet", *changed], check=True)
        again = [one.path for batch in migrated(root, goal, arguments.jobs) for one in batch if one.new is not None]
        print(f"  a second run{' after ruff format' * is_formatted} changes {len(again)} files", *again)
        is_met &= not again
    return counts, added, is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", default=LIBRARIES)
    parser.add_argument("--host", action="store_true")
    parser.add_argument("--again", action="store_true", help="also run a second time, before and after formatting")
    parser.add_argument("--reasons", action="store_true", help="say why each other kernel has no descriptor")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the migrated libraries here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        figures = [measure(package, arguments.keep or Path(scratch), arguments) for package in arguments.packages]
    counts, added = sum((one[0] for one in figures), Counter()), [count for one in figures for count in one[1]]
    share, median = counts["switched"] / (counts["switched"] + counts["left"]), statistics.median(added)
    print(f"{counts['switched']} kernels get an arm, {share:.1%} of those with none, in a median of {median} lines")
    return int(not (share >= 0.8 and median <= 25 and all(one[2] for one in figures)))


if __name__ == "__main__":
    sys.exit(main())
