"""One argument's storage during one run of a launch: its bytes, and who touched each of them.

A page is copied from the tensor when it is first touched, so a huge tensor costs only what a launch uses of it.
"""

import mmap
from collections.abc import Iterator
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
_PAGE = 2**16
_UNRESERVED = mmap.MAP_PRIVATE | 0x4000  # Linux's MAP_NORESERVE, which Python names only since 3.13


class Storage:
    def __init__(self, name: str, address: int, contents: Array) -> None:
        self.name = name
        self.start = address % CHUNK
        self.end = self.start + len(contents)
        self.bytes = _zeros(self.end + -self.end % CHUNK, np.uint8)  # valid in the pages that were touched
        self.is_written = False
        self.gap = 0  # bytes that lie between its rows, as the kernel's strides have it, and are not kept
        self.read = _zeros(len(self.bytes), np.bool_)
        # Readers are kept for whole chunks: an overlap only makes the model look closer.
        self.reader = _zeros(len(self.bytes) // CHUNK, np.int32)
        self.spills: dict[int, Place] = {}  # by chunk
        self._initial = contents
        self._is_touched = np.zeros(-(-len(self.bytes) // _PAGE), np.bool_)
        self._copies = [self.bytes]

    @cached_property
    def writer(self) -> Array:
        return _zeros(len(self.bytes), np.int32)

    @cached_property
    def manner(self) -> Array:
        return _zeros(len(self.bytes), np.uint8)

    @cached_property
    def radius(self) -> Array:
        """At the first byte of each element: how far another order of sums could move it."""
        return _zeros(len(self.bytes), np.float64)

    @cached_property
    def private(self) -> Array:
        """What the running program sees if no other program's write has reached it."""
        self._copies.append(private := _zeros(len(self.bytes), np.uint8))
        for page in self._pages():
            self._fill(private, page)
        return private

    def touch(self, offsets: Array) -> None:
        pages = offsets // _PAGE
        if not (is_touched := self._is_touched[pages]).all():
            for number in np.unique(pages[~is_touched]).tolist():
                self._is_touched[number] = True
                for copy in self._copies:
                    self._fill(copy, slice(number * _PAGE, (number + 1) * _PAGE))

    def touched_contents(self) -> Iterator[tuple[slice, Array]]:
        """Each part of the tensor's storage that the run may have changed, with what it holds now."""
        for page in self._pages():
            first, last = max(page.start, self.start), min(page.stop, self.end)
            yield slice(first - self.start, last - self.start), self.bytes[first:last]

    def differs_from(self, other: "Storage") -> bool:
        offsets = np.flatnonzero(self._is_touched | other._is_touched) * _PAGE
        self.touch(offsets)
        other.touch(offsets)
        return any(not np.array_equal(self.bytes[page], other.bytes[page]) for page in self._pages())

    def note_read(self, index: Array, size: int, program: int) -> None:
        self.read.view(f"V{size}")[index] = np.void(b"\1" * size)
        chunks = index // (CHUNK // size)
        before = self.reader[chunks]
        self.reader[chunks] = np.where((before == NOBODY) | (before == program), program, SEVERAL)

    def is_read_across_programs(self) -> bool:
        for page in self._pages() if self.is_written else ():
            readers = self.reader[page.start // CHUNK : page.stop // CHUNK]
            read = readers != NOBODY
            writer, reader = self.writer[page].reshape(-1, CHUNK)[read], readers[read, None]
            if ((writer != NOBODY) & ((writer != reader) | (reader == SEVERAL))).any():
                return True
        return False

    def describe(self, byte: Any) -> str:
        return f"byte {int(byte) - self.start} of the storage of `{self.name}`"

    def _pages(self) -> list[slice]:
        return [slice(start, start + _PAGE) for start in (np.flatnonzero(self._is_touched) * _PAGE).tolist()]

    def _fill(self, copy: Array, page: slice) -> None:
        first, last = max(page.start, self.start), min(page.stop, self.end)
        copy[page] = _PADDING
        copy[first:last] = self._initial[first - self.start : last - self.start]


def _zeros(count: int, dtype: Any) -> Array:
    """The system supplies the memory of a large one only where it is used."""
    if count <= _PAGE:
        return np.zeros(count, dtype)
    return np.frombuffer(mmap.mmap(-1, count * np.dtype(dtype).itemsize, _UNRESERVED), dtype)


def byte_rows(per_byte: Array, index: Array, size: int) -> Array:
    """One row for each indexed element, with the entries of its bytes."""
    return per_byte.reshape(-1, size).take(index, axis=0)


def as_byte_rows(values: Array) -> Array:
    return np.ascontiguousarray(values).view(np.uint8).reshape(len(values), values.itemsize)
