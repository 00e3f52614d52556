"""Global memory during one run of a launch: bounds, and conflicts between programs.

Each storage gets addresses of its own, far from all others, so an overrun never lands in a neighbour unseen.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

import numpy as np

from tileport.runtime.model.faults import HardwareFault, Place, current_place
from tileport.runtime.model.formats import Array
from tileport.runtime.model.storage import (
    BY_ATOMIC,
    BY_DESCRIPTOR,
    CHUNK,
    NOBODY,
    SEVERAL,
    STORED,
    Storage,
    as_byte_rows,
    byte_rows,
)

_SLOT_BITS = 48  # real addresses fit in slot 0


class Everything:
    def __contains__(self, item: object) -> bool:
        return True


def origin(number: int) -> int:
    """The address of the first chunk of the storage with this number."""
    return (2 * number + 3) << (_SLOT_BITS - 1)


def number_at(address: int) -> int:
    return (address >> _SLOT_BITS) - 1


class Memory:
    def __init__(self, storages: Sequence[Storage], *, checked: bool, allowed_strays: Container[tuple[int, int]]):
        self.storages = storages
        self.checked = checked
        self.allowed_strays = allowed_strays
        self.strays: dict[tuple[int, int], Place] = {}  # reads beyond a storage, by storage number and chunk
        self.race: HardwareFault | None = None
        self.program = NOBODY
        self.in_flight = ""  # a storage that the program has written through a descriptor
        # Loads at these places do not see other programs' writes. None: every load sees every earlier write.
        self.stale: Container[Place] | None = None
        self.stale_loads: dict[Place, str] = {}
        self._undo: list[tuple[Array, Array, Array]] = []

    def start_program(self, program: int) -> None:
        self.program, self.in_flight = program, ""
        while self._undo:
            private, index, before = self._undo.pop()
            private[index] = before

    def load(self, addresses: Array, dtype: np.dtype[Any], *, by_descriptor: bool = False) -> Array:
        values, size = np.zeros(len(addresses), dtype), dtype.itemsize
        for storage, lanes, index in self.locate(addresses, size, "load"):
            values[lanes] = storage.bytes.view(dtype)[index]
            if not self.checked:
                continue
            storage.note_read(index, size, self.program)
            if storage.is_written and not by_descriptor:
                self._check_not_in_flight(storage, index, size, "load")
            if storage.is_written and self.stale is not None and (place := current_place()) in self.stale:
                private = storage.private.view(dtype)[index]
                if private.tobytes() != values[lanes].tobytes():
                    self.stale_loads.setdefault(place, storage.name)
                    values[lanes] = private
        return values

    def store(self, addresses: Array, values: Array, *, by_descriptor: bool = False) -> None:
        for storage, lanes, index in self.locate(addresses, values.itemsize, "store"):
            new, cells = values[lanes], storage.bytes.view(values.dtype)
            self._write_privately(storage, index, values.dtype, lambda _, new=new: new)  # type: ignore[misc]
            old = cells[index]
            cells[index] = new
            self._note_write(storage, index, old, np.array(True), STORED | BY_DESCRIPTOR * by_descriptor)
            if self.checked and cells[index].tobytes() != new.tobytes():
                self._note_race(f"lanes of one store write different values to one place in `{storage.name}`")

    def update(
        self, addresses: Array, dtype: np.dtype[Any], change: "Change", effective: Array, *, by_descriptor: bool = False
    ) -> Array:
        """An atomic. `effective` marks the bytes of each lane that it can change. Returns the old values."""
        results = np.zeros(len(addresses), dtype)
        for storage, lanes, index in self.locate(addresses, dtype.itemsize, "atomic"):
            cells, numbers = storage.bytes.view(dtype), np.arange(len(addresses))[lanes]
            before = cells[index]
            for turn in _turns(index):
                at, which = index[turn], numbers[turn]
                self._write_privately(storage, at, dtype, lambda old, which=which: change(old, which))  # type: ignore[misc]
                results[which] = cells[at]
                cells[at] = change(results[which], which)
            storage.read.reshape(-1, dtype.itemsize)[index] = True
            # One that would change nothing a second time commutes with a store of the value that it leaves.
            accumulates = change(cells[index], numbers).tobytes() != cells[index].tobytes()
            manner = BY_ATOMIC * accumulates | BY_DESCRIPTOR * by_descriptor
            self._note_write(storage, index, before, effective[lanes], manner)
        return results

    def check_readable(self, address: int) -> None:
        for _ in self.locate(np.array([address]), 1, "load"):
            pass

    def note_spill(self, addresses: Array, size: int) -> None:
        for storage, _, index in self.locate(addresses, size, "store"):
            storage.spills.update(dict.fromkeys((index * size // CHUNK).tolist(), current_place()))

    def locate(self, addresses: Array, size: int, access: str) -> Iterator[tuple[Storage, Any, Array]]:
        """For each storage that is touched: which lanes touch it, and the indices of their elements."""
        if not len(addresses):
            return
        first, last = int(addresses.min()) >> _SLOT_BITS, int(addresses.max()) >> _SLOT_BITS
        for slot in [first] if first == last else np.unique(addresses >> _SLOT_BITS).tolist():
            lanes = slice(None) if first == last else np.flatnonzero(addresses >> _SLOT_BITS == slot)
            if not 1 <= slot <= len(self.storages):
                if self.checked:
                    raise HardwareFault("out-of-bounds", f"the {access}'s address does not come from an argument")
                continue
            storage, offsets = self.storages[slot - 1], addresses[lanes] - origin(slot - 1)
            if storage.gap:
                offsets = offsets - np.maximum((offsets + storage.gap // 2) // storage.gap, 0) * storage.gap
            if self.checked and np.bitwise_or.reduce(offsets) % size:
                raise HardwareFault("misaligned-base", f"the {access}'s address is not a multiple of {size} bytes")
            outside = offsets.view(np.uint64) >= len(storage.bytes)
            if outside.any():
                self._note_strays(slot - 1, offsets[outside], access)
                lanes, offsets = np.arange(len(addresses))[lanes][~outside], offsets[~outside]
            if len(offsets):
                storage.touch(offsets)
                yield storage, lanes, offsets // size

    def _note_strays(self, number: int, offsets: Array, access: str) -> None:
        if not self.checked:
            return
        place = current_place()
        for offset in offsets[np.unique(offsets // CHUNK, return_index=True)[1]].tolist():
            if access != "load" or (number, offset // CHUNK) not in self.allowed_strays:
                raise _out_of_bounds(self.storages[number], offset, access)
            self.strays[number, offset // CHUNK] = place

    def _write_privately(self, storage: Storage, index: Array, dtype: Any, change: Callable[[Array], Array]) -> None:
        if self.stale is not None:
            private = storage.private.view(dtype)
            self._undo.append((private, index, private[index]))
            private[index] = change(private[index])

    def _note_write(self, storage: Storage, index: Array, old: Array, effective: Array, manner: int) -> None:
        storage.is_written = True
        if not self.checked:
            return
        self.in_flight = storage.name if manner & BY_DESCRIPTOR else self.in_flight
        size = old.itemsize
        effective = np.broadcast_to(effective, (len(index), size))
        touched = (index[:, None] * size + np.arange(size))[effective]
        changed = storage.bytes[touched] != as_byte_rows(old)[effective]
        beyond = changed & ((touched < storage.start) | (touched >= storage.end))
        if beyond.any():
            raise _out_of_bounds(storage, touched[beyond][0], "store" if manner & STORED else "atomic")
        writer = storage.writer[touched]
        foreign = (writer != NOBODY) & (writer != self.program)
        if foreign.any():
            earlier = storage.manner[touched]
            if manner & STORED:
                clash = foreign & (changed | (earlier & BY_ATOMIC > 0))
            else:
                clash = foreign & (earlier & STORED > 0) & (changed | bool(manner & BY_ATOMIC))
            if clash.any():
                self._note_race(f"another program writes a different value to {storage.describe(touched[clash][0])}")
        storage.writer[touched] = np.where(foreign, SEVERAL, self.program)
        storage.manner[touched] |= manner

    def _check_not_in_flight(self, storage: Storage, index: Array, size: int, access: str) -> None:
        """A descriptor write is asynchronous, and not even a barrier orders a pointer access after it."""
        mine = byte_rows(storage.writer, index, size) == self.program
        if (mine & (byte_rows(storage.manner, index, size) & BY_DESCRIPTOR > 0)).any():
            reason = f"this pointer {access} can overtake the program's descriptor write to `{storage.name}`"
            raise HardwareFault("mixed-access", reason)

    def _note_race(self, reason: str) -> None:
        # Not raised yet: the launch may turn out to synchronise its programs.
        self.race = self.race or HardwareFault("race", reason)


# An atomic's effect: from the old values of some lanes, and those lanes' numbers, to their new values.
Change = Callable[[Array, Array], Array]


def _out_of_bounds(storage: Storage, offset: Any, access: str) -> HardwareFault:
    size = storage.end - storage.start
    return HardwareFault("out-of-bounds", f"the {access} touches {storage.describe(offset)}, which has {size} bytes")


def _turns(index: Array) -> Iterator[Array]:
    """Split lanes into groups within which no two share an element."""
    waiting = np.arange(len(index))
    while len(waiting):
        first = np.unique(index[waiting], return_index=True)[1]
        yield waiting[first]
        waiting = np.delete(waiting, first)
