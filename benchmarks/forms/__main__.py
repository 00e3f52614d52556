"""Time the ports of matmul, attention, chunk, norm and elementwise kernels on a GPU, and hold them to their targets.

    python -m benchmarks.forms [CASE...] [--no-tune] [--budget SECONDS] [--json FILE] [--plot FILE] [--ports DIR]
        [--profile]

Each form gets its best num_warps and num_stages, and so does the original. It exits 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.forms.cases import CASES
from benchmarks.forms.profiling import COUNTERS, profile
from benchmarks.forms.targets import Figures, judge
from tileport.errors import InputError
from tileport.porting.mixing import Placement
from tileport.runtime.bench import launches, plot, report
from tileport.runtime.bench.lab import Site, side_by_side
from tileport.runtime.bench.pool import Card, Pool, require_driver
from tileport.runtime.bench.runs import Run
from tileport.runtime.bench.session import ORIGINAL, Comparison
from tileport.runtime.tune.session import TUNED_ORIGINAL, WINNER, Finalist, NoWinner, Tuner
from tileport.runtime.tune.space import ORIGINAL as ORIGINAL_DESIGN
from tileport.runtime.tune.space import Design
from tileport.runtime.verify.processes import Python
from tileport.runtime.verify.settings import Settings, default_jobs

FORMS = ("device", "host", WINNER)
PROFILED_BELOW = 0.97
TIMEOUT = 60  # seconds, for one compilation


@dataclass
class Entry:
    """One case on its way through the benchmark."""

    name: str
    original: launches.Original | None = None
    recording: Path = Path()
    search_path: list[str] = field(default_factory=list)
    tuner: Tuner | None = None
    finalists: list[Finalist] = field(default_factory=list)
    winner: Finalist | None = None
    comparison: Comparison | None = None
    counters: dict[str, dict[str, float]] = field(default_factory=dict)  # by form
    problem: str = ""

    def record(self, settings: Settings, scratch: Path) -> None:
        case = CASES[self.name]
        plan = launches.plan_for(case.file, [case.kernel])
        plan.commands = [[sys.executable, "-m", "benchmarks.forms.cases", self.name]]
        (scratch / self.name).mkdir()
        self.recording, self.search_path, problems = launches.find_launches(plan, settings, scratch / self.name)
        self.original, self.problem = plan.originals[0], "; ".join(problems)

    def search(self, pool: Pool, card: Card, budget: float, with_tune: bool) -> None:
        site = Site(pool, card, self.recording, self.recording.parent, self.search_path, TIMEOUT)
        self.tuner = Tuner(site, self.original, False, False, budget, lambda *_: None)
        search, plain = self.tuner.search, list(self._plain_forms().values())
        search.try_out("", [ORIGINAL_DESIGN, *plain])
        search.tune_options([ORIGINAL_DESIGN, *plain])
        search.level_with_original(plain)
        if with_tune:
            self.tuner.run_search()
            self.finalists = self.tuner.finalists()

    def time(self) -> None:
        comparisons = self.tuner.race(self.finalists, self._plain_forms())
        if self.finalists:
            result = self.tuner.choose(self.finalists, comparisons)
            self.winner, comparisons = result.winner, result.comparisons
        (self.comparison,) = comparisons

    def runs_to_profile(self) -> dict[str, Run]:
        """Where the host form loses."""
        if not 0 < self.figures().speed("host") < PROFILED_BELOW:
            return {}
        designs = {TUNED_ORIGINAL: ORIGINAL_DESIGN, "host": self._plain_forms()["host"]}
        return {form: self.tuner.best_run(design, 0, self.comparison.task) for form, design in designs.items()}

    def figures(self) -> Figures:
        has_dot = self.original is None or "tl.dot(" in self._source()
        if self.comparison is None:
            return Figures(self.name, has_dot)
        rows = {row.form: row for row in self.comparison.rows if row.timing}
        speeds = {form: self.comparison.speed(row, TUNED_ORIGINAL) for form, row in rows.items()}
        cpu = {form: rows[form].timing.cpu / rows[ORIGINAL].timing.cpu for form in FORMS if form in rows}
        return Figures(self.name, has_dot, rows[TUNED_ORIGINAL].timing.median, speeds, cpu)

    def as_json(self) -> dict:
        trials = [
            {
                "design": str(trial.design),
                **asdict(trial.options),
                "speed": 1 / relative_time,
                "failure": getattr(self.tuner.measurer.failures.get(trial), "reason", None),
            }
            for trial, relative_time in (self.tuner.search.times.items() if self.tuner else ())
        ]
        timed = report.comparison_json(self.comparison) if self.comparison else {}
        details = {"counters": self.counters, "trials": trials}
        winner = self.winner and str(self.winner.design)
        return {**asdict(self.figures()), "problem": self.problem, "winner": winner, **timed, **details}

    def _plain_forms(self) -> dict[str, Design]:
        return {form.value: self.tuner.search.space.uniform(form) for form in (Placement.DEVICE, Placement.HOST)}

    def _source(self) -> str:
        return self.original.function.module.source.segment(self.original.function.node)


def for_each(step: str, work: Callable[[Entry], None], entries: list[Entry], threads: int) -> None:
    def guarded(entry: Entry) -> None:
        try:
            work(entry)
        except NoWinner as reason:
            entry.problem = str(reason)

    start = time.monotonic()
    list(side_by_side(guarded, [entry for entry in entries if not entry.problem], threads))
    print(f"{step} took {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)


def measure(entries: list[Entry], budget: float, with_tune: bool, with_profile: bool) -> Card:
    """The cases share the cores and take turns on the card. The final times are taken with nothing else running."""
    require_driver()
    jobs = default_jobs()
    one_of_each_library = {CASES[entry.name].package: CASES[entry.name].file for entry in entries}
    python = Python(sys.executable, (), tuple(one_of_each_library.values()))
    settings = Settings(python, python, "cuda", None, autotune=True, repeats=1, jobs=jobs, timeout=TIMEOUT)
    pool = Pool(python, max(jobs - 1, 1))
    with tempfile.TemporaryDirectory() as scratch:
        try:
            for_each("recording", lambda entry: entry.record(settings, Path(scratch)), entries, jobs)
            card = pool.card(TIMEOUT)
            for_each("searching", lambda entry: entry.search(pool, card, budget, with_tune), entries, len(entries))
            for_each("timing", Entry.time, entries, 1)
        finally:
            pool.close()
        runs = [(entry, *run) for entry in entries if with_profile for run in entry.runs_to_profile().items()]
        try:
            profiles = profile([(entry.tuner.lab, run) for entry, _, run in runs], Path(scratch)) if runs else []
        except InputError as error:  # the times stand without it
            print(error, file=sys.stderr)
            profiles = []
        for (entry, form, _), counters in zip(runs, profiles, strict=False):
            entry.counters[form] = counters
    return card


def print_table(entries: list[Entry]) -> None:
    rows = [("case", "size", "µs", "untuned", *FORMS, "CPU µs", *(f"CPU {form}" for form in FORMS), "won by")]
    for entry in entries:
        figures = entry.figures()
        cpu = entry.comparison and entry.comparison.row(ORIGINAL).timing.cpu
        times = [f"{value:.1f}" if value else "-" for value in (figures.original_us, cpu)]
        values = [*(figures.speed(form) for form in (ORIGINAL, *FORMS)), *map((figures.cpu_ratios or {}).get, FORMS)]
        ratios = [f"{value:.2f}" if value else "-" for value in values]
        won_by = str(entry.winner.design) if entry.winner else entry.problem
        rows.append((entry.name, CASES[entry.name].size, times[0], *ratios[:4], times[1], *ratios[4:], won_by))
    print(*report.aligned(rows), sep="\n")
    profiled = [
        (entry.name, *(f"{value:.1f}" for value in counters.values()), form)
        for entry in entries
        for form, counters in entry.counters.items()
    ]
    if profiled:
        print(*report.aligned([("case", *(heading for heading, _, _ in COUNTERS), "form"), *profiled]), sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--no-tune", action="store_true", help="time only the device and host forms")
    parser.add_argument("--budget", type=float, default=600, metavar="SECONDS", help="for all the searches together")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure and every trial here")
    parser.add_argument("--plot", type=Path, metavar="FILE")
    parser.add_argument("--ports", type=Path, metavar="DIR", help="keep each winner here")
    parser.add_argument("--profile", action="store_true", help="read counters with ncu where the host form loses")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - CASES.keys():
        parser.error(f"no case is named {min(unknown)}")
    entries = [Entry(name) for name in dict.fromkeys(arguments.cases or CASES)]
    try:
        if arguments.plot:
            plot.check_can_plot(arguments.plot)
        card = measure(entries, arguments.budget, not arguments.no_tune, arguments.profile)
    except InputError as error:
        parser.exit(2, f"error: {error}\n")
    targets = judge([entry.figures() for entry in entries], not arguments.no_tune)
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
    return int(not all(target.is_met for target in targets))


if __name__ == "__main__":
    sys.exit(main())
