"""For each library of the corpus: the kernels found, ported and usable, and how a seeded sample of the ports runs.

    python -m benchmarks.corpus_ports [PACKAGE...] [--sample N] [--host] [--work DIR] [--bundle DIR]

Every kernel is converted for sm_90. A port is usable if it has no slow form, and no requirement that its launch sites
break or may well break. Each one in the sample is extracted from its library, converted, and verified on generated
launches under the hardware model. It exits 1 if any port differs or does not compile.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from benchmarks.census import OPTIONS, Census, Entry, Jitted, features_of, take_census
from benchmarks.corpus import LIBRARIES, fetch
from benchmarks.extract import NotExtractable, extract
from tileport.harness.recording import Recording
from tileport.port.conversion import PORT_FILE, convert
from tileport.source.kernels import find_kernels
from tileport.source.modules import Project
from tileport.source.writing import write_files

BATCH = 30  # ports for one run of verify
BUNDLED_PORTS, BUNDLED_BYTES = 72, 200_000  # the bytes are those of one port's launches


@dataclass
class Trial:
    """One sampled port. Its folder holds the extract and the port."""

    folder: str
    source: str
    features: list[str] = field(default_factory=list)
    result: str = ""  # equal, different, inconclusive, no launch or no extract
    reason: str = ""
    launches: int = 0
    is_exact: bool = False
    is_compiled: bool = False
    recording: str = ""


def census_of(package: str, work: Path, jobs: int) -> Census:
    file = work / f"{package}.json"
    if not file.exists():
        file.write_text(json.dumps(asdict(take_census(package, jobs))))
    saved = json.loads(file.read_text())
    return Census([Jitted(**found) for found in saved["functions"]], [Entry(**entry) for entry in saved["kernels"]])


def sample_of(census: Census, size: int, seed: int) -> list[Entry]:
    """A larger sample starts with the smaller one. Libraries copy kernels for each back end, so a name counts once."""
    ported = [entry for entry in census.kernels if not entry.refusals]
    ported.sort(key=lambda entry: random.Random(f"{seed} {entry.file} {entry.name}").random())
    firsts: dict[str, Entry] = {}
    for entry in ported:
        firsts.setdefault(entry.name, entry)
    return list(firsts.values())[:size]


def prepare(package: str, entry: Entry, work: Path, project: Project, host: bool) -> Trial:
    folder = work / "ports" / f"{package.replace('-', '_')}_{entry.name.strip('_')}_{entry.line}"
    trial = Trial(folder.name, f"{entry.file}:{entry.line}: {entry.name}")
    module = project.open(str(fetch(package) / entry.file))
    try:
        text = extract(next(kernel for kernel in find_kernels(module) if kernel.node.lineno == entry.line))
    except NotExtractable as error:
        trial.result, trial.reason = "no extract", str(error)
        return trial
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "original.py").write_text(text)
    conversion = convert(str(folder), [entry.name], None, replace(OPTIONS, host=host), force=True)
    if conversion.refusals:
        trial.result, trial.reason = "no extract", f"the extract is refused: {conversion.refusals[0].message}"
    elif plan := conversion.ports[0].plan:
        write_files(conversion.files)
        trial.features = features_of(plan)
    return trial


def verify(trials: list[Trial], work: Path, *options: str) -> Iterator[tuple[Trial, dict[str, Any]]]:
    folders = [f"ports/{trial.folder}" for trial in trials]
    command = [sys.executable, "-m", "tileport", "verify", *folders, "--device", "cpu", "--json", *options]
    done = subprocess.run(command, cwd=work, stdout=subprocess.PIPE, text=True, check=False)
    return zip(trials, json.loads(done.stdout)["kernels"], strict=True)


def execute(trials: list[Trial], work: Path, arguments: argparse.Namespace) -> None:
    recording = str(Path(tempfile.mkdtemp(prefix="recording-", dir=work)).relative_to(work))
    options = ["--save", recording, "--launches", str(arguments.launches), "--jobs", str(arguments.jobs)]
    for trial, kernel in verify(trials, work, *options, "--arch", "none", "--timeout", "25"):
        trial.result, trial.reason = kernel["verdict"] if kernel["launches"] else "no launch", kernel["reason"] or ""
        trial.launches, trial.is_exact, trial.recording = kernel["launches"], kernel["bit_for_bit"], recording


def compile_ports(trials: list[Trial], work: Path, jobs: int) -> None:
    """For the first launch of each, since compiling takes longer than all the rest."""
    with tempfile.TemporaryDirectory() as scratch:
        copy_launches(trials, work, Recording(Path(scratch)), 1)
        for trial, kernel in verify(trials, work, "--replay", scratch, "--arch", "sm_90", "--jobs", str(jobs)):
            trial.is_compiled, trial.reason = bool(kernel["compiled_for"]), kernel["reason"] or ""
            trial.result = "different" if kernel["verdict"] == "different" else trial.result


def launches_of(trial: Trial, work: Path) -> Iterator[tuple[Recording, str]]:
    recording = Recording(work / trial.recording)
    for file in sorted((recording.folder / "launches").glob("*.json")):
        if Path(json.loads(file.read_text())["file"]).parent.name == trial.folder:
            yield recording, file.stem


def copy_launches(trials: Iterable[Trial], work: Path, target: Recording, each: int) -> None:
    target.create()
    for trial in trials:
        for recording, name in list(launches_of(trial, work))[:each]:
            launch = recording.launch(name)
            launch.file = f"ports/{trial.folder}/original.py"
            target.add_launch(f"{trial.folder}-{name}", launch)
            for storage in launch.storages:
                shutil.copyfile(recording.storage(storage["sha256"]), target.storage(storage["sha256"]))


def coverage(trials: Iterable[Trial]) -> Counter[str]:
    return Counter(feature for trial in trials for feature in trial.features)


def spread(trials: list[Trial], count: int) -> list[Trial]:
    """Each choice has the feature that those before it cover least."""
    chosen: list[Trial] = []
    for _ in range(min(count, len(trials))):
        covered = coverage(chosen)
        rest = (trial for trial in trials if trial not in chosen)
        chosen.append(min(rest, key=lambda trial: min(map(covered.__getitem__, trial.features), default=count)))
    return chosen


def write_bundle(trials: list[Trial], work: Path, bundle: Path) -> None:
    """Ports for a GPU, with a recording of one launch of each."""

    def size(trial: Trial) -> int:
        recording, name = next(launches_of(trial, work))
        return sum(storage["size"] for storage in recording.launch(name).storages)

    candidates = [t for t in trials if t.result == "equal" and t.is_compiled and size(t) <= BUNDLED_BYTES]
    chosen = spread(candidates, BUNDLED_PORTS)
    copy_launches(chosen, work, Recording(bundle / "recording"), 1)
    for trial in chosen:
        (folder := bundle / "ports" / trial.folder).mkdir(parents=True)
        for name in ("original.py", PORT_FILE):
            shutil.copyfile(work / "ports" / trial.folder / name, folder / name)
    print(f"\n{len(chosen)} ports are bundled, with {listed(coverage(chosen))}. On a GPU:")
    print(f"  python -m tileport verify {bundle}/ports/* --replay {bundle}/recording --device cuda")


def run_library(package: str, census: Census, work: Path, arguments: argparse.Namespace) -> list[Trial]:
    """Results are kept in `work` as they come, so a later run takes up where this one stopped."""
    file, project = work / f"{package}-trials.json", Project()
    known = {trial["source"]: Trial(**trial) for trial in (json.loads(file.read_text()) if file.exists() else [])}
    trials = []
    for entry in sample_of(census, arguments.sample, arguments.seed):
        earlier = known.get(f"{entry.file}:{entry.line}: {entry.name}")
        trials.append(earlier or prepare(package, entry, work, project, arguments.host))

    def in_batches(pending: list[Trial]) -> Iterator[list[Trial]]:
        for first in range(0, len(pending), BATCH):
            yield pending[first : first + BATCH]
            known.update({trial.source: trial for trial in trials if trial.result})
            file.write_text(json.dumps([asdict(trial) for trial in known.values()], indent=1))

    for batch in in_batches([trial for trial in trials if not trial.result]):
        execute(batch, work, arguments)
    equal = spread([trial for trial in trials if trial.result == "equal"], arguments.compile)
    for batch in in_batches([trial for trial in equal if not trial.is_compiled and not trial.reason]):
        compile_ports(batch, work, arguments.jobs)
    return trials


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common()) or "none"


def print_report(title: str, census: Census, trials: list[Trial]) -> None:
    ported = [entry for entry in census.kernels if not entry.refusals]
    walled = [entry for entry in census.kernels if "wall" in entry.refusals.values()]
    missing = [entry for entry in census.kernels if entry.refusals and "wall" not in entry.refusals.values()]
    results = Counter(trial.result for trial in trials)
    executed = [trial for trial in trials if trial.result in ("equal", "different")]
    print(f"\n{title}")
    print(f"  {census.portable_share()}, {census.usable_share()}")
    print(f"  kernels: {len(census.kernels)}, ported {len(ported)}; of the ports:")
    shares = {
        "usable": sum(entry.is_usable for entry in ported),
        "with a slow form": sum(entry.is_slow for entry in ported),
        "with a requirement that a launch site breaks": sum(entry.launches == "break" for entry in ported),
        "with one that a launch may well break": sum(entry.launches == "may break" for entry in ported),
    }
    for label, count in shares.items():
        print(f"    {label}: {count} ({count / max(len(ported), 1):.1%})")
    alone = statistics.median([entry.added_lines for entry in ported] or [0])
    shared = statistics.median([entry.added_with_support for entry in ported] or [0])
    print(f"    median of the lines added to a kernel and its helpers: {alone:g}, with --support {shared:g}")
    for label, entries, kind in (("walls", walled, "wall"), ("missing features", missing, "unsupported")):
        codes = Counter(code for entry in entries for code, own in entry.refusals.items() if own == kind)
        print(f"  refused for {label}: {len(entries)} ({listed(codes)})")
    print(f"  a SAMPLE of {len(trials)} of the {len(ported)} ports: {listed(results)}")
    print(f"    executed: {len(executed)}, in {sum(trial.launches for trial in executed)} launches")
    print(f"    bit for bit: {sum(trial.is_exact for trial in executed)}")
    tried = [trial for trial in executed if trial.is_compiled or (trial.result == "equal" and trial.reason)]
    print(f"    compiled for sm_90: {sum(t.is_compiled for t in tried)}; the original does not compile: ", end="")
    print(sum(not trial.is_compiled for trial in tried))
    print(f"    covered: {listed(coverage(executed))}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", help=", ".join(LIBRARIES))
    parser.add_argument("--sample", type=int, default=90, help="ports to execute from each library (90)")
    parser.add_argument("--compile", type=int, default=22, help="how many of them to compile too (22)")
    parser.add_argument("--launches", type=int, default=2, help="for each port (2)")
    parser.add_argument("--host", action="store_true", help="convert the sample with --host")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--work", type=Path, help="keep the ports and results here, and reuse any that are there")
    parser.add_argument("--bundle", type=Path, help="write ports and launches for a GPU to this new folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        total, trials = Census(), []
        for package in arguments.packages or LIBRARIES:
            census = census_of(package, work, arguments.jobs)
            own = run_library(package, census, work, arguments)
            print_report(package, census, own)
            total.functions += census.functions
            total.kernels += census.kernels
            trials += own
        print_report("all", total, trials)
        for trial in (trial for trial in trials if trial.result in ("different", "inconclusive")):
            print(f"{trial.result}: {trial.source}: {trial.reason}")
        if arguments.bundle:
            write_bundle(trials, work, arguments.bundle)
    return int(any(trial.result == "different" for trial in trials))


if __name__ == "__main__":
    sys.exit(main())
