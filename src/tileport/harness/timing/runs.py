"""What is run on the card, and what comes back."""

from dataclasses import dataclass
from typing import Any

from tileport.backends.chips import Architecture, with_capability
from tileport.harness.jobs import FormFile
from tileport.harness.outcomes import Outcome


@dataclass(frozen=True)
class Card:
    name: str
    capability: int  # 90 for sm_90
    triton: str

    @property
    def architecture(self) -> Architecture:
        return with_capability(self.capability)


@dataclass(frozen=True, order=True)
class LaunchOptions:
    """The defaults are Triton's."""

    num_warps: int = 4
    num_stages: int = 3


@dataclass(frozen=True)
class Change:
    """To a recorded launch, for `tune --in-place`. The form's switches then decide, as they do for its users."""

    arguments: tuple[tuple[str, Any], ...]
    grid: tuple[int, ...]
    is_by_decorator: bool = False  # the form's `tuned` must make this change by itself


@dataclass(frozen=True)
class Supplied:
    """The names that a kernel's decorators add to a launch."""

    by_configs: frozenset[str] = frozenset()
    by_heuristics: tuple[frozenset[str], ...] = ()  # the outermost first
    has_hook: bool = False  # in a config


@dataclass(frozen=True)
class Run:
    form: FormFile
    launch: str  # its name in the recording
    options: LaunchOptions | None = None  # None: as recorded
    unfused: bool = False
    change: Change | None = None


@dataclass(frozen=True)
class Footprint:
    """What a compiled kernel takes from the card, and so how many of its programs run at once."""

    num_warps: int
    num_stages: int
    registers: int  # of one thread
    spills: int
    shared_bytes: int


@dataclass(frozen=True)
class Check:
    """How a run compares with the original as it was recorded."""

    outcome: Outcome
    footprint: Footprint | None = None  # None: it did not get through a launch
    is_evidence: bool = False  # the original wrote something other than NaN

    @property
    def can_be_timed(self) -> bool:
        """The time of a wrong kernel means nothing. One that cannot be judged, for the original's race, has a time."""
        return self.footprint is not None and self.outcome.verdict != "different"


@dataclass(frozen=True)
class Timing:
    """In microseconds."""

    median: float
    lower_quartile: float
    upper_quartile: float
    samples: int
    argument_bytes: int
    cpu: float | None = None  # of one launch, until the call returns

    @property
    def spread(self) -> float:
        return (self.upper_quartile - self.lower_quartile) / self.median

    @property
    def gigabytes_per_second(self) -> float:
        return self.argument_bytes / self.median / 1e3


@dataclass(frozen=True)
class Effort:
    """How long to time a set of runs. A round launches each once."""

    rounds: int
    seconds: float  # after which a few rounds will do
    with_cpu: bool


ROUGH = Effort(rounds=21, seconds=0.3, with_cpu=False)
CAREFUL = Effort(rounds=151, seconds=1.0, with_cpu=True)
