"""Number formats. The interpreter holds bf16 and fp8 as raw bits, because NumPy lacks them."""

from typing import Any

import numpy as np
import torch
import triton.language as tl
from numpy.typing import NDArray
from triton.runtime import interpreter

Array = NDArray[Any]

_FP8 = {
    "fp8e4nv": torch.float8_e4m3fn,
    "fp8e5": torch.float8_e5m2,
    "fp8e4b8": torch.float8_e4m3fnuz,
    "fp8e5b16": torch.float8_e5m2fnuz,
}
_look_up_numpy_type = interpreter._get_np_dtype
_numpy_types: dict[str, np.dtype[Any]] = {}


def numpy_type(dtype: Any) -> np.dtype[Any]:
    """A cache in front of the interpreter's look-up, which builds its table on every call."""
    name = dtype.scalar.name
    if name not in _numpy_types:
        _numpy_types[name] = _look_up_numpy_type(dtype.scalar)
    return _numpy_types[name]


def decode(data: Array, dtype: Any) -> Array:
    """The numbers that `data` stands for, in a type that NumPy can compute with."""
    name = dtype.scalar.name
    if name == "bf16":
        return (data.astype(np.uint32) << 16).view(np.float32)
    if name in _FP8:
        return torch.from_numpy(data.copy()).view(_FP8[name]).float().numpy()
    if name == "fp8e4b15":
        raise NotImplementedError("the model does not implement fp8e4b15")
    return data


def encode(values: Array, dtype: Any) -> Array:
    """Round to nearest even, as the card does. The interpreter truncates."""
    name = dtype.scalar.name
    if name == "bf16":
        bits = values.astype(np.float32).view(np.uint32)
        rounded = (bits + (0x7FFF + ((bits >> 16) & 1))) >> 16
        return np.where(np.isnan(values), 0x7FFF, rounded).astype(np.uint16)
    if name in _FP8:
        largest = torch.finfo(_FP8[name]).max  # the card saturates
        clamped = torch.from_numpy(values.astype(np.float32)).clamp(-largest, largest)
        return clamped.to(_FP8[name]).view(torch.uint8).numpy()
    return values.astype(numpy_type(dtype), copy=False)


def rounded_to_tf32(values: Array) -> Array:
    """To nearest even, as a descriptor does on request. A tensor core cuts the bits off instead."""
    bits = values.view(np.uint32)
    rounded = (bits + (0xFFF + ((bits >> 13) & 1))) >> 13 << 13
    return np.where(np.isfinite(values), rounded, bits).view(np.float32)


def values_of(handle: Any) -> Array:
    return decode(handle.data, handle.dtype)


def handle_of(values: Array, dtype: Any) -> Any:
    return interpreter.TensorHandle(encode(values, dtype), dtype.scalar)


def tensor_of(data: Array, dtype: Any) -> Any:
    """A Triton value that holds these bits. The interpreter keeps a scalar as an array of one."""
    if data.ndim == 0:
        return tl.tensor(interpreter.TensorHandle(data.reshape(1), dtype), dtype)
    return tl.tensor(interpreter.TensorHandle(data, dtype), tl.block_type(dtype, list(data.shape)))
