"""The tensors in a launch's arguments, and the memory behind them."""

from collections.abc import Iterator
from typing import Any

import torch
from triton.runtime import jit
from triton.tools.tensor_descriptor import TensorDescriptor


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (jit.TensorWrapper, TensorDescriptor)):
        yield from tensors_in(value.base)
    elif isinstance(value, tuple):
        for item in value:
            yield from tensors_in(item)


def storage_bytes(tensor: torch.Tensor) -> torch.Tensor:
    """The whole storage, shared. Writing to it does not count as a change for autograd, just as a kernel's does not."""
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())
