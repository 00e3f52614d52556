"""Loops that ask to be pipelined. Before Triton 3.9, a small block that one loads lands misaligned in shared memory.

This knows only the plain case. `verify` reads every other from the compiled kernel.
"""

from dataclasses import dataclass

import triton

from tileport.backends.tma import PIPELINED_BYTES, short_pipelined_load
from tileport.runtime.model.faults import HardwareFault

_IS_MENDED = tuple(map(int, triton.__version__.split(".")[:2])) >= (3, 9)


@dataclass
class Pipeline:
    """What the first pass of a loop has shown."""

    # A barrier or an inner loop stops it. A branch or an index from memory may leave a load with a single block.
    is_certain: bool = False
    fault: HardwareFault | None = None

    @staticmethod
    def of(stages: int | None) -> "Pipeline":
        return Pipeline(is_certain=not _IS_MENDED and (stages or 0) >= 3)

    def note_load(self, size: int) -> None:
        if self.is_certain and size % PIPELINED_BYTES and not self.fault:
            self.fault = HardwareFault("pipelined-load", short_pipelined_load(size))

    def begin_pass(self) -> None:
        if self.is_certain and self.fault:
            raise self.fault
