"""Host code that tests a port's requirements before a launch."""

from typing import Any

import triton

Tensor = Any  # what Triton takes for a pointer: a tensor, a `triton.reinterpret` of one, or a warm-up's stand-in


def _require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(f"{message} for tensor descriptors")


def _check_aligned(name: str, tensor: Tensor, counts: dict[str, int], may_be_bool: bool = False) -> None:
    _require(may_be_bool or str(tensor.dtype) != "torch.bool", f"{name} cannot be bool")
    _require(tensor.data_ptr() % 16 == 0, f"{name} must start on a 16-byte boundary")
    for what, count in counts.items():
        _require(count * tensor.dtype.itemsize % 16 == 0, f"{what}={count} must be a multiple of 16 bytes of {name}")


class _BlockTooSmall(ValueError, getattr(triton, "OutOfResources", Exception)):  # type: ignore[misc]
    """Being an OutOfResources, it makes an autotuner skip the config."""

    __init__, __str__, __reduce__ = Exception.__init__, Exception.__str__, Exception.__reduce__


def _require_block(condition: object, message: str) -> None:
    if not condition:
        raise _BlockTooSmall(f"{message} for tensor descriptors")


def _holds_indices(tensor: Tensor) -> bool:
    """Beside a uint32 or a uint64, a negative number is a large one."""
    return str(tensor.dtype).removeprefix("torch.") in ("int8", "int16", "int32", "int64", "uint8", "uint16", "bool")


def _span(tensor: Tensor) -> int:
    """The number of elements from its first to its last."""
    if tensor is None or 0 in tensor.shape:
        return 0
    span = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    base: Tensor = getattr(tensor, "base", tensor)  # under `triton.reinterpret`
    return int(-(-span * base.dtype.itemsize // tensor.dtype.itemsize))  # `triton.cdiv` takes microseconds


def _storage_offset(tensor: Tensor) -> int:
    """The number of elements that its storage holds before it."""
    base: Tensor = getattr(tensor, "base", tensor)
    if not hasattr(base, "storage_offset"):  # None, or a warm-up's stand-in
        return 0
    return int(base.storage_offset() * base.dtype.itemsize // tensor.dtype.itemsize)
