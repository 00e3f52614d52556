"""A planned launch of one of the kernels. They all take the same run-time arguments."""

from dataclasses import dataclass, field
from typing import Any

import torch
import triton

from tileport.ops._conv1d.contract import Call, Operand
from tileport.ops._conv1d.rows import count_indices

_COUNT_BLOCK = 256


def strides_of(operand: Operand) -> tuple[int, ...]:
    """Strides without the arbitrary ones of axes of size 1, which would hide an alignment."""
    return tuple(stride if size > 1 else 0 for size, stride in zip(operand.shape, operand.strides, strict=True))


def integer_arguments(call: Call) -> dict[str, int]:
    arguments = {"batch": call.x.shape[0], "state_rows": call.state.shape[0]}
    for name, axes, operand in [
        ("x", ("row", "channel", "token"), call.x),
        ("state", ("row", "channel", "column"), call.state),
        ("weight", ("channel", "tap"), call.weight),
        ("bias", ("channel",), call.bias),
        ("positions", ("row",), call.positions),
        ("indices", ("row",), call.indices),
        ("out", ("row", "channel", "token"), call.out),
    ]:
        for axis, stride in zip(axes, strides_of(operand) if operand else (0,), strict=True):
            single_channel = axis == "channel" and call.x.shape[1] == 1
            arguments[f"{name}_{axis}"] = 1 if single_channel else stride
    return arguments


@dataclass
class Launch:
    """`arguments` are all that follow the tensors: x, state, weight, bias, positions, indices, out and counts."""

    kernel: Any
    programs: int
    arguments: dict[str, Any]
    options: dict[str, Any] = field(default_factory=dict)
    copies: tuple[int, ...] = ()  # which tensors to make contiguous first; only ones that are not written
    counts_first: bool = False
    _direct: Any = None

    def __post_init__(self) -> None:
        self._values = tuple(self.arguments[name] for name in self.kernel.arg_names[-len(self.arguments) :])

    def __call__(self, *tensors: Any) -> None:
        device = tensors[0].device
        devices = None if device.type == "cpu" else getattr(torch, device.type)
        if devices and devices.current_device() != device.index:
            with devices.device(device.index):  # Triton launches on the current device
                return self(*tensors)
        if self.copies:
            tensors = tuple(t.contiguous() if position in self.copies else t for position, t in enumerate(tensors))
        counts = self._count(tensors[5]) if self.counts_first else None
        if self._direct:
            self._direct(*tensors, counts, *self._values)
            return None
        compiled = self.kernel[(self.programs,)](*tensors, counts, **self.arguments, **self.options)
        if compiled is not None and device.type == "cuda":
            # The plan belongs to all that Triton specialises on, so later calls can skip its look-up.
            self._direct = compiled[self.programs, 1, 1]
        return None

    def _count(self, indices: torch.Tensor) -> torch.Tensor:
        batch, rows = self.arguments["batch"], self.arguments["state_rows"]
        counts = indices.new_zeros(rows, dtype=torch.int32)
        grid = (triton.cdiv(batch, _COUNT_BLOCK),)
        count_indices[grid](indices, indices.stride(0), batch, counts, rows, BLOCK=_COUNT_BLOCK)
        return counts
