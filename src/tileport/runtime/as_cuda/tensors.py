"""Tensors that say they are on the GPU. Each storage is labelled with its device, so a move copies as it would."""

import contextlib
import contextvars
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._device import DeviceContext, _device_constructors

from tileport.runtime.patching import wrap

CUDA = torch.device("cuda", 0)
_LABEL = "_tileport_on_gpu"
# A checkpoint compares the devices that it sees inside a call, where the mode is off, with those outside.
_SEES_THE_TRUTH = ("tileport.", "torch.utils.checkpoint")
_TENSOR: Any = torch.Tensor
_ANSWERS = {  # of a tensor on the GPU
    _TENSOR.device.__get__: CUDA,
    _TENSOR.is_cuda.__get__: True,
    _TENSOR.is_cpu.__get__: False,
    _TENSOR.get_device: 0,
}


ON_GPU = contextvars.ContextVar("on_gpu", default=False)  # whether the call that torch is working on is for the GPU


@contextlib.contextmanager
def computing(*, on_gpu: bool) -> Iterator[None]:
    token = ON_GPU.set(on_gpu)
    try:
        yield
    finally:
        ON_GPU.reset(token)


class _AsCuda(TorchFunctionMode):
    """torch switches a mode off while it handles a call, so in here tensors are what they really are."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if sys._getframe(1).f_globals.get("__name__", "").startswith(_SEES_THE_TRUTH):
            return func(*args, **kwargs)
        if func in _ANSWERS and is_on_gpu(args[0]):
            return _ANSWERS[func]
        if func is torch.device and len(args) == 1 and isinstance(args[0], int):
            return torch.device("cuda", args[0])
        func, args, kwargs, to_gpu = _on_cpu(func, args, dict(kwargs))
        on_gpu = any(map(is_on_gpu, _tensors_in([*args, *kwargs.values()]))) if to_gpu is None else to_gpu
        with computing(on_gpu=on_gpu):
            result = func(*args, **kwargs)
        if isinstance(result, torch.Tensor) and to_gpu is not None and _label(result, to_gpu) != to_gpu:
            result = result.clone()  # it is its source, which stays on the other device
            _label(result, to_gpu)
        elif to_gpu is None:
            for tensor in _tensors_in([result]):
                _label(tensor, on_gpu)
        return result


def names_gpu(device: object) -> bool:
    if isinstance(device, str):
        device = torch.device(device)
    index = device.index if isinstance(device, torch.device) and device.type == "cuda" else device
    if type(index) is int and index > 0:
        raise RuntimeError("CUDA error: invalid device ordinal (--as-cuda stands in for one GPU)")
    return type(device) is int or getattr(device, "type", None) == "cuda"


def _on_cpu(func: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, Any, dict[str, Any], bool | None]:
    """The call to make instead, and whether its result belongs on the GPU. None: where its inputs are."""
    kwargs.pop("pin_memory", None)
    if func is _TENSOR.cuda:
        names_gpu(args[1] if len(args) > 1 else kwargs.get("device"))
        layout = kwargs.get("memory_format", torch.preserve_format)
        return _TENSOR.cpu, args[:1], {"memory_format": layout}, True
    if func is _TENSOR.cpu:
        return func, args, kwargs, False
    if func is _TENSOR.pin_memory:
        return _TENSOR.clone, args[:1], {}, False
    if func is torch.nn.functional.scaled_dot_product_attention and not torch._C._get_math_sdp_enabled():
        return sdpa_kernel(SDPBackend.MATH)(func), args, kwargs, None
    if func in (_TENSOR.to, _TENSOR.type_as) and len(args) > 1 and not isinstance(args[1], torch.dtype | None):
        if isinstance(args[1], torch.Tensor):
            return func, args, kwargs, is_on_gpu(args[1])
        to_gpu = names_gpu(args[1])
        return func, (args[0], "cpu", *args[2:]) if to_gpu else args, kwargs, to_gpu
    if kwargs.get("device") is None or func is torch._C._nn._parse_to:
        return func, args, kwargs, None
    to_gpu = names_gpu(kwargs["device"])
    return func, args, kwargs | {"device": "cpu"} if to_gpu else kwargs, to_gpu


def _tensors_in(values: Any) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple) and value and isinstance(value[0], torch.Tensor | None):
            yield from _tensors_in(value)


def _labels(tensor: torch.Tensor) -> dict[str, bool]:
    try:
        return vars(tensor.untyped_storage())
    except RuntimeError:  # a sparse or a batched tensor has no storage
        return vars(tensor)


def _label(tensor: torch.Tensor, on_gpu: bool) -> bool:
    """The first label stays. Returns it."""
    return _labels(tensor).setdefault(_LABEL, on_gpu)


def is_on_gpu(tensor: torch.Tensor) -> bool:
    """One without a label was made out of sight, as a gradient is."""
    return tensor.is_cpu and _labels(tensor).get(_LABEL, True)


def in_mode(function: Callable[..., Any]) -> Callable[..., Any]:
    """For code that torch calls while it handles another call, or that runs in a new thread."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with _AsCuda():
            return function(*args, **kwargs)

    return call


def _with_default_device(
    handle: Callable[..., Any], context: Any, func: Any, types: Any, args: Any = (), kwargs: Any = None
) -> Any:
    """A default device is applied beneath all other modes, so a call that gets one must come through ours again."""
    gets_one = func in _device_constructors() and (kwargs or {}).get("device") is None
    return (in_mode(handle) if gets_one else handle)(context, func, types, args, kwargs)


def install() -> None:
    start, from_numpy = threading.Thread.start, torch.from_numpy

    def start_in_mode(thread: Any) -> None:
        thread.run = in_mode(thread.run)
        start(thread)

    def from_numpy_on_host(ndarray: Any) -> torch.Tensor:
        _label(tensor := from_numpy(ndarray), False)
        return tensor

    def restore_to_gpu(storage: Any, location: str) -> Any:
        if not location.startswith("cuda"):
            return None
        vars(storage)[_LABEL] = True
        return storage

    setattr(threading.Thread, "start", start_in_mode)  # noqa: B010
    torch.from_numpy = from_numpy_on_host
    torch.serialization.register_package(0, lambda storage: None, restore_to_gpu)
    autograd: Any = torch.autograd
    autograd._engine_run_backward = in_mode(autograd._engine_run_backward)
    wrap(contextlib.ExitStack(), DeviceContext, "__torch_function__", _with_default_device)
    _AsCuda().__enter__()  # type: ignore[no-untyped-call]
