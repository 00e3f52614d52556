"""Tune copies of all the dot kernels of `benchmarks.forms` with one `tune --in-place --blocks --persistent`.

    python -m benchmarks.in_place [CASE...] [--budget SECONDS] [--keep DIR]

The speeds on the card are those of tune's own report. The last column times each case anew, as its caller starts it.
It exits 1 if a target is missed.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks import ports
from benchmarks.forms.cases import CASES
from benchmarks.in_place.calls import module_of
from benchmarks.trees import run_in
from tileport.harness.timing.comparisons import aligned
from tileport.source.kernels import find_kernels
from tileport.source.modules import Project

LEAST_MEAN, LEAST_EACH = 1.10, 0.99  # over the original with its best `num_warps` and `num_stages`
_SPEEDS = {"speed": "speed", "speed_over_tuned_original": "over options", "speed_over_pointers": "over pointers"}


def has_dot(name: str) -> bool:
    module = Project().open(str(CASES[name].file))
    return any("tl.dot(" in module.source.segment(k.node) for k in find_kernels(module) if k.name == CASES[name].kernel)


def file_of(name: str) -> str:
    return module_of(CASES[name]).replace(".", "/") + ".py"


def copy_kernels(names: list[str], tree: Path) -> None:
    for root in {CASES[name].root for name in names if CASES[name].package}:
        shutil.copytree(root, tree, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    tree.mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copyfile(CASES[name].file, tree / file_of(name))


def measure(names: list[str], folder: Path, budget: float) -> bool:
    before, after = folder / "original", folder / "tuned"
    for tree in (before, after):
        copy_kernels(names, tree)
    calls = ["-m", "benchmarks.in_place.calls", *names]
    wanted = [*dict.fromkeys(map(file_of, names)), *(f"--kernel={CASES[name].kernel}" for name in names)]
    options = ["--in-place", "--blocks", "--persistent", "--budget", budget, "--json"]
    with (folder / "report.json").open("w") as output:
        run_in(after, "-m", "tileport", "tune", *wanted, *options, "--", sys.executable, *calls, stdout=output)
    for tree in (before, after):
        run_in(tree, *calls, "--time", tree / "times.json")
    old, new = (json.loads((tree / "times.json").read_text()) for tree in (before, after))
    report = json.loads((folder / "report.json").read_text())

    rows, speeds = [("cases", "µs", *_SPEEDS.values(), "by its caller", "winner")], {key: [] for key in _SPEEDS}
    for kernel in report["kernels"]:
        own = [name for name in names if (file_of(name), CASES[name].kernel) == (kernel["file"], kernel["name"])]
        for key, found in speeds.items():
            found.append(kernel[key] or 1.0)  # none is given where nothing was worth a race
        figures = [*(found[-1] for found in speeds.values()), sum(map(old.get, own)) / sum(map(new.get, own))]
        rows.append((" ".join(own), f"{kernel['before_us']:.0f}", *(f"{x:.2f}" for x in figures), winner_of(kernel)))
    means = {key: statistics.geometric_mean(found) for key, found in speeds.items()}
    rows.append(("geometric mean", "", *(f"{mean:.2f}" for mean in means.values()), "", ""))
    print(f"{report['gpu']}, Triton {report['triton']}", *aligned(rows), sep="\n")
    judged = [
        (means["speed_over_tuned_original"], LEAST_MEAN, "over options, geometric mean"),
        (min(speeds["speed_over_tuned_original"]), LEAST_EACH, "over options, every kernel"),
    ]
    for value, bound, wording in judged:
        print("met   " if value >= bound else "MISSED", f"{value:.3f}  {wording}: at least {bound:.2f}")
    return all(value >= bound for value, bound, _ in judged)


def winner_of(kernel: dict) -> str:
    parts = ["descriptors" if kernel["descriptors"] else "pointers", *["persistent"] * kernel["persistent"]]
    settings = (f"{name}={value}" for case in kernel["cases"][:1] for name, value in case["set"].items())
    return ", ".join([*parts, *settings]) if kernel["changed"] else kernel["reason"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--budget", type=float, default=300, metavar="SECONDS", help="for the search")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the tuned copy and the report here")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - CASES.keys():
        parser.error(f"no case is named {min(unknown)}")
    names = arguments.cases or [*filter(has_dot, CASES)]
    startup = Path(ports.__file__).with_name("startup")  # with which tune's workers can import vLLM too
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(startup), os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory() as scratch:
        return int(not measure(names, (arguments.keep or Path(scratch)).resolve(), arguments.budget))


if __name__ == "__main__":
    sys.exit(main())
