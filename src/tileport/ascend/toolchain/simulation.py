"""Lets stock Triton's interpreter run kernels written for Ascend. It shows their values, and nothing of their speed."""

import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

import triton
import triton.language as tl
from triton.language.semantic import TritonSemantic
from triton.runtime import interpreter

from tileport.ascend.toolchain.extension import install_extension, provide_extension
from tileport.backends.ascend import DEFAULT_CHIP, MAX_PROGRAMS, Chip
from tileport.runtime.no_gpu import AbsentDriver
from tileport.runtime.patching import patch

Order = Literal["forward", "backward", "shuffled"]

_FOR_GOOD = ExitStack()


def _integers(values: Sequence[Any]) -> list[int]:
    return [int(value.handle.data.item() if isinstance(value, tl.tensor) else value) for value in values]


def _region(full: Any, offsets: Sequence[Any], sizes: Sequence[Any], strides: Sequence[Any]) -> tuple[slice, ...]:
    if any(isinstance(value, tl.tensor) for value in (*sizes, *strides)):
        raise TypeError("the sizes and strides of a slice must be known at compile time")
    region = []
    for extent, start, size, step in zip(*map(_integers, (full.shape, offsets, sizes, strides)), strict=True):
        last = start + (size - 1) * step
        # NumPy would clip such a slice. The chip would touch whatever lies next to the tensor in UB.
        if min(size, step) < 1 or start < 0 or last >= extent:
            raise IndexError(f"a slice of {size} from {start} in steps of {step} does not fit an axis of {extent}")
        region.append(slice(start, last + 1, step))
    return tuple(region)


def _tensor(data: Any, dtype: Any) -> Any:
    return tl.tensor(interpreter.TensorHandle(data, dtype), tl.block_type(dtype, list(data.shape)))


def insert_slice(ful: Any, sub: Any, offsets: Sequence[Any], sizes: Sequence[Any], strides: Sequence[Any]) -> Any:
    if sub.dtype != ful.dtype or _integers(sub.shape) != _integers(sizes):
        raise TypeError(f"cannot insert {sub.type} as a slice of sizes {_integers(sizes)} in {ful.type}")
    data = ful.handle.data.copy()
    data[_region(ful, offsets, sizes, strides)] = sub.handle.data
    return _tensor(data, ful.dtype)


def extract_slice(ful: Any, offsets: Sequence[Any], sizes: Sequence[Any], strides: Sequence[Any]) -> Any:
    return _tensor(ful.handle.data[_region(ful, offsets, sizes, strides)].copy(), ful.dtype)


def get_element(src: Any, indice: Sequence[Any]) -> Any:
    ones = [1] * len(src.shape)
    data = src.handle.data[_region(src, indice, ones, ones)].flatten()
    return tl.tensor(interpreter.TensorHandle(data, src.dtype), src.dtype)


_OPERATIONS: dict[str, Any] = {"insert_slice": insert_slice, "extract_slice": extract_slice, "get_element": get_element}


class SimulatedDriver(AbsentDriver):
    def __init__(self, chip: Chip) -> None:
        super().__init__(triton.backends.compiler.GPUTarget("npu", chip.name, 0))
        self.chip = chip

    def get_device_properties(self, device: object = None) -> dict[str, int]:
        cores = self.chip.vector_cores
        return {**super().get_device_properties(), "num_vectorcore": cores, "num_aicore": cores // 2}


def is_simulating() -> bool:
    return isinstance(triton.runtime.driver._active, SimulatedDriver)


@contextmanager
def simulated_npu(chip: Chip = DEFAULT_CHIP, order: Order = "forward", limits_grid: bool = True) -> Iterator[None]:
    """Import and launch Ascend kernels in this block. The process needs `TRITON_INTERPRET=1`.

    Kernels get the slice operations and blocks of any size. The driver reports the chip's vector cores, and `order` is
    that in which programs run. To add the hardware model's checks, enter `hardware_model()` first.
    """
    if not provide_extension():
        install_extension(_OPERATIONS)
    with ExitStack() as undo:
        for name, operation in _OPERATIONS.items():
            patch(undo, tl, name, operation)  # the deprecated spelling
        patch(undo, triton.runtime.driver, "_active", SimulatedDriver(chip))
        _allow_any_block_size(undo)
        _reorder_programs(undo, order, limits_grid)
        yield


def simulate_for_good() -> None:
    """In the command of `verify`, which may launch an original that was never meant for the chip."""
    _FOR_GOOD.enter_context(simulated_npu(limits_grid=False))


def _allow_any_block_size(undo: ExitStack) -> None:
    def arange(semantic: Any, start: int, end: int) -> Any:
        if not isinstance(start, int) or not isinstance(end, int) or end <= start:
            raise ValueError("arange needs a start and a greater end, known at compile time")
        block = tl.block_type(tl.int32, [end - start])
        return tl.tensor(semantic.builder.create_make_range(block, start, end), block)

    patch(undo, TritonSemantic, "arange", arange)
    patch(undo, triton._utils, "is_power_of_two", lambda size: True)


def _reorder_programs(undo: ExitStack, order: Order, limits_grid: bool) -> None:
    builder = interpreter.interpreter_builder
    axes: list[list[int]] = []

    def set_grid_dim(*sizes: int) -> None:
        if limits_grid and sizes[0] * sizes[1] * sizes[2] > MAX_PROGRAMS:
            raise ValueError(f"the grid {sizes} has more than the {MAX_PROGRAMS} programs that Ascend allows")
        axes[:] = [list(range(size))[:: -1 if order == "backward" else 1] for size in sizes]
        if order == "shuffled":
            for axis in axes:
                random.Random(len(axis)).shuffle(axis)
        type(builder).set_grid_dim(builder, *sizes)

    def set_grid_idx(*position: int) -> None:
        type(builder).set_grid_idx(builder, *(axis[index] for axis, index in zip(axes, position, strict=True)))

    patch(undo, builder, "set_grid_dim", set_grid_dim)
    patch(undo, builder, "set_grid_idx", set_grid_idx)
