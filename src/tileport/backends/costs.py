"""Roughly what each form of an access costs on an H100. docs/speed.md has the measurements."""

from typing import NamedTuple


class Cost(NamedTuple):
    """In units of the time that pointers take for one element."""

    element: float  # for each that the access moves
    step: float = 0  # for each transfer that a loop waits for


LOADS = {
    "tile": Cost(1),
    "scalar": Cost(0, 200),
    "column": Cost(3),
    "window": Cost(2),
    "staggered": Cost(2, 2000),
    "runs": Cost(2, 1000),
    "rows": Cost(2, 1000),
    "elements": Cost(0, 400),
}
WRITES = LOADS | {"window": Cost(4), "runs": Cost(4, 4000), "elements": Cost(0, 4000)}
DEVICE_DESCRIPTOR = 3000  # to build one in a program
