"""One argument's storage during one run of a launch: its bytes, and who touched each of them."""

from functools import cached_property
from typing import Any

import numpy as np

from tileport.runtime.model.faults import Place
from tileport.runtime.model.formats import Array

CHUNK = 16
NOBODY, SEVERAL = 0, -1  # programs count from 1
# Flags that say how a byte was written.
STORED, BY_ATOMIC, BY_DESCRIPTOR = 1, 2, 4
# Fills the rest of the first and last chunk. It is not zero in any format, so that using it shows in the result.
_PADDING = 0x47


class Storage:
    def __init__(self, name: str, address: int, contents: Array) -> None:
        self.name = name
        self.start = address % CHUNK
        self.end = self.start + len(contents)
        self.bytes = np.full(self.end + -self.end % CHUNK, _PADDING, np.uint8)
        self.bytes[self.start : self.end] = contents
        self.initial = contents
        self.is_written = False
        self.read = np.zeros(len(self.bytes), np.bool_)
        # Readers are kept for whole chunks: an overlap only makes the model look closer.
        self.reader = np.zeros(len(self.bytes) // CHUNK, np.int32)
        self.spills: dict[int, Place] = {}  # by chunk

    @property
    def contents(self) -> Array:
        return self.bytes[self.start : self.end]

    @cached_property
    def writer(self) -> Array:
        return np.zeros(len(self.bytes), np.int32)

    @cached_property
    def manner(self) -> Array:
        return np.zeros(len(self.bytes), np.uint8)

    @cached_property
    def private(self) -> Array:
        """What the running program sees if no other program's write has reached it."""
        private = self.bytes.copy()
        private[self.start : self.end] = self.initial
        return private

    def note_read(self, index: Array, size: int, program: int) -> None:
        self.read.view(f"V{size}")[index] = np.void(b"\1" * size)
        chunks = index // (CHUNK // size)
        before = self.reader[chunks]
        self.reader[chunks] = np.where((before == NOBODY) | (before == program), program, SEVERAL)

    def is_read_across_programs(self) -> bool:
        if not self.is_written:
            return False
        read = self.reader != NOBODY
        writer, reader = self.writer.reshape(-1, CHUNK)[read], self.reader[read, None]
        return bool(((writer != NOBODY) & ((writer != reader) | (reader == SEVERAL))).any())

    def describe(self, byte: Any) -> str:
        return f"byte {int(byte) - self.start} of the storage of `{self.name}`"


def byte_rows(per_byte: Array, index: Array, size: int) -> Array:
    """One row for each indexed element, with the entries of its bytes."""
    return per_byte.reshape(-1, size).take(index, axis=0)


def as_byte_rows(values: Array) -> Array:
    return np.ascontiguousarray(values).view(np.uint8).reshape(len(values), values.itemsize)
