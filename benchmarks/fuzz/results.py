"""What comes of checking one rewrite of one kernel."""

import re
from dataclasses import dataclass, field

from benchmarks.fuzz.inputs import Inputs

# Not failures: `rejected` by the launch check, and `unsound` where no launch of the original is sound and writes.
OUTCOMES = ("equal", "refused", "rejected", "unsound")
FAILURES = ("different", "overread", "fault", "error", "internal", "no-compile", "crash")


@dataclass
class Result:
    verdict: str
    detail: str = ""
    launches: list[Inputs] = field(default_factory=list)  # those that were equal, or the one that failed
    port: str = ""

    @property
    def signature(self) -> tuple[str, str]:
        """What must stay the same while a failure shrinks."""
        return self.verdict, re.sub(r"\d+|`\w+`|\w+_ptr", "", self.detail)[:48]
