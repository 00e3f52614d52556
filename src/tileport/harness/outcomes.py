"""What the replay of one launch showed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from tileport.backends.chips import DEFAULT_ARCHITECTURE
from tileport.harness.jobs import FormFile

Verdict = Literal["equal", "different", "inconclusive"]
UNMET = "unmet"  # the fault of a launch for which a switch takes pointers
GATHER_NOTE = f"the port uses gather or scatter, which {DEFAULT_ARCHITECTURE.name} lacks"


@dataclass
class Outcome:
    verdict: Verdict
    reason: str = ""
    # A hardware fault's kind, or: spilled-tail, crash, compile-error, signature, rejected, resources, error.
    fault: str | None = None
    file: str | None = None
    line: int | None = None
    differences: list[dict[str, Any]] = field(default_factory=list)
    # Set where an equal result is not bit for bit: the operations that allow it, and how far it went.
    reordered: list[str] = field(default_factory=list)
    largest_difference: float = 0.0
    tolerance: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def differs_only_in_values(self) -> bool:
        """Both kernels wrote the same elements."""
        return bool(self.differences) and all(difference["kind"] == "value" for difference in self.differences)


@dataclass
class Caller:
    """How a launch came about: what the decorators of the kernel that was launched did to its caller's arguments."""

    form: FormFile
    is_port: bool
    configs: list[str]  # of its autotuner
    protected: list[str] | None  # the arguments that its autotuner keeps from its trials; None if there are none
    added: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # theirs too, but with values that they do not give in a replay
    has_hook: bool = False  # its config has a `pre_hook`


@dataclass
class Reference:
    """What the original did, besides the bytes it left."""

    is_evidence: bool  # it wrote something other than NaN
    reorderable: list[str]  # its operations whose rounding depends on an order that the compiler chooses
    narrowest_step: float = 0.0  # the spacing of the coarsest format that its intermediate values are rounded to
    noise: list[float] = field(default_factory=list)  # by storage: how far two of its own runs differed
    strays: list[list[int]] = field(default_factory=list)  # chunks beyond a storage that it read
    notes: list[str] = field(default_factory=list)
    sums: list[tuple[tuple[int, ...], int]] = field(default_factory=list)  # the model's list of them, if it made one
    signals: list[tuple[int, str]] = field(default_factory=list)  # each storage that it acquires or releases through
    has_narrow_sum: bool = False  # it adds 16-bit floats up in their own type


class Stop(Exception):
    """Ends a replay early, with this outcome."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.reason)
        self.outcome = outcome


def excuse_fusion(outcome: Outcome, compare: Callable[[bool], Outcome]) -> Outcome:
    """The compiler may fuse a multiplication and an addition in one kernel and not in the other.

    `compare` replays the launch on the card once more, with fusion switched off if it is given True.
    """
    if not outcome.differs_only_in_values:
        return outcome
    unfused = compare(True)
    # A race can differ in one run and not in the next. Fusion gives the same difference every time.
    if unfused.verdict != "equal" or compare(False).differences != outcome.differences:
        return outcome
    gaps = [difference["largest_difference"] for difference in outcome.differences]
    if not all(isinstance(gap, float) for gap in gaps):
        return outcome
    unfused.reordered = sorted({*unfused.reordered, "fused multiply-add"})
    unfused.largest_difference = max(gaps)
    unfused.tolerance = f"{unfused.tolerance or 'no difference'} with enable_fp_fusion=False"
    return unfused
