"""Failures as they are found, and the counts at the end."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from benchmarks.fuzz.campaign import Finding
from benchmarks.fuzz.features import Feature
from benchmarks.fuzz.inputs import TENSORS, Inputs
from benchmarks.fuzz.programs import given_parameters
from benchmarks.fuzz.results import FAILURES, OUTCOMES, reason
from benchmarks.fuzz.targets import TARGETS

_REASONS_SHOWN = 15


def heading(finding: Finding) -> str:
    return f"seed {finding.case.seed}, {finding.case.target}: {finding.result.verdict}: {finding.result.detail}"


def description(finding: Finding) -> str:
    """The kernel, below the launch that its port was given."""
    case = finding.case
    launches = [_describe(inputs.only(given_parameters(case.program))) for inputs in finding.result.fitted]
    features = " ".join(feature.value for feature in Feature if feature in case.features)
    notes = [
        heading(finding),
        *[f"features: {features}"] * bool(features),
        *(line for launch in launches for line in launch),
    ]
    return "\n".join([*(f"# {note}" for note in notes), case.program.helpers, case.program.text, ""])


def _describe(inputs: Inputs) -> Iterable[str]:
    yield f"grid={inputs.grid} " + " ".join(f"{name}={value}" for name, value in inputs.scalars.items())
    for name in TENSORS:
        owner, offset = inputs.view(name)
        if storage := inputs.storages.get(owner):
            where = f", from element {offset} of {owner}" * ((owner, offset) != (name, 0))
            yield f"{name}: {storage.length} {storage.dtype} ({storage.contents}){where}"


class Tally:
    """A long run keeps only what it counts."""

    def __init__(self) -> None:
        self.rows: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by target, and by feature
        self.reasons: defaultdict[str, defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        self.seeds: defaultdict[str, set[int]] = defaultdict(set)
        self.failures = self.compiled = 0
        self.proofs: Counter[str] = Counter()  # of the ports that the model calls equal

    def add(self, finding: Finding) -> None:
        case, result = finding.case, finding.result
        outcome = "failed" if result.verdict in FAILURES else result.verdict
        for row in (case.target, *(feature.value for feature in case.features)):
            self.rows[row][outcome] += 1
        for group in ("all", outcome, *["compiled"] * finding.was_compiled):
            self.seeds[group].add(case.seed)
        self.failures += outcome == "failed"
        self.compiled += finding.was_compiled
        if outcome in ("refused", "unsound", "failed"):
            self.reasons[outcome][f"{result.verdict}: " * (outcome == "failed") + reason(result.detail)].append(
                case.seed
            )
        if result.proof and outcome == "equal":
            self.proofs[result.proof.verdict] += 1
            if result.proof.verdict != "proved":
                self.reasons["unproved"][reason(result.proof.detail)].append(case.seed)
        for rejection in result.rejections:
            self.reasons["rejected"][reason(rejection)].append(case.seed)

    def summary(self, on_gpu: bool) -> str:
        lines = [*self._table("target", TARGETS), *self._table("feature", [feature.value for feature in Feature])]
        titles = {"unsound": "Unsound", "refused": "Refusals", "rejected": "Rejected launches", "failed": "Failures"}
        for outcome, title in {"unproved": "Equal ports that are not proved", **titles}.items():
            lines += self._reasons(outcome, title)
        seeds = {group: len(self.seeds[group]) for group in ("all", "equal", "compiled")}
        if self.proofs:
            lines.append(f"{self.proofs['proved']} of {self.proofs.total()} equal ports are proved.")
        action = "ran on the card" if on_gpu else "were compiled for sm_90"
        lines.append(f"{seeds['all']} kernels, {seeds['equal']} with an equal port; {self.failures} failures.")
        return "\n".join([*lines, f"{self.compiled} equal ports of {seeds['compiled']} kernels {action}."])

    def _table(self, title: str, rows: Iterable[str]) -> list[str]:
        columns = (*OUTCOMES, "failed")
        cells = {row: [self.rows[row][column] for column in columns] for row in rows if row in self.rows}
        lines = [
            f"{row:<20}" + "".join(f"{cell:>10}" for cell in cells) for row, cells in {title: columns, **cells}.items()
        ]
        return [*lines, ""] if cells else []

    def _reasons(self, outcome: str, title: str) -> list[str]:
        found = sorted(self.reasons[outcome].items(), key=lambda item: -len(item[1]))
        shown = len(found) if outcome == "failed" else _REASONS_SHOWN
        lines = [f"{len(seeds):>6}  {why}  {sorted(set(seeds))[:4]}" for why, seeds in found[:shown]]
        if others := sum(len(seeds) for _, seeds in found[shown:]):
            lines.append(f"{others:>6}  for {len(found) - shown} other reasons")
        return [f"{title} by reason, with their first seeds:", *lines, ""] if found else []
