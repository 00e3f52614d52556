"""From the outcomes of launches to a verdict for each kernel, and for the run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from tileport.harness.outcomes import Outcome, Verdict
from tileport.harness.replay import Task
from tileport.verify.pairing import Pair, Subject


@dataclass
class KernelVerdict:
    pair: Pair
    tasks: list[Task]
    bad_guesses: list[Task]  # generated launches that do not count
    setback: str  # why no launch could be generated

    @property
    def outcomes(self) -> list[Outcome]:
        return [task.outcome for task in self.tasks if task.outcome]

    @property
    def failures(self) -> list[tuple[Task, Outcome]]:
        """The launches that were not equal, the different ones first."""
        failed = [(task, task.outcome) for task in self.tasks if task.outcome and task.outcome.verdict != "equal"]
        return sorted(failed, key=lambda failure: failure[1].verdict != "different")

    @property
    def verdict(self) -> Verdict:
        if self.failures:
            return self.failures[0][1].verdict
        return "equal" if any(task.is_evidence for task in self.tasks) else "inconclusive"

    @property
    def reason(self) -> str:
        if self.failures:
            return self.failures[0][1].reason
        if not self.tasks:
            guesses = (task.outcome.reason for task in self.bad_guesses if task.outcome)
            if setback := self.setback or next(guesses, ""):
                return f"no sound launch could be generated ({setback}); give a command after `--`"
            return "no launch reached it"
        return "" if self.verdict == "equal" else "the original wrote nothing but NaN, or nothing at all"

    @property
    def loosest(self) -> Outcome | None:
        """The equal launch that was furthest from bit for bit, if any was."""
        rounded = (outcome for outcome in self.outcomes if outcome.reordered)
        return max(rounded, key=lambda outcome: outcome.largest_difference, default=None)

    @property
    def notes(self) -> list[str]:
        notes = {note for outcome in self.outcomes for note in outcome.notes}
        if self.tasks:
            notes |= {f"a generated launch was left out: {t.outcome.reason}" for t in self.bad_guesses if t.outcome}
        return sorted(notes)


@dataclass
class Report:
    gpu: str | None  # None: the hardware model
    original_triton: str
    port_triton: str
    all_kernels: list[KernelVerdict]
    problems: list[str]  # what went wrong outside any kernel
    is_package: bool
    was_interrupted: bool

    @property
    def device(self) -> Literal["cpu", "cuda"]:
        return "cuda" if self.gpu else "cpu"

    @property
    def kernels(self) -> list[KernelVerdict]:
        """Those with a verdict. Few commands reach all of a package, so there the rest are only listed."""
        return [kernel for kernel in self.all_kernels if kernel.tasks or not self.is_package]

    @property
    def unreached(self) -> list[Pair]:
        return [kernel.pair for kernel in self.all_kernels if not kernel.tasks and not kernel.pair.is_helper]

    @property
    def verdict(self) -> Verdict:
        verdicts = {kernel.verdict for kernel in self.kernels}
        if "different" in verdicts:
            return "different"
        return "equal" if verdicts == {"equal"} and not self.problems else "inconclusive"


def judge(subject: Subject, tasks: Sequence[Task], setbacks: Mapping[Pair, str]) -> list[KernelVerdict]:
    verdicts = []
    for pair in subject.pairs:
        own = [task for task in tasks if task.pair is pair]
        counted, bad_guesses = ([task for task in own if task.is_bad_guess == bad] for bad in (False, True))
        verdicts.append(KernelVerdict(pair, counted, bad_guesses, setbacks.get(pair, "")))
    return verdicts
