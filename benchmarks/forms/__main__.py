"""Time the ports of matmul, attention, chunk, norm and elementwise kernels on a GPU, and hold them to their targets.

    python -m benchmarks.forms [CASE | GROUP]... [--no-tune] [--budget SECONDS] [--json FILE] [--plot FILE]
        [--ports DIR] [--profile]

The groups are `own`, `vllm` and `more-dots`. The first two have targets, and no mean mixes them.
Each form gets its best num_warps and num_stages, and so does the original. It exits 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

from benchmarks.forms.cases import CASES, GROUPS
from benchmarks.forms.entries import FORMS, TIMEOUT, Entry
from benchmarks.forms.profiling import COUNTERS, profile
from benchmarks.forms.targets import Target, judge
from tileport.bench import plot
from tileport.errors import InputError
from tileport.harness.timing.comparisons import ORIGINAL, aligned
from tileport.harness.timing.lab import Rig
from tileport.harness.timing.runs import Card
from tileport.harness.workers import Python, side_by_side
from tileport.harness.workload import Settings, default_jobs
from tileport.tune.session import TUNED_ORIGINAL, NoWinner


def for_each(step: str, work: Callable[[Entry], None], entries: list[Entry], threads: int) -> None:
    def guarded(entry: Entry) -> None:
        try:
            work(entry)
        except NoWinner as reason:
            entry.problem = str(reason)

    start = time.monotonic()
    side_by_side(guarded, [entry for entry in entries if not entry.problem], threads)
    print(f"{step} took {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)


def measure(entries: list[Entry], budget: float, with_tune: bool, cleanup: ExitStack) -> Card:
    """The cases share the cores and take turns on the card. The final times are taken with nothing else running."""
    jobs = default_jobs()
    one_of_each_library = {CASES[entry.name].package: CASES[entry.name].file for entry in entries}
    python = Python(sys.executable, (), tuple(one_of_each_library.values()))
    settings = Settings(python, python, autotune=True, jobs=jobs, timeout=TIMEOUT)
    with closing(Rig(python, max(min(jobs - 1, 7 * len(entries)), 1))) as rig:
        for_each("recording", lambda entry: entry.record(settings, cleanup), entries, jobs)
        card = rig.find_card(TIMEOUT)
        for_each("searching", lambda entry: entry.search(rig, card, budget, with_tune), entries, len(entries))
        for_each("timing", Entry.time, entries, 1)
        for_each("timing the limits", lambda entry: entry.time_limit(rig), entries, 1)
    return card


def print_profiles(entries: list[Entry], scratch: Path) -> None:
    runs = [(entry, form, run) for entry in entries for form, run in entry.runs_to_profile().items()]
    profiles = profile([(entry.tuner.lab, run) for entry, _, run in runs], scratch) if runs else []
    rows = [("case", *(heading for heading, _, _ in COUNTERS), "form")]
    for (entry, form, _), counters in zip(runs, profiles, strict=True):
        rows.append((entry.name, *(f"{value:.1f}" for value in counters.values()), form))
    print(*aligned(rows), sep="\n")


def print_table(entries: list[Entry]) -> None:
    rows = [("case", "size", "µs", "untuned", *FORMS, "limit", "CPU µs", *(f"CPU {form}" for form in FORMS), "won by")]
    for entry in entries:
        figures = entry.figures()
        cpu = entry.comparison and entry.comparison.row(ORIGINAL).timing.cpu
        times = [f"{value:.1f}" if value else "-" for value in (figures.original_us, cpu)]
        values = [*(figures.speed(form) for form in (ORIGINAL, *FORMS)), *map((figures.cpu_ratios or {}).get, FORMS)]
        ratios = [f"{value:.2f}" if value else "-" for value in values]
        won_by = str(entry.winner.design) if entry.winner else entry.problem
        case = CASES[entry.name]
        limit = f"{figures.limit_speed:.2f} {case.limit.name}" if figures.limit_speed else "-"
        rows.append((entry.name, case.size, times[0], *ratios[:4], limit, times[1], *ratios[4:], won_by))
    print(*aligned(rows), sep="\n")


def publish(entries: list[Entry], card: Card, targets: list[Target], arguments: argparse.Namespace) -> None:
    title = f"{card.name}, Triton {card.triton}"
    if arguments.json:
        results = {"cases": [entry.as_json() for entry in entries], "targets": [asdict(target) for target in targets]}
        arguments.json.write_text(json.dumps({"schema": 1, "gpu": card.name, "triton": card.triton, **results}))
    print(f"{title}. Speed over the original with its best options; CPU time over the original's.")
    print_table(entries)
    for target in targets:
        print(f"{'met   ' if target.is_met else 'MISSED'} {target.value:.3f}  {target.wording}")
    for entry in (entry for entry in entries if entry.winner and arguments.ports):
        arguments.ports.mkdir(exist_ok=True)
        (arguments.ports / f"{entry.name}.py").write_text(entry.winner.text)
    if arguments.plot:
        groups = [(entry.name, entry.comparison) for entry in entries if entry.comparison]
        arguments.plot.write_bytes(plot.draw(groups, title, arguments.plot, over=TUNED_ORIGINAL))
    sys.stdout.flush()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join([*GROUPS, *CASES]))
    parser.add_argument("--no-tune", action="store_true", help="time only the device and host forms")
    parser.add_argument("--budget", type=float, default=600, metavar="SECONDS", help="for all the searches together")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure and every trial here")
    parser.add_argument("--plot", type=Path, metavar="FILE")
    parser.add_argument("--ports", type=Path, metavar="DIR", help="keep each winner here")
    parser.add_argument("--profile", action="store_true", help="read counters with ncu where the host form loses")
    arguments = parser.parse_args()
    names = [name for given in arguments.cases for name in GROUPS.get(given, [given])]
    if unknown := set(names) - CASES.keys():
        parser.error(f"no case is named {min(unknown)}")
    entries = [Entry(name) for name in dict.fromkeys(names or CASES)]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        try:
            if arguments.plot:
                plot.check_can_plot(arguments.plot)
            card = measure(entries, arguments.budget, not arguments.no_tune, cleanup)
            targets = judge([entry.figures() for entry in entries], not arguments.no_tune)
            publish(entries, card, targets, arguments)
            if arguments.profile:
                print_profiles(entries, Path(scratch))
        except InputError as error:
            parser.exit(2, f"error: {error}\n")
    return int(not all(target.is_met for target in targets))


if __name__ == "__main__":
    sys.exit(main())
