"""What a call must look like. All but the check for repeated indices reads shapes and strides only."""

import collections
from typing import NamedTuple

import torch

ACTIVATIONS = (None, "silu", "swish")
REPEATS = ("serial", "last", "error", "unique")
BACKENDS = ("auto", "cuda", "ascend")
WIDTHS = range(2, 7)
_FLOATS = (torch.float32, torch.float16, torch.bfloat16)
_INTEGERS = (torch.int32, torch.int64)


class Operand(NamedTuple):
    """All that a launch needs to know about a tensor, apart from its address."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device
    aligned: bool  # to 16 bytes


class Call(NamedTuple):
    """A valid call. x and out have three axes."""

    x: Operand
    state: Operand
    weight: Operand
    bias: Operand | None
    positions: Operand | None
    indices: Operand | None
    out: Operand
    silu: bool
    repeats: str  # "unique" wherever indices cannot repeat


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
    if len(x.shape) not in (2, 3):
        raise ValueError(f"x must be (batch, dim) or (batch, dim, tokens), not {x.shape}")
    batch, dim = x.shape[:2]
    if len(weight.shape) != 2 or weight.shape[0] != dim or weight.shape[1] not in WIDTHS:
        raise ValueError(f"weight must be ({dim}, width) with a width from 2 to 6, not {weight.shape}")
    shortest = weight.shape[1] - 1
    if len(state.shape) != 3 or state.shape[1] != dim or state.shape[2] < shortest:
        raise ValueError(f"conv_state must be (rows, {dim}, length) with length >= {shortest}, not {state.shape}")
    if indices is None and state.shape[0] != batch:
        raise ValueError(f"without conv_state_indices, conv_state must have {batch} rows like x, not {state.shape[0]}")
    for name, operand, shape, dtypes in [
        ("x", x, x.shape, _FLOATS),
        ("conv_state", state, state.shape, (x.dtype,)),
        ("weight", weight, weight.shape, _FLOATS),
        ("bias", bias, (dim,), _FLOATS),
        ("cache_seqlens", positions, (batch,), _INTEGERS),
        ("conv_state_indices", indices, (batch,), _INTEGERS),
    ]:
        if operand is None:
            continue
        if operand.shape != shape:
            raise ValueError(f"{name} must have the shape {shape}, not {operand.shape}")
        if operand.dtype not in dtypes:
            raise TypeError(f"{name} must have the dtype {' or '.join(map(str, dtypes))}, not {operand.dtype}")
        if operand.device != x.device:
            raise ValueError(f"{name} is on {operand.device}, but x is on {x.device}")
    if _overlaps_itself(state):
        raise ValueError(f"conv_state is written in place, but its strides {state.strides} make its elements overlap")

    out = Operand(x.shape, output_strides(x.shape, x.strides), x.dtype, x.device, True)
    if len(x.shape) == 2:
        x, out = (operand._replace(shape=(*x.shape, 1), strides=(*operand.strides, 0)) for operand in (x, out))
    if indices is None or batch == 1 or repeats == "error":
        repeats = "unique"
    return Call(x, state, weight, bias, positions, indices, out, silu, repeats)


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
