"""What a call must look like. All but the check for repeated indices reads shapes and strides only."""

import collections
from collections.abc import Iterable
from typing import NamedTuple

import torch

ACTIVATIONS = (None, "silu", "swish")
REPEATS = ("serial", "last", "error", "unique")
BACKENDS = ("auto", "cuda", "ascend")
WIDTHS = range(2, 7)
FLOATS = (torch.float32, torch.float16, torch.bfloat16)
INTEGERS = (torch.int32, torch.int64)


class Operand(NamedTuple):
    """All that a launch needs to know about a tensor, apart from its address."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device
    aligned: bool  # to 16 bytes


class EngineCall(NamedTuple):
    """What a serving engine's interface adds to a call. Its history is the first `width - 1` columns of a state."""

    accepted: Operand | None  # speculative tokens: how many of the last call's were accepted
    starts: Operand | None  # a packed batch: where each sequence starts in x
    windows: Operand | None  # (slots, tokens, dim, width - 1), or (slots, 1, dim, columns) if they overlap
    slots: Operand | None
    children: Operand | None
    siblings: Operand | None
    parents: Operand | None
    null: int | None  # the index that marks padding
    zeroes_padding: bool  # otherwise its output is left alone
    preloads: bool  # whether weight and bias may load before the previous kernel has ended


class Call(NamedTuple):
    """A valid call. x and out have three axes. In a packed batch they have a row that starts at each token."""

    x: Operand
    state: Operand
    weight: Operand
    bias: Operand | None
    positions: Operand | None
    indices: Operand | None
    out: Operand
    silu: bool
    repeats: str  # "unique" wherever indices cannot repeat
    engine: EngineCall | None = None

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The batch, the channels, and the most tokens in a sequence."""
        return (self.indices or self.x).shape[0], self.x.shape[1], self.x.shape[2]

    @property
    def history(self) -> int:
        """How many columns of the state move on with each token."""
        return self.weight.shape[1] - 1 if self.engine else self.state.shape[2]


def check_tensors(required: dict[str, object], optional: dict[str, object]) -> None:
    for name, value in (*required.items(), *optional.items()):
        if not isinstance(value, torch.Tensor) and (value is not None or name in required):
            raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")


def check_options(activation: object, repeats: object, backend: object) -> None:
    if activation not in ACTIVATIONS:
        raise ValueError(f"activation must be None, 'silu' or 'swish', not {activation!r}")
    if repeats not in REPEATS:
        raise ValueError(f"repeats must be 'serial', 'last', 'error' or 'unique', not {repeats!r}")
    if backend not in BACKENDS:
        raise ValueError(f"backend must be 'auto', 'cuda' or 'ascend', not {backend!r}")


def checked_call(operands: list[Operand | None], silu: bool, repeats: str) -> Call:
    x, state, weight, bias, positions, indices = operands
    assert x and state and weight
    check_axes(x, state, weight, WIDTHS)
    batch, dim = x.shape[:2]
    if indices is None and state.shape[0] != batch:
        raise ValueError(f"without conv_state_indices, conv_state must have {batch} rows like x, not {state.shape[0]}")
    expected = [
        ("x", x, x.shape, FLOATS),
        ("conv_state", state, state.shape, (x.dtype,)),
        ("weight", weight, weight.shape, FLOATS),
        ("bias", bias, (dim,), FLOATS),
        ("cache_seqlens", positions, (batch,), INTEGERS),
        ("conv_state_indices", indices, (batch,), INTEGERS),
    ]
    check_operands(expected, x.device, wrong_dtype=TypeError)
    check_written({"conv_state": state})

    out = Operand(x.shape, output_strides(x.shape, x.strides), x.dtype, x.device, True)
    if indices is None or batch == 1 or repeats == "error":
        repeats = "unique"
    return Call(with_token_axis(x), state, weight, bias, positions, indices, with_token_axis(out), silu, repeats)


def check_axes(x: Operand, state: Operand, weight: Operand, widths: range) -> None:
    if len(x.shape) not in (2, 3):
        raise ValueError(f"x must be (batch, dim) or (batch, dim, tokens), not {x.shape}")
    dim = x.shape[1]
    if len(weight.shape) != 2 or weight.shape[0] != dim or weight.shape[1] not in widths:
        raise ValueError(f"weight must be ({dim}, width) with a width from 2 to {widths[-1]}, not {weight.shape}")
    shortest = weight.shape[1] - 1
    if len(state.shape) != 3 or state.shape[1] != dim or state.shape[2] < shortest:
        raise ValueError(f"conv_state must be (rows, {dim}, length) with length >= {shortest}, not {state.shape}")


def check_operands(
    expected: Iterable[tuple[str, Operand | None, tuple[int, ...], tuple[torch.dtype, ...]]],
    device: torch.device,
    wrong_dtype: type[Exception],
) -> None:
    for name, operand, shape, dtypes in expected:
        if operand is None:
            continue
        if operand.shape != shape:
            raise ValueError(f"{name} must have the shape {shape}, not {operand.shape}")
        if operand.dtype not in dtypes:
            raise wrong_dtype(f"{name} must have the dtype {' or '.join(map(str, dtypes))}, not {operand.dtype}")
        if operand.device != device:
            raise ValueError(f"{name} is on {operand.device}, but x is on {device}")


def check_written(operands: dict[str, Operand | None]) -> None:
    for name, operand in operands.items():
        if operand and _overlaps_itself(operand):
            raise ValueError(f"{name} is written in place, but its strides {operand.strides} make its elements overlap")


def with_token_axis(operand: Operand) -> Operand:
    if len(operand.shape) == 3:
        return operand
    return operand._replace(shape=(*operand.shape, 1), strides=(*operand.strides, 0))


def output_strides(shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, ...]:
    """The output is dense, with channels and tokens in the order that they have in x."""
    if len(shape) == 2:
        return (shape[1], 1)
    _, dim, tokens = shape
    return (dim * tokens, 1, dim) if strides[1] < strides[2] else (dim * tokens, tokens, 1)


def _overlaps_itself(operand: Operand) -> bool:
    axes = sorted((stride, size) for stride, size in zip(operand.strides, operand.shape, strict=True) if size > 1)
    reach, nested = 0, True
    for stride, size in axes:
        nested &= stride > reach
        reach += stride * (size - 1)
    if nested or 0 in operand.shape:
        return False
    if axes[0][0] == 0:
        return True
    # Axes may interleave and still not collide. They collide if steps along two add up to steps along the longest.
    (stride, size), *others = sorted(axes, key=lambda axis: -axis[1])
    offsets = torch.cartesian_prod(*(step * torch.arange(1 - count, count, device="cpu") for step, count in others))
    offsets = offsets.reshape(-1, len(others)).sum(1)
    return int(((offsets % stride == 0) & (offsets.abs() < stride * size)).sum()) > 1


def reject_repeats(indices: torch.Tensor, state_rows: int) -> None:
    """This waits for the device."""
    if indices.is_cuda and torch.cuda.is_current_stream_capturing():
        raise RuntimeError("repeats='error' reads the indices on the host, which a CUDA graph cannot do")
    for index, count in collections.Counter(indices.tolist()).items():
        if count > 1 and 0 <= index < state_rows:
            raise ValueError(f"conv_state_indices repeats the index {index}, {count} times, under repeats='error'")
