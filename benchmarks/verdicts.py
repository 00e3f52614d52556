"""Rewrite benchmarks/verdicts.tsv: what the converter makes of each function of the corpus, for sm_90.

    python -m benchmarks.verdicts [PACKAGE...]

`git diff benchmarks/verdicts.tsv` then shows what a change did. The lines of other packages are kept.
"""

import argparse
import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.census import Census, take_census
from benchmarks.corpus import LIBRARIES
from tileport.source.parallel import cores

SNAPSHOT = Path(__file__).with_name("verdicts.tsv")


class Row(NamedTuple):
    library: str
    file: str
    function: str
    line: str  # a file may define one name twice
    verdict: str
    codes: str = "-"
    forms: str = "-"


def rows_of(package: str, census: Census) -> Iterator[Row]:
    kernels = {(entry.file, entry.name, entry.line) for entry in census.kernels}
    for entry in census.kernels:
        row = Row(package, entry.file, entry.name, str(entry.line), "slow" if entry.is_slow else "ported")
        if entry.refusals:
            yield row._replace(verdict="refused", codes=" ".join(sorted(entry.refusals)))
        else:
            yield row._replace(forms=" ".join(f"{form}={count}" for form, count in sorted(entry.forms.items())) or "-")
    for helper in census.functions:
        if (helper.file, helper.name, helper.line) not in kernels:
            verdict = "helper ported" if helper.is_portable else "helper left"
            yield Row(package, helper.file, helper.name, str(helper.line), verdict)


def update(snapshot: Path, package: str, census: Census) -> None:
    saved = snapshot.read_text(encoding="utf-8").splitlines()[1:] if snapshot.exists() else []
    others = [Row(*fields) for fields in csv.reader(saved, delimiter="\t") if fields[0] != package]
    with snapshot.open("w", encoding="utf-8", newline="") as file:
        rows = sorted([*others, *rows_of(package, census)])
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows([Row._fields, *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", help=", ".join(LIBRARIES))
    packages = parser.parse_args().packages or list(LIBRARIES)
    if unknown := [package for package in packages if package not in LIBRARIES]:
        parser.error(f"{unknown[0]} is not in benchmarks/corpus.tsv")
    total = Census()
    for package in packages:
        census = take_census(package, cores())
        update(SNAPSHOT, package, census)
        print(f"{package}: {census.portable_share()}", flush=True)
        total.functions += census.functions
    print(f"together: {total.portable_share()}")


if __name__ == "__main__":
    main()
