"""Runs one launch under the model, in as many schedules as it takes to rule out a race."""

import dataclasses
import threading
from collections.abc import Container, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import triton
from triton.runtime import interpreter
from triton.runtime.autotuner import Autotuner

from tileport.runtime.autotuning import run_first_config
from tileport.runtime.calls import bind, host_arguments, resolve_grid, run_hooks
from tileport.runtime.model.arguments import specialise
from tileport.runtime.model.arithmetic import Sum
from tileport.runtime.model.bounds import Bounding
from tileport.runtime.model.builder import Builder
from tileport.runtime.model.faults import HardwareFault, Place
from tileport.runtime.model.formats import numpy_type
from tileport.runtime.model.language import executable, install_language
from tileport.runtime.model.memory import Everything, Memory
from tileport.runtime.model.sampling import programs
from tileport.runtime.model.storage import Storage
from tileport.runtime.no_gpu import stand_in_for_gpu
from tileport.runtime.patching import patch
from tileport.runtime.tensors import storage_bytes, tensors_in

_BUILDER = interpreter.interpreter_builder
_ONE_AT_A_TIME = threading.RLock()  # the interpreter's state is global
_CHECKED: list[bool] = []  # one entry for each nested installation


@dataclass
class Run:
    """What one schedule of a launch did."""

    memory: Memory
    reorderable: set[str]
    synchronises: bool
    gathers: bool
    has_floats: bool
    sums: list[Sum]  # empty unless they were followed
    orders: set[tuple[int, str]]  # as in the builder
    signals: set[tuple[int, str]]

    def differs_from(self, other: "Run") -> bool:
        pairs = zip(self.memory.storages, other.memory.storages, strict=True)
        return any(mine.differs_from(theirs) for mine, theirs in pairs)


class Launch:
    def __init__(
        self,
        kernel: Any,
        grid: Any,
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
        *,
        checked: bool = True,
        allowed_strays: Container[tuple[int, int]] = (),
        tf32: bool = False,
        follows_sums: bool = False,
        gaps: Mapping[int, int] | None = None,
    ) -> None:
        """If it `follows_sums`, the run lists them, and each storage has the radii of its values.

        `gaps` has the `Storage.gap` of some storages, by their real addresses.
        """
        self._kernel, self._checked, self._allowed_strays = kernel, checked, allowed_strays
        self._tf32, self._follows_sums, self._gaps = tf32, follows_sums, gaps or {}
        self._arguments = bind(kernel, args, kwargs)
        self._arguments |= host_arguments(kernel, self._arguments)
        self._grid = resolve_grid(grid, self._arguments)
        self._tensors: dict[int, tuple[str, torch.Tensor]] = {}
        for name, value in self._arguments.items():
            for tensor in tensors_in(value):
                self._tensors.setdefault(tensor.untyped_storage().data_ptr(), (name, storage_bytes(tensor)))

    @property
    def addresses(self) -> list[int]:
        """The real address of each storage, in the order in which the model numbers them."""
        return list(self._tensors)

    def run(self) -> Run:
        with _ONE_AT_A_TIME, np.errstate(all="ignore"):
            run = self._schedule()
            if self._checked and not run.synchronises:
                if run.memory.race:
                    raise run.memory.race
                if any(storage.is_read_across_programs() for storage in run.memory.storages):
                    self._rule_out_read_races(run)
        for (_, tensor), storage in zip(self._tensors.values(), run.memory.storages, strict=True):
            for part, contents in storage.touched_contents() if storage.is_written else ():
                tensor[part] = torch.from_numpy(contents)
        return run

    def _rule_out_read_races(self, forward: Run) -> None:
        """Reading what another program writes is harmless if the result is the same whether the write came or not."""
        self._compare_with_stale_loads(forward, backward=False)
        backward = self._schedule(backward=True)
        if backward.differs_from(forward):  # a race, or only the order of atomic additions
            self._compare_with_stale_loads(backward, backward=True)

    def _compare_with_stale_loads(self, fresh: Run, *, backward: bool) -> None:
        stale = self._schedule(backward=backward, stale=Everything())
        if not stale.differs_from(fresh):
            return
        suspects = stale.memory.stale_loads
        guilty = (place for place in suspects if self._schedule(backward=backward, stale={place}).differs_from(fresh))
        place = next(guilty, next(iter(suspects)))
        reason = f"the result depends on whether this load sees another program's write to `{suspects[place]}`"
        raise HardwareFault("race", reason, place)

    def _schedule(self, *, backward: bool = False, stale: Container[Place] | None = None) -> Run:
        storages = [Storage(name, at, tensor.cpu().numpy()) for at, (name, tensor) in self._tensors.items()]
        for at, storage in zip(self._tensors, storages, strict=True):
            storage.gap = self._gaps.get(at, 0)
        memory = Memory(storages, checked=self._checked, allowed_strays=self._allowed_strays)
        memory.stale = stale
        is_followed = self._follows_sums and not backward and stale is None
        _BUILDER.__class__, _BUILDER.sums = (Bounding, []) if is_followed else (Builder, None)
        _BUILDER.begin(memory)
        _BUILDER.cuts_to_tf32 = self._tf32
        _BUILDER.set_grid_dim(*self._grid)
        function = executable(self._kernel.fn)
        arguments = specialise(self._kernel, self._arguments, {at: number for number, at in enumerate(self._tensors)})
        for program, (z, y, x) in enumerate(programs(self._grid, backward), start=1):
            _BUILDER.set_grid_idx(x, y, z)
            memory.start_program(program)
            function(**arguments)
        facts = _BUILDER.reorderable, _BUILDER.synchronises, _BUILDER.gathers, _BUILDER.has_floats
        return Run(memory, *facts, _BUILDER.sums or [], _BUILDER.orders, _BUILDER.signals)


def _run(kernel: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> None:
    run_hooks(kernel, args, kwargs)
    if not warmup:
        Launch(kernel, grid, args, kwargs, checked=_CHECKED[-1]).run()


def install(undo: ExitStack, *, checked: bool) -> None:
    """Unchecked, the mended interpreter raises no fault: it skips any access that is out of bounds."""
    if not isinstance(triton.language.sum, interpreter.InterpretedFunction):
        raise RuntimeError("the hardware model needs TRITON_INTERPRET=1, set before Triton is imported")

    _CHECKED.append(checked)
    undo.callback(_CHECKED.pop)
    if len(_CHECKED) > 1:
        return
    undo.callback(setattr, _BUILDER, "__class__", type(_BUILDER))
    _BUILDER.__class__ = Builder
    patch(undo, _BUILDER, "options", dataclasses.replace(_BUILDER.options, sanitize_overflow=False))
    patch(undo, interpreter, "_get_np_dtype", numpy_type)
    patch(undo, interpreter.InterpretedFunction, "run", _run)
    patch(undo, Autotuner, "run", run_first_config)
    install_language(undo)
    stand_in_for_gpu(undo)
