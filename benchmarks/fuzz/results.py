"""A rewrite of one kernel, and what comes of checking it."""

import re
from dataclasses import dataclass, field

from benchmarks.fuzz.inputs import Inputs
from benchmarks.fuzz.programs import Program

# Not failures: `rejected` by the launch check, and `unsound` if no launch of the original is well defined and writes.
OUTCOMES = ("equal", "refused", "rejected", "unsound")
FAILURES = ("different", "unordered", "fault", "error", "internal", "no-compile", "crash", "misproved")


@dataclass
class Result:
    verdict: str
    detail: str = ""
    port: Program | None = None
    launches: list[Inputs] = field(default_factory=list)  # those that were equal, or the one that failed
    fitted: list[Inputs] = field(default_factory=list)  # the same, with the tensors that the port was given
    rejections: list[str] = field(default_factory=list)  # of well-defined launches
    proof: "Result | None" = None  # what `prove` says, if it was asked

    @property
    def signature(self) -> tuple[str, str]:
        """What must stay the same while a failure shrinks."""
        return self.verdict, reason(self.detail)[:48]


def reason(detail: str) -> str:
    """A message without the names and numbers of one kernel."""
    detail = re.sub(r"^.*? (?=must |is -?\d+ bytes )", "_ ", detail)
    return re.sub(r"\S*\.py:\d+|`[^`]*`|\w+_ptr\w*|(?<![\w-])-?\d+\b", "_", detail)[:110]
