"""Launch arguments as JSON, and back. A tensor is a view of a numbered storage, so aliasing survives."""

import collections
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime import jit
from triton.tools.tensor_descriptor import TensorDescriptor

_ROUNDS = "round_f32_to_tf32"  # Triton 3.9's


class Encoder:
    def __init__(self) -> None:
        self.tensors: dict[int, torch.Tensor] = {}  # one on each storage, by the storage's address

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return self.encode(value.item())
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "text": repr(value)}
        if value is None or isinstance(value, (bool, int, float, str)):
            return value
        if isinstance(value, torch.Tensor):
            return self._view(value)
        if isinstance(value, tuple):
            items = [self.encode(item) for item in value]
            return {"type": "tuple", "items": items, "fields": list(getattr(value, "_fields", ()))}
        if isinstance(value, tl.constexpr):
            return {"type": "constexpr", "value": self.encode(value.value)}
        if isinstance(value, (tl.dtype, torch.dtype)):
            return {"type": "dtype", "name": str(value)}
        if isinstance(value, jit.TensorWrapper):
            return {"type": "reinterpreted", "base": self.encode(value.base), "dtype": self.encode(value.dtype)}
        if isinstance(value, TensorDescriptor):
            sizes = {name: [int(n) for n in getattr(value, name)] for name in ("shape", "strides", "block_shape")}
            rounding = {_ROUNDS: True} if getattr(value, _ROUNDS, False) else {}
            return {"type": "descriptor", "base": self.encode(value.base), "padding": value.padding, **sizes} | rounding
        if isinstance(value, jit.KernelInterface) or tl.core.is_builtin(value):
            function = getattr(value, "fn", value)
            return {"type": "function", "module": function.__module__, "name": function.__name__}
        raise TypeError(f"an argument of type {type(value).__name__} cannot be recorded")

    def _view(self, tensor: torch.Tensor) -> dict[str, Any]:
        address = tensor.untyped_storage().data_ptr()
        self.tensors.setdefault(address, tensor)
        return {
            "type": "tensor",
            "storage": list(self.tensors).index(address),
            "dtype": str(tensor.dtype),
            "offset": tensor.storage_offset(),
            "shape": list(tensor.shape),
            "strides": list(tensor.stride()),
        }


def decode(data: Any, storages: Sequence[torch.UntypedStorage], scope: dict[str, Any]) -> Any:
    """`scope` holds the globals of the kernel that will get the value."""
    if not isinstance(data, dict):
        return data
    match data["type"]:
        case "float":
            return float(data["text"])
        case "tensor":
            storage = storages[data["storage"]]
            empty = torch.empty(0, dtype=_dtype(data["dtype"]), device=storage.device)
            return empty.set_(storage, data["offset"], data["shape"], data["strides"])
        case "tuple":
            items = [decode(item, storages, scope) for item in data["items"]]
            return collections.namedtuple("Recorded", data["fields"])(*items) if data["fields"] else tuple(items)
        case "constexpr":
            return tl.constexpr(decode(data["value"], storages, scope))
        case "dtype":
            return _dtype(data["name"])
        case "reinterpreted":
            return jit.TensorWrapper(decode(data["base"], storages, scope), _dtype(data["dtype"]["name"]))
        case "descriptor":
            base = decode(data["base"], storages, scope)
            names = ["shape", "strides", "block_shape", "padding", *[_ROUNDS] * (_ROUNDS in data)]
            return TensorDescriptor(base, **{name: data[name] for name in names})
        case "function":
            return _jitted_function(data["module"], data["name"], scope)
    raise ValueError(f"the recording holds a value of the unknown type {data['type']!r}")


def _dtype(name: str) -> Any:
    if not name.startswith("torch."):
        return tl.dtype(name)
    dtype = vars(torch).get(name.removeprefix("torch."))
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f"{name} is not a dtype")
    return dtype


def _jitted_function(module: str, name: str, scope: dict[str, Any]) -> Any:
    """Only among what is already loaded: a recording must not be able to import anything."""
    for names in (getattr(sys.modules.get(module), "__dict__", {}), scope):
        if isinstance(found := names.get(name), jit.KernelInterface) or tl.core.is_builtin(found):
            return found
    raise ValueError(f"the kernel's module does not import {module}.{name}, which the launch passes as an argument")
