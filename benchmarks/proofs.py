"""How much `tileport prove` proves, how fast, and that it proves no wrong port.

    python -m benchmarks.proofs examples [--host]
    python -m benchmarks.proofs corpus [--sample N] [--host]        ports with no slow form; --sample 0 takes all
    python -m benchmarks.proofs migrated [--sample N] --port-python EXE       what `migrate` rewrites in fla-core
    python -m benchmarks.proofs mutants [--sample N]                those of `benchmarks.mutants` that change a result

A mutant counts as different only by a launch that the prover found. It exits 1 if a mutant is proved, or if a port
that tileport wrote is different. With `--work DIR`, a later run reuses the ports and their launches.
"""

import argparse
import csv
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from benchmarks.census import Entry
from benchmarks.corpus import fetch
from benchmarks.corpus_ports import prepare
from benchmarks.mutants.catalogue import read_mutants
from tileport import api
from tileport.cli import proving
from tileport.cli.launching import find_python
from tileport.harness.outcomes import Outcome
from tileport.harness.pairing import pair_files
from tileport.harness.session import Session, Task
from tileport.harness.workload import Settings, Workload
from tileport.port.conversion import PORT_FILE
from tileport.prove import report
from tileport.prove.attempts import KernelProof
from tileport.prove.session import prove
from tileport.source.modules import Project
from tileport.verify.pairing import pair_folders, pair_trees

HERE = Path(__file__).resolve().parent
ADDRESSING = ("address", "extent", "mask")
_T = TypeVar("_T")


def drawn(items: Sequence[_T], arguments: argparse.Namespace) -> list[_T]:
    """A larger sample starts with the smaller one."""
    shuffled = random.Random(arguments.seed).sample(list(items), len(items))
    return shuffled[arguments.skip : arguments.skip + (arguments.sample or len(items))]


def examples(work: Path, arguments: argparse.Namespace) -> Workload:
    shutil.copytree(HERE.parent / "kernels", work / "kernels", dirs_exist_ok=True)
    folders = sorted((work / "kernels").iterdir())
    for folder in folders if arguments.host else ():
        (folder / PORT_FILE).write_text(api.convert(folder / "original.py", host=True))
    workload = pair_folders(folders)
    return Workload(workload.pairs, unscripted=workload.pairs)


def corpus(work: Path, arguments: argparse.Namespace) -> Workload:
    """Libraries copy kernels for each back end, so a name counts once in each."""
    with (HERE / "verdicts.tsv").open(newline="") as table:
        rows = [
            row for row in csv.DictReader(table, delimiter="\t") if (HERE.parent / ".corpus" / row["library"]).is_dir()
        ]
    verdicts = ("ported", "slow") if arguments.elements else ("slow" if arguments.slow else "ported",)
    rows = [row for row in rows if row["verdict"] in verdicts]
    chosen = (row for row in rows if bool(re.search("elements|runs", row["forms"])) == arguments.elements)
    ported = {(row["library"], row["function"]): row for row in chosen}
    folders, project = [], Project()
    for row in drawn(list(ported.values()), arguments):
        trial = prepare(
            row["library"], Entry(row["file"], row["function"], int(row["line"]), {}), work, project, arguments.host
        )
        if trial.result:
            print(f"left out: {trial.source}: {trial.reason}")
        else:
            folders.append(work / "ports" / trial.folder)
    return pair_folders(folders)


def migrated(work: Path, arguments: argparse.Namespace) -> Workload:
    old, new = work / "old" / "fla", work / "new" / "fla"
    if not new.exists():
        for tree in (old, new):
            shutil.copytree(fetch("fla-core") / "fla", tree)
        for file, contents in api.migrate(new, to=arguments.to, host=arguments.host).files.items():
            file.write_bytes(contents)
    workload = pair_trees(old, new)
    rewritten = [pair for pair in workload.pairs if pair.is_rewritten and not pair.is_helper]
    print(f"`migrate` rewrites {len(rewritten)} kernels")
    workload.pairs = workload.unscripted = drawn(rewritten, arguments)
    return workload


def mutants(work: Path, arguments: argparse.Namespace) -> Workload:
    """The right ports come first, and their launches serve their mutants."""
    if not (work / "index.json").exists() or not all(mutant.effect for mutant in read_mutants(work)):
        subprocess.run(
            [sys.executable, "-m", "benchmarks.mutants", "--work", work], stdout=subprocess.DEVNULL, check=True
        )
    everything = read_mutants(work)
    right = [pair_files(work / a, work / b)[0] for a, b in sorted({(one.original, one.port) for one in everything})]
    wrong = drawn([mutant for mutant in everything if mutant.effect == "changes"], arguments)
    return Workload([*right, *(pair_files(work / one.original, work / one.file)[0] for one in wrong)], unscripted=right)


def only_witnesses(session: Session, task: Task) -> Outcome:
    return proving.replay(session, task) if task.name.startswith("witness") else Outcome("inconclusive")


def print_tally(title: str, kernels: Sequence[KernelProof]) -> None:
    tally = Counter(kernel.verdict for kernel in kernels)
    shares = ", ".join(
        f"{tally[one]} {one} ({tally[one] / max(len(kernels), 1):.0%})" for one in ("proved", "different", "unknown")
    )
    print(f"{title}: {len(kernels)}; {shares}; median {statistics.median([k.seconds for k in kernels] or [0]):.1f} s")


def kind_of(kernel: KernelProof) -> str:
    assert kernel.pair.port
    return kernel.pair.port.file.stem.partition("_")[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    kinds = {kind.__name__: kind for kind in (examples, corpus, migrated, mutants)}
    parser.add_argument("what", choices=kinds)
    parser.add_argument("--sample", type=int, default=300, help="how many to draw, or 0 for all (300)")
    parser.add_argument("--skip", type=int, default=0, help="leave out the first so many of the draw")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--host", action="store_true", help="build descriptors on the host")
    parser.add_argument("--slow", action="store_true", help="take the corpus's ports with rows or staggered forms")
    parser.add_argument("--elements", action="store_true", help="take those with the elements or runs form")
    parser.add_argument("--to", default="pointers", help="as for `migrate`")
    parser.add_argument("--port-python", default=sys.executable, metavar="EXE")
    parser.add_argument("--launches", type=int, default=proving.LAUNCHES, help="to generate for each kernel")
    parser.add_argument("--arch", help="as for `prove`: `none` leaves out the compiler's back end")
    parser.add_argument("--timeout", type=float, default=proving.SECONDS)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--work", type=Path, help="keep the ports, the launches and proofs.json here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        os.environ["TRITON_CACHE_DIR"] = str(Path(scratch, "cache"))  # so that compiling is timed
        workload = kinds[arguments.what](work, arguments)
        drawing = "all" if arguments.what == "mutants" else f"{arguments.seed}-{arguments.skip}-{arguments.sample}"
        workload.folder = work / f"launches-{arguments.what}-{drawing}"
        if any(workload.folder.glob("launches/*")):
            workload.unscripted = []
            for witness in (workload.folder / "launches").glob("witness-*"):
                witness.unlink()
        else:
            shutil.rmtree(workload.folder, ignore_errors=True)
        pythons = workload.pythons(sys.executable, find_python(arguments.port_python))
        settings = Settings(*pythons, jobs=arguments.jobs, timeout=arguments.timeout, launches=arguments.launches)
        replay = only_witnesses if arguments.what == "mutants" else proving.replay
        proofs = prove(workload, settings, {}, arguments.arch, replay)
        (work / "proofs.json").write_text(json.dumps(report.as_json(proofs), indent=1))
        wrong = [kernel for kernel in proofs.kernels if arguments.what == "mutants" and kind_of(kernel) != "port"]
        right = [kernel for kernel in proofs.kernels if kernel not in wrong]
        faults = [*(k for k in right if k.verdict == "different"), *(k for k in wrong if k.verdict == "proved")]
        print(*report.as_lines(replace(proofs, kernels=faults)) if faults else (), sep="\n")
    reasons = Counter(re.sub(r"`\w+`| \(.*|;.*", "", k.finding.reason)[:110] for k in right if k.verdict == "unknown")
    print(*(f"{count:>5}  {reason}" for reason, count in reasons.most_common()), sep="\n")
    print_tally("ports", right)
    print_tally(
        "  of those that have a launch", [kernel for kernel in right if "no sound launch" not in kernel.finding.reason]
    )
    if wrong:
        print_tally("wrong ports", wrong)
        print_tally(
            "  with a wrong address, extent or mask", [kernel for kernel in wrong if kind_of(kernel) in ADDRESSING]
        )
    return int(any(kernel.verdict == "proved" or not wrong for kernel in faults))


if __name__ == "__main__":
    sys.exit(main())
