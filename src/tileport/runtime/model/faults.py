"""What the model reports, and where in the user's source it happened."""

import sys
from types import CodeType, FrameType
from typing import Literal, NamedTuple

FaultKind = Literal[
    "misaligned-base",
    "misaligned-stride",
    "misaligned-offset",
    "inner-stride",
    "negative-stride",
    "empty-extent",
    "negative-store-offset",
    "int32-range",
    "no-allocator",
    "out-of-bounds",
    "race",
    "mixed-access",
    "unsupported-atomic",
    "pipelined-load",
]

# The code of the user's kernels and helpers, as opposed to that of Triton's own library.
USER_CODE: set[CodeType] = set()


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def current_place() -> Place:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code not in USER_CODE:
        frame = frame.f_back
    return Place(frame.f_code.co_filename, frame.f_lineno) if frame else Place("<launch>", 0)


class HardwareFault(Exception):
    """A launch that the card would crash on or get wrong."""

    def __init__(self, kind: FaultKind, reason: str, place: Place | None = None) -> None:
        place = place or current_place()
        super().__init__(kind, reason, place)
        self.kind = kind
        self.reason = reason
        self.file, self.line = place

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.kind}: {self.reason}"
