"""Roughly what each form of an access costs on an H100. docs/speed.md has the measurements."""

from typing import NamedTuple


class Cost(NamedTuple):
    """In units of the time that pointers take for one element."""

    element: float  # for each that the access moves
    step: float = 0  # for each transfer that a loop waits for


LOADS = {
    "tile": Cost(1),
    "scalar": Cost(0, 300),
    "column": Cost(1),  # pointers waste as much
    "window": Cost(1.25),
    "staggered": Cost(1.25, 4000),  # a guess, from the number of its windows
    "runs": Cost(1, 2400),
    "rows": Cost(1, 500),
    "elements": Cost(0, 500),
}
WRITES = LOADS | {"window": Cost(3), "staggered": Cost(3, 4000), "runs": Cost(3, 2400), "elements": Cost(0, 1100)}
PROGRAM = 500.0  # a guess at starting and ending one, in any form
