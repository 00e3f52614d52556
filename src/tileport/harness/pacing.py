"""A budget of time, as the user's command feels it: when to give a launch up, and whether a test found anything new."""

import os
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NoReturn

DEADLINE = "TILEPORT_DEADLINE"  # the variable that holds the command's, in seconds since the epoch


def _end_the_command(reason: str) -> NoReturn:
    print(f"tileport: the command ends here: {reason}", file=sys.stderr)
    raise SystemExit(0)


@dataclass
class Pace:
    deadline: float  # of the current test, or else of the command
    give_up: Callable[[str], NoReturn] = _end_the_command
    covered: set[object] = field(default_factory=set)  # kernels, their branches, and the traits of their arguments

    def require(self, seconds: float) -> None:
        if time.time() + seconds > self.deadline:
            self.give_up("a launch would take more than its share of --budget")

    def cover(self, kernel: tuple[str, str], features: Iterable[object]) -> None:
        self.covered |= {kernel, *((kernel, feature) for feature in features)}


PACE = Pace(float(os.environ.get(DEADLINE, "inf")))
