"""What a proof is given, and what it finds. These pass between processes."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Verdict = Literal["proved", "different", "unknown"]
NO_COMPILE = "the port does not compile"
NO_ORIGINAL = "the original does not compile"
NO_LAUNCH = "no launch was found that meets the assumptions, and in which the original writes anything"
ASSUMED_AWAY = "no launch that meets the assumptions gets as far as one of the original's accesses"
LONG_STRIDE = "a stride is 2**40 bytes or more"


class Place(NamedTuple):
    file: str
    line: int


class Unmodelled(Exception):
    """Something whose meaning the prover does not know. Its kernel is `unknown`."""

    def __init__(self, reason: str, place: Place | None = None) -> None:
        super().__init__(reason)
        self.reason, self.place = reason, place


@dataclass
class Witness:
    """The solver's guess at a launch that differs. Only the hardware model can confirm it."""

    grid: list[int]
    numbers: dict[str, int] = field(default_factory=dict)
    before: dict[str, int] = field(default_factory=dict)  # the elements that each storage holds before its tensor
    spans: dict[str, int] = field(default_factory=dict)
    misalignments: dict[str, int] = field(default_factory=dict)  # of each tensor's first byte
    contents: list[tuple[str, int, int, int]] = field(default_factory=list)  # tensor, byte offset, size, integer
    cause: tuple[str, Place | None, Place | None] = ("", None, None)  # the doubt that it came from, and its two lines


@dataclass
class Finding:
    verdict: Verdict
    reason: str = ""
    original: Place | None = None
    port: Place | None = None
    assumptions: list[str] = field(default_factory=list)
    witnesses: list[Witness] = field(default_factory=list)
    launch: str = ""  # that which is different, in words
    effect: str = ""  # and what the hardware model saw
