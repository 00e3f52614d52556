"""Host code that tests a port's requirements before a launch."""

from typing import Any

import triton

Tensor = Any  # what Triton takes for a pointer: a tensor, a `triton.reinterpret` of one, or a warm-up's stand-in
Labelled = dict[str, Any]


class _CannotRun(ValueError, triton.OutOfResources):  # type: ignore[misc]
    """Being an OutOfResources, it makes an autotuner skip the config."""

    __init__, __str__, __reduce__ = Exception.__init__, Exception.__str__, Exception.__reduce__


class _BlockTooSmall(_CannotRun):
    """The last axis of a descriptor's block takes at least 16 bytes."""


def _require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _require_block(condition: object, message: str) -> None:
    if not condition:
        raise _BlockTooSmall(message)


def _span(tensor: Tensor) -> int:
    """The number of elements from its first to its last."""
    if tensor is None or 0 in tensor.shape:
        return 0
    span = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    base: Tensor = getattr(tensor, "base", tensor)  # under `triton.reinterpret`
    return int(triton.cdiv(span * base.dtype.itemsize, tensor.dtype.itemsize))


def _storage_offset(tensor: Tensor) -> int:
    """The number of elements that its storage holds before it."""
    base: Tensor = getattr(tensor, "base", tensor)
    if not hasattr(base, "storage_offset"):  # None, or a warm-up's stand-in
        return 0
    return int(base.storage_offset() * base.dtype.itemsize // tensor.dtype.itemsize)


def _are_apart(a: Tensor, b: Tensor) -> bool:
    """Whether the memory of one ends before that of the other begins."""
    if not (_span(a) and _span(b) and a.data_ptr()):  # a warm-up's stand-in has no address
        return True
    first, second = (a, b) if a.data_ptr() <= b.data_ptr() else (b, a)
    return bool(first.data_ptr() + _span(first) * first.dtype.itemsize <= second.data_ptr())


def _check_integers(
    values: Labelled, at_least: int | None = None, below: int | None = None, equal_to: int | None = None
) -> None:
    for label, value in values.items():
        if isinstance(value, float):
            raise ValueError(f"{label} must be an integer, not {value}")
        if value is None:
            continue
        if equal_to is not None and value != equal_to:
            raise ValueError(f"{label} must be {equal_to} for tensor descriptors, not {value}")
        if at_least is not None and value < at_least:
            raise ValueError(f"{label} must be at least {at_least} for tensor descriptors, not {value}")
        if below is not None and value >= below:
            raise ValueError(f"{label} must be below {below} for tensor descriptors, not {value}")


def _check_base(name: str, tensor: Tensor, may_be_bool: bool = False) -> None:
    if tensor is not None and tensor.data_ptr() % 16:
        raise ValueError(f"{name} must start on a 16-byte boundary for tensor descriptors")
    if tensor is not None and not may_be_bool and str(tensor.dtype) == "torch.bool":
        raise ValueError(f"{name} cannot be bool for tensor descriptors; pass {name}.view(torch.int8)")


def _element_size(tensor: Tensor) -> Any:
    return tensor if isinstance(tensor, int) else tensor.dtype.itemsize


def _check_aligned(name: str, tensor: Tensor, counts: Labelled) -> None:
    """The card does not check strides: it silently reads and writes the wrong elements."""
    for label, count in counts.items():
        if tensor is not None and count is not None and count * _element_size(tensor) % 16:
            size = count * _element_size(tensor)
            raise ValueError(f"{label} = {count} is {size} bytes of {name}; tensor descriptors need a multiple of 16")


def _check_blocks(name: str, tensor: Tensor, blocks: Labelled, least: int) -> None:
    for label, block in blocks.items():
        if tensor is not None and block * _element_size(tensor) < least:
            raise _BlockTooSmall(f"{label} = {block} must cover at least {least} bytes of {name}")


def _check_span(name: str, tensor: Tensor, strides: Labelled) -> None:
    """Descriptor coordinates are int32."""
    if tensor is not None:
        span = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
        for label, stride in strides.items():
            if stride and span // stride >= 2**31 - 1:
                raise ValueError(f"{name} is too large for tensor descriptors: over 2**31 steps of {label} elements")


def _check_size(name: str, tensor: Tensor) -> None:
    if tensor is not None:
        lanes = 16 // tensor.dtype.itemsize
        _check_span(name, tensor, {lanes: lanes})


def _check_dtype(name: str, tensor: Tensor, allowed: str) -> None:
    if tensor is not None and str(tensor.dtype).removeprefix("torch.") not in allowed.split():
        raise ValueError(f"{name} must be one of {allowed} for tensor descriptors, not {tensor.dtype}")
