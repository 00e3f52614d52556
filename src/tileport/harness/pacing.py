"""A budget of time, as the user's command feels it: when to give a launch up, and whether a test found anything new."""

import functools
import os
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NoReturn

BUDGET = "TILEPORT_BUDGET"  # the variable that holds its end, in seconds since the epoch, and the command's share
FAILED_TEST = "failed-test"  # the file, beside the recorder's settings, that names the latest


def _end_the_command(reason: str) -> NoReturn:
    print(f"tileport: the command ends here: {reason}", file=sys.stderr)
    raise SystemExit(0)


@dataclass
class Pace:
    end: float
    share: float
    give_up: Callable[[str], NoReturn] = _end_the_command
    covered: set[object] = field(default_factory=set)  # kernels, their branches, and the traits of their arguments

    @functools.cached_property
    def deadline(self) -> float:
        """Of the current test, or else of the command. Its share begins with its first test or launch."""
        return time.time() + self.share * (self.end - time.time())

    def require(self, seconds: float) -> None:
        if time.time() + seconds > self.deadline:
            self.give_up("a launch would take more than its share of --budget")

    def cover(self, kernel: tuple[str, str], features: Iterable[object]) -> None:
        self.covered |= {kernel, *((kernel, feature) for feature in features)}


_END, _SHARE = map(float, os.environ.get(BUDGET, "inf 1").split())
PACE = Pace(_END, _SHARE)
