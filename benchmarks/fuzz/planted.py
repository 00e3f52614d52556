"""Plant each bug in a copy of tileport, fuzz the copy, and report the first seed that catches it.

A seed counts only if the real tileport passes it. It exits 1 if a bug escapes.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tileport
from benchmarks.fuzz.bugs import BUGS, Bug

PACKAGE = Path(tileport.__file__).parent


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fuzz.planted", description=__doc__)
    parser.add_argument("--count", type=int, default=2000, help="the most seeds for each bug")
    parser.add_argument("--only", default="", metavar="TEXT", help="the bugs with this in their name or file")
    options = parser.parse_args()
    bugs = [bug for bug in BUGS if options.only in bug.name or options.only in bug.file]
    escaped = 0
    for bug in bugs:
        catch = first_catch(bug, options.count)
        escaped += catch is None
        print(f"{bug.file}: {bug.name}: {catch or 'ESCAPED'}", flush=True)
    print(f"{len(bugs) - escaped} of {len(bugs)} bugs were caught.")
    return int(escaped > 0)


def first_catch(bug: Bug, count: int) -> str | None:
    with tempfile.TemporaryDirectory(prefix="tileport-planted-") as folder:
        copy = shutil.copytree(PACKAGE, Path(folder, PACKAGE.name), ignore=shutil.ignore_patterns("__pycache__"))
        (copy / bug.file).write_text(planted(bug), encoding="utf-8")
        first = 0
        while first < count and (failure := _first_failure(copy, first, count - first)):
            seed = int(failure[1])
            if _first_failure(PACKAGE, seed, 1) is None:
                return failure[0]
            first = seed + 1
    return None


def planted(bug: Bug) -> str:
    text = (PACKAGE / bug.file).read_text(encoding="utf-8")
    if text.count(bug.right) != 1:
        raise ValueError(f"{bug.file} must hold `{bug.right}` exactly once; mend benchmarks/fuzz/bugs.py")
    return text.replace(bug.right, bug.wrong)


def _first_failure(package: Path, first: int, count: int) -> re.Match[str] | None:
    options = ["--first", first, "--count", count, "--stop", "--shrink", 0, "--compile-every", 0]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.fuzz", *map(str, options)],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "PYTHONPATH": str(package.parent)},
        capture_output=True,
        text=True,
        check=False,
    )
    failure = re.search(r"seed (\d+), [\w-]+: [\w-]+", done.stdout)
    if done.returncode and failure is None:
        raise RuntimeError(f"the fuzzer did not run:\n{done.stderr}")
    return failure


if __name__ == "__main__":
    sys.exit(main())
