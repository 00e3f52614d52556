"""The tensors of a launch. Runs in a worker.

A sparse tensor has its true length, but only the pages that a launch touches are ever filled or compared.
"""

import functools
import mmap
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from benchmarks.fuzz.inputs import TUPLES, Inputs, Storage
from tileport.runtime.model.storage import _PAGE, _UNRESERVED

_STREAM = 2**17
_RANGES = {"data": (1, 60), "bytes": (0, 256), "old": (-99, -60), "ids": (0, 7), "flags": (0, 2), "padded": (-2, 6)}


class Tensors:
    def __init__(self, inputs: Inputs, device: str) -> None:
        self.inputs = inputs
        self.whole: dict[str, torch.Tensor] = {}
        self.pages: dict[str, set[int]] = {}  # of the sparse ones
        for name, storage in inputs.storages.items():
            dtype = getattr(torch, storage.dtype)
            if storage.pages is None:
                self.whole[name] = _initial(storage, 0).to(device, copy=True).view(dtype)
                continue
            if device == "cpu":
                self.whole[name] = torch.frombuffer(mmap.mmap(-1, size_in_bytes(storage), _UNRESERVED), dtype=dtype)
            else:
                self.whole[name] = torch.empty(storage.length, dtype=dtype, device=device)
            self.pages[name] = set()
            self._fill(name, storage.pages)

    def argument(self, name: str) -> Any:
        if name in TUPLES:
            return tuple(map(self.argument, TUPLES[name]))
        if name in self.inputs.scalars:
            return self.inputs.scalars[name]
        storage, offset = self.inputs.view(name)
        return None if name == "c_ptr" and not self.inputs.scalars["FLAG"] else self.whole[storage][offset:]

    def touch(self, name: str, offsets: Any) -> None:
        """These bytes are about to be used."""
        if name in self.pages:
            inside = offsets[(offsets >= 0) & (offsets < size_in_bytes(self.inputs.storages[name]))]
            self._fill(name, set((inside // _PAGE).tolist()) - self.pages[name])

    def changes(self) -> dict[str, bytes]:
        """The places and values of the bytes that have changed. Cutting a storage short does not move the places."""
        found = {}
        for name, storage in self.inputs.storages.items():
            found[name] = b""
            for page in sorted(self.pages.get(name, [0])):
                initial = _initial(storage, page).numpy()
                now = self._bytes(name, page, len(initial)).cpu().numpy()
                changed = np.flatnonzero(now != initial)
                places = changed + page * _PAGE + storage.phase * element_size(storage)
                found[name] += places.tobytes() + now[changed].tobytes()
        return found

    def _fill(self, name: str, pages: Iterable[int]) -> None:
        for page in pages:
            initial = _initial(self.inputs.storages[name], page)
            self._bytes(name, page, len(initial)).copy_(initial)
            self.pages[name].add(page)

    def _bytes(self, name: str, page: int, count: int) -> torch.Tensor:
        return self.whole[name].view(torch.uint8)[page * _PAGE :][:count]


def element_size(storage: Storage) -> int:
    return getattr(torch, storage.dtype).itemsize


def size_in_bytes(storage: Storage) -> int:
    return storage.length * element_size(storage)


def _initial(storage: Storage, page: int) -> torch.Tensor:
    """The bytes of one page. A storage that is not sparse is all one page."""
    stream = _typed_stream(storage.contents, storage.dtype)[storage.phase + page % 9973 :].view(torch.uint8)
    size = size_in_bytes(storage)
    return stream[: size if storage.pages is None else min(size - page * _PAGE, _PAGE)]


@functools.cache
def _typed_stream(kind: str, dtype: str) -> torch.Tensor:
    """A number that does not fit wraps around."""
    return (_stream(kind) & 1 if dtype == "bool" else _stream(kind)).to(getattr(torch, dtype))


@functools.cache
def _stream(kind: str) -> torch.Tensor:
    generator = torch.Generator().manual_seed(0)

    def between(low: int, high: int, length: int = _STREAM) -> torch.Tensor:
        return torch.randint(low, high, (length,), generator=generator)

    if kind == "slots":  # distinct in each 32, so that they can be scattered to; -1 is no slot
        slots = torch.rand(_STREAM // 32, 32, generator=generator).argsort().flatten()
        return slots.where(torch.rand(_STREAM, generator=generator) > 0.25, -1)
    if kind == "runs":  # in each 32, a few that are set and then none
        return (torch.arange(32) < between(0, 9, _STREAM // 32)[:, None]).flatten().long()
    if kind == "words":
        return between(0, 4) + (between(1, 100) << 32)
    if kind.startswith("codes"):  # of so many bits; most are at an end of the signed or the unsigned range
        count = 2 ** int(kind.removeprefix("codes"))
        ends = torch.tensor([0, 1, count // 2 - 1, count // 2, count - 2, count - 1])
        return ends[between(0, len(ends))].where(between(0, 4) > 0, between(0, count))
    return between(*_RANGES[kind])
