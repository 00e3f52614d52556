"""A planned launch of one of the kernels. They all take the same tensors first, and the rest by name."""

from dataclasses import dataclass, field
from typing import Any

import torch
import triton

from tileport.ops._conv1d.contract import Call, Operand
from tileport.ops._conv1d.rows import count_indices

_COUNT_BLOCK = 256
_FEWEST_NODES = 32  # a whole warp is summed in one instruction
_AXES = {
    "x": ("row", "channel", "token"),
    "state": ("row", "channel", "column"),
    "weight": ("channel", "tap"),
    "bias": ("channel",),
    "positions": ("row",),
    "indices": ("row",),
    "out": ("row", "channel", "token"),
}
_OUT = list(_AXES).index("out")
_ENGINE_AXES = {
    "accepted": ("row",),
    "starts": ("row",),
    "windows": ("row", "token", "channel", "column"),
    "slots": ("row",),
    "children": ("row", "token"),
    "siblings": ("row", "token"),
    "parents": ("row", "token"),
}


def strides_of(operand: Operand) -> tuple[int, ...]:
    """Strides without the arbitrary ones of axes of size 1, which would hide an alignment."""
    return tuple(stride if size > 1 else 0 for size, stride in zip(operand.shape, operand.strides, strict=True))


def call_arguments(call: Call) -> dict[str, Any]:
    """The arguments that do not depend on the plan. Those of an option that is not used are None."""
    engine, (batch, dim, tokens) = call.engine, call.sizes
    arguments: dict[str, Any] = {} if engine else dict.fromkeys(_ENGINE_AXES)
    for name, axes in (_AXES | _ENGINE_AXES).items():
        operand = getattr(call, name) if name in _AXES else engine and getattr(engine, name)
        for position, axis in enumerate(axes):
            stride = strides_of(operand)[position] if operand else 0 if name in _AXES else None
            arguments[f"{name}_{axis}"] = 1 if axis == "channel" and dim == 1 else stride
    if engine and engine.windows and engine.windows.shape[1] == 1:  # each window starts a column after the last
        arguments["windows_token"] = arguments["windows_column"]
    return arguments | {
        "batch": batch,
        "dim": dim,
        "tokens": tokens,
        "state_rows": call.state.shape[0],
        "x_rows": call.x.shape[0] if engine and engine.starts else None,
        "spare_columns": call.state.shape[2] - call.history if engine and engine.accepted else None,
        "slot_count": engine.windows.shape[0] if engine and engine.windows else None,
        "HISTORY": call.history,
        "WIDTH": call.weight.shape[1],
        "SILU": call.silu,
        "REPEATS": call.repeats,
        "NULL": engine and engine.null,
        "ZEROES": not engine or engine.zeroes_padding,
        "NODES": max(triton.next_power_of_2(tokens), _FEWEST_NODES) if engine and engine.children else None,
    }


def _copy(tensor: Any, strides: tuple[int, ...] | None) -> Any:
    return tensor.new_empty_strided(tensor.shape, strides[: tensor.dim()]).copy_(tensor) if strides else tensor


@dataclass
class Launch:
    """A kernel takes the tensors of `_AXES`, then `counts`, then an engine's tensors, then `arguments` by name."""

    kernel: Any
    programs: int
    arguments: dict[str, Any]
    options: dict[str, Any] = field(default_factory=dict)
    copies: dict[int, tuple[int, ...]] = field(default_factory=dict)  # tensors to copy first, and to which strides
    counts_first: bool = False
    _direct: Any = None

    def __post_init__(self) -> None:
        self.arguments = {name: self.arguments[name] for name in self.kernel.arg_names if name in self.arguments}
        self._values = tuple(self.arguments.values())

    def __call__(self, *tensors: Any) -> None:
        device = tensors[0].device
        devices = None if device.type == "cpu" else getattr(torch, device.type)
        if devices and devices.current_device() != device.index:
            with devices.device(device.index):  # Triton launches on the current device
                return self(*tensors)
        given = tensors
        if self.copies:
            tensors = tuple(_copy(tensor, self.copies.get(position)) for position, tensor in enumerate(tensors))
        counts = self._count(tensors[5]) if self.counts_first else None
        self.start(*tensors[: len(_AXES)], counts, *tensors[len(_AXES) :])
        if _OUT in self.copies:
            given[_OUT].detach().copy_(tensors[_OUT])
        return None

    def start(self, *tensors: Any) -> None:
        if self._direct:
            self._direct(*tensors, *self._values)
            return
        compiled = self.kernel[(self.programs,)](*tensors, **self.arguments, **self.options)
        if compiled is not None and tensors[0].is_cuda:
            # The plan belongs to all that Triton specialises on, so later calls can skip its look-up.
            self._direct = compiled[self.programs, 1, 1]

    def _count(self, indices: torch.Tensor) -> torch.Tensor:
        batch, rows = self.arguments["batch"], self.arguments["state_rows"]
        counts = indices.new_zeros(rows, dtype=torch.int32)
        grid = (triton.cdiv(batch, _COUNT_BLOCK),)
        count_indices[grid](indices, indices.stride(0), batch, counts, rows, BLOCK=_COUNT_BLOCK)
        return counts
