"""From the outcomes of launches to a verdict for each kernel, and for the run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tileport.harness.outcomes import Outcome, Verdict
from tileport.harness.pairing import Pair
from tileport.harness.session import OUT_OF_TIME, Task, why_unlaunched
from tileport.verify.replay import Replay


@dataclass
class KernelVerdict:
    pair: Pair
    replays: list[Replay]
    bad_guesses: list[str]  # why each generated launch that does not count was left out
    setback: str | None  # why no launch could be generated
    left_out: Sequence[Task] = ()  # launches for which a budget had no time

    @property
    def failures(self) -> list[Replay]:
        """The launches that were not equal, the different ones first."""
        failed = [replay for replay in self.replays if replay.outcome.verdict != "equal"]
        return sorted(failed, key=lambda replay: replay.outcome.verdict != "different")

    @property
    def verdict(self) -> Verdict:
        if self.failures:
            return self.failures[0].outcome.verdict
        return "equal" if any(replay.is_evidence for replay in self.replays) else "inconclusive"

    @property
    def reason(self) -> str:
        if self.failures:
            return self.failures[0].outcome.reason
        if not self.replays:
            return OUT_OF_TIME if self.left_out else why_unlaunched(self.setback or next(iter(self.bad_guesses), None))
        return "" if self.verdict == "equal" else "the original wrote nothing but NaN, or nothing at all"

    @property
    def loosest(self) -> Outcome | None:
        """The equal launch that was furthest from bit for bit, if any was."""
        rounded = (replay.outcome for replay in self.replays if replay.outcome.reordered)
        return max(rounded, key=lambda outcome: outcome.largest_difference, default=None)

    @property
    def notes(self) -> list[str]:
        notes = {note for replay in self.replays for note in replay.outcome.notes}
        if self.replays:
            notes |= {f"a generated launch was left out: {reason}" for reason in self.bad_guesses}
        if self.replays and all(replay.owes_configs for replay in self.replays):
            notes.add("the budget had no time to compile the other autotune configs")
        return sorted(notes)


@dataclass
class Verification:
    gpu: str | None  # None: the hardware model
    original_triton: str
    port_triton: str
    all_kernels: list[KernelVerdict]
    problems: list[str]  # what went wrong outside any kernel
    is_package: bool
    was_interrupted: bool
    budget: float | None = None
    seconds: float = 0.0
    hint: str = ""
    npu: str | None = None  # the chip that was simulated

    @property
    def kernels(self) -> list[KernelVerdict]:
        """Those with a verdict. Few commands reach all of a package, so there the rest are only listed."""
        return [kernel for kernel in self.all_kernels if kernel.replays or not self.is_package]

    @property
    def unreached(self) -> list[KernelVerdict]:
        return [kernel for kernel in self.all_kernels if not kernel.replays and not kernel.pair.is_helper]

    @property
    def verdict(self) -> Verdict:
        verdicts = {kernel.verdict for kernel in self.kernels}
        if "different" in verdicts:
            return "different"
        return "equal" if verdicts == {"equal"} and not self.problems else "inconclusive"


def judge(
    pairs: Sequence[Pair], replays: Sequence[Replay], setbacks: Mapping[Pair, str], left_out: Sequence[Task] = ()
) -> list[KernelVerdict]:
    verdicts = []
    for pair in pairs:
        own = [replay for replay in replays if replay.task.pair is pair]
        counted = [replay for replay in own if not _is_bad_guess(replay)]
        bad_guesses = [replay.outcome.reason for replay in own if _is_bad_guess(replay)]
        verdicts.append(
            KernelVerdict(
                pair, counted, bad_guesses, setbacks.get(pair), [task for task in left_out if task.pair is pair]
            )
        )
    return verdicts


def _is_bad_guess(replay: Replay) -> bool:
    """A generated launch that the original cannot take, or that the port says it does not, proves nothing."""
    is_unfit = replay.outcome.fault in ("compile-error", "resources", "rejected", "race")
    return replay.task.launch.is_generated and replay.outcome.verdict == "inconclusive" and is_unfit
