"""Plant each bug in a copy of tileport, fuzz the copy, and report the first seed that catches it.

A seed counts only if the real tileport passes it. It exits 1 if a bug escapes, or no longer fits the source.
"""

import argparse
import dataclasses
import functools
import importlib.util
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.fuzz.bugs import BUGS, Bug
from benchmarks.fuzz.campaign import Campaign, Case, Settings, cases_of
from benchmarks.fuzz.features import Feature
from benchmarks.fuzz.results import FAILURES, Result

# A worker imports this module again, and must not have the real package by then.
PACKAGE = Path(importlib.util.find_spec("tileport").origin).parent


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fuzz.planted", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=2000, help="the most seeds for each bug")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="the bugs with this in their name")
    parser.add_argument("--jobs", type=int, default=1, help="the bugs to try at once")
    parser.add_argument("--without", nargs="+", default=[], type=Feature, metavar="FEATURE", help="as for the fuzzer")
    parser.add_argument(
        "--prove", action="store_true", help="a bug also escapes if `prove` proves the port that shows it"
    )
    options = parser.parse_args()
    bugs = [bug for bug in BUGS if any(text in bug.name for text in options.only)]
    seeds, caught = range(options.first, options.first + options.count), 0
    search = functools.partial(first_catch, seeds=seeds, without=frozenset(options.without), proves=options.prove)
    with ThreadPoolExecutor(options.jobs) as pool:
        for bug, outcome in zip(bugs, pool.map(search, bugs), strict=True):
            caught += outcome.startswith("seed")
            print(f"{bug.name}: {outcome}", flush=True)
    print(f"{caught} of {len(bugs)} bugs were caught.")
    return int(caught < len(bugs))


def places_of(bug: Bug) -> list[Path]:
    """A file for each time that the right text stands in the package."""
    return [path for path, text in _sources().items() for _ in range(text.count(bug.right))]


def first_catch(bug: Bug, seeds: range, without: frozenset[Feature] = frozenset(), proves: bool = False) -> str:
    if len(places := places_of(bug)) != 1:
        return f"STALE: the package holds `{bug.right}` {len(places)} times; mend benchmarks/fuzz/bugs.py"
    with tempfile.TemporaryDirectory(prefix="tileport-planted-") as folder:
        copy = shutil.copytree(PACKAGE, Path(folder, PACKAGE.name))
        (copy / places[0]).write_text(_sources()[places[0]].replace(bug.right, bug.wrong), encoding="utf-8")
        settings = Settings(without=without, compile_every=0, shrink_attempts=0)
        cases = (case for seed in seeds for case in cases_of(seed, settings))
        planted = Campaign(dataclasses.replace(settings, against=Path(folder), proves=proves))
        with closing(planted), closing(Campaign(settings)) as real:
            return _search(planted, real, (case for case in cases if case.target.startswith(bug.targets)))


def _search(planted: Campaign, real: Campaign, cases: Iterable[Case]) -> str:
    """Only a rewrite that the bug changes is run."""
    verdicts: Counter[str] = Counter()
    for case in cases:
        if _code(planted.rewrite(case)) != _code(real.rewrite(case)):
            result = planted.run(case).result
            if result.verdict == "misproved":
                return f"PROVED at seed {case.seed}, {case.target}: {result.detail}"
            if result.verdict in FAILURES and real.run(case).result.verdict not in FAILURES:
                return f"seed {case.seed}, {case.target}: {result.verdict}: {result.detail}"
            verdicts[result.verdict] += 1
    return f"ESCAPED; the rewrites that it changed: {dict(verdicts)}"


def _code(result: Result) -> list[str]:
    """Comments name the original's temporary file."""
    text = result.port.text + result.port.helpers if result.port else result.verdict
    return [line for line in text.splitlines() if not line.startswith("#")]


@functools.cache
def _sources() -> dict[Path, str]:
    return {path.relative_to(PACKAGE): path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py")}


if __name__ == "__main__":
    sys.exit(main())
