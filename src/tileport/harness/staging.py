"""Rebuilds a recorded launch in fresh memory, for the original or for the port."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tileport.harness.calling import Call, by_name
from tileport.harness.failures import rejected
from tileport.harness.loading import LoadedKernel
from tileport.harness.outcomes import UNMET, Outcome, Stop
from tileport.harness.recording import ALIGNMENT, RecordedLaunch, Recording
from tileport.harness.values import decode
from tileport.runtime.allocator import supply_allocator
from tileport.runtime.calls import run_hooks
from tileport.runtime.tensors import tensors_in

_GUARD = 1 << 16  # bytes on both sides of a storage on the card, where a stray write shows


@dataclass
class Buffer:
    """One storage, with the alignment that it had, between two guards."""

    whole: torch.Tensor
    start: int
    size: int
    views: dict[str, torch.Tensor]  # the arguments that point into it

    @property
    def contents(self) -> torch.Tensor:
        return self.whole[self.start : self.start + self.size]

    @property
    def dtype(self) -> torch.dtype:
        dtypes = {view.dtype for view in self.views.values()}
        dtype = dtypes.pop() if len(dtypes) == 1 else torch.uint8
        return dtype if self.start % dtype.itemsize == 0 and not dtype.is_complex else torch.uint8


class Stage:
    def __init__(self, launch: RecordedLaunch, kernel: LoadedKernel, device: str, *, is_called: bool = True) -> None:
        """Unless it `is_called`, the kernel has no arguments until `called` gives it some."""
        self.launch, self.kernel, self.grid, self.device = launch, kernel.function, tuple(launch.grid), device
        self._loaded = kernel
        if device == "cuda" and any("gap" in storage for storage in launch.storages):
            raise Stop(Outcome("inconclusive", "its rows lie gigabytes apart, which only the CPU replays", "rejected"))
        self.buffers = [_allocate(storage, device) for storage in launch.storages]
        storages = [buffer.whole.untyped_storage()[_span(buffer)] for buffer in self.buffers]
        scope = self.kernel.fn.__globals__
        args = [decode(value, storages, scope) for value in launch.args]
        kwargs = {name: decode(value, storages, scope) for name, value in launch.kwargs.items()}
        for name, value in (*zip(launch.parameters, args, strict=False), *kwargs.items()):
            for tensor in tensors_in(value):
                if (number := self.number_of(tensor.untyped_storage().data_ptr())) is not None:
                    self.buffers[number].views.setdefault(name, tensor)
        self.recorded = Call(launch.parameters, args, kwargs)
        self.args: tuple[Any, ...] = ()
        self.kwargs: dict[str, Any] = {}
        if is_called:
            self._take(by_name(kernel, self.recorded))

    def _take(self, call: Call) -> None:
        self.kernel, self.args, self.kwargs = self._loaded.function, tuple(call.args), dict(call.kwargs)
        if self._loaded.takes_descriptors:
            switch, names = self.kernel.switch, self.kernel.arg_names
            named = {**switch.defaults, **dict(zip(names, self.args, strict=False)), **self.kwargs}
            if why := switch.unmet(named):
                raise Stop(Outcome("inconclusive", why, UNMET))
            named |= dict(switch.described(named) if switch.host else ())
            self.kernel, self.args = switch.copy, tuple(named[name] for name in names[: len(self.args)])
            self.kwargs = {name: named[name] for name in self.kwargs}
            supply_allocator(self.device)

    def sharing(self, kernel: LoadedKernel) -> "Stage":
        """The same launch of another kernel, on the same memory."""
        other = copy.copy(self)
        other._loaded = kernel
        return other.called(by_name(kernel, self.recorded))

    def called(self, call: Call) -> "Stage":
        """With other arguments, on the same memory."""
        other = copy.copy(self)
        other._take(call)
        return other

    def with_options(self, unfused: bool, **options: int) -> "Stage":
        # A kernel may have a parameter with an option's name, and compute with it.
        self.kwargs |= {name: value for name, value in options.items() if name not in self.kernel.arg_names}
        self.kwargs |= {"enable_fp_fusion": False} if unfused else {}
        return self

    def check_launch(self, role: str) -> None:
        try:
            run_hooks(self.kernel, self.args, self.kwargs)
        except (ValueError, AssertionError) as error:
            raise Stop(rejected(role, str(error))) from error

    def number_of(self, address: int) -> int | None:
        """Which buffer holds the storage at this address."""
        starts = [buffer.whole.data_ptr() + buffer.start for buffer in self.buffers]
        return starts.index(address) if address in starts else None

    def load_recorded(self, recording: Recording) -> None:
        for buffer, storage in zip(self.buffers, self.launch.storages, strict=True):
            buffer.whole.fill_(0x47)  # not zero in any format
            buffer.contents.copy_(torch.from_numpy(np.fromfile(recording.storage(storage["sha256"]), np.uint8)))

    def restore(self, images: Sequence[torch.Tensor]) -> None:
        for buffer, image in zip(self.buffers, images, strict=True):
            buffer.whole.copy_(image)

    def images(self) -> list[torch.Tensor]:
        return [buffer.whole.clone() for buffer in self.buffers]


def _span(buffer: Buffer) -> slice:
    first = int(buffer.whole.storage_offset()) + buffer.start
    return slice(first, first + buffer.size)


def _allocate(storage: dict[str, Any], device: str) -> Buffer:
    guard = _GUARD if device == "cuda" else 0
    start = guard + storage["alignment"] % ALIGNMENT
    length = start + storage["size"] + guard
    length += ALIGNMENT - length % ALIGNMENT
    spare = torch.empty(length + ALIGNMENT, dtype=torch.uint8, device=device)
    return Buffer(spare[-spare.data_ptr() % ALIGNMENT :][:length], start, storage["size"], {})
