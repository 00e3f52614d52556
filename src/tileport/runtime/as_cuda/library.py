"""Custom operators: what is registered for CUDA has to be found under the key of the CPU."""

import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch

from tileport.runtime.as_cuda.tensors import in_mode, is_on_gpu
from tileport.runtime.patching import wrap

_BY_DEVICE: "weakref.WeakKeyDictionary[Any, dict[str, dict[str, Callable[..., Any]]]]" = weakref.WeakKeyDictionary()


def _register(
    impl: Callable[..., Any], library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **options: Any
) -> Any:
    key = dispatch_key or library.dispatch_key
    # torch's own operators are left alone, since the interpreter itself computes with them.
    if library.ns in ("aten", "prims") or key == "Meta" or fn is torch.library.fallthrough_kernel:
        return impl(library, op_name, fn, dispatch_key, **options)
    if key not in ("CPU", "CUDA"):
        return impl(library, op_name, in_mode(fn), dispatch_key, **options)
    known = _BY_DEVICE.setdefault(library, {}).setdefault(str(op_name), {})
    is_first = not known
    known[key] = in_mode(fn)

    def dispatch(*args: Any, **kwargs: Any) -> Any:
        on_gpu = any(is_on_gpu(value) for value in args if isinstance(value, torch.Tensor))
        return known.get("CUDA" if on_gpu else "CPU", known[key])(*args, **kwargs)

    return impl(library, op_name, dispatch, "CPU", **options) if is_first else None


def install() -> None:
    wrap(ExitStack(), torch.library.Library, "impl", _register)
