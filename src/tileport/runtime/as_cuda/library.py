"""Custom operators: what is registered for CUDA has to be found under the key of the CPU."""

import contextlib
import weakref
from collections.abc import Callable
from typing import Any

import torch

from tileport.runtime.as_cuda.tensors import ON_GPU, computing, in_mode
from tileport.runtime.patching import wrap

_BY_DEVICE: "weakref.WeakKeyDictionary[Any, dict[str, dict[str, Callable[..., Any]]]]" = weakref.WeakKeyDictionary()


def _register(
    impl: Callable[..., Any], library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **options: Any
) -> Any:
    key = dispatch_key or library.dispatch_key
    if library.ns == "aten" and key == "CUDA" and hasattr(torch.library, "get_kernel"):
        return impl(library, op_name, _beside_the_cpus(op_name, fn), "CPU", with_keyset=True)
    if library.ns in ("aten", "prims") or key == "Meta" or fn is torch.library.fallthrough_kernel:
        return impl(library, op_name, fn, dispatch_key, **options)
    if key not in ("CPU", "CUDA"):
        return impl(library, op_name, in_mode(fn), dispatch_key, **options)
    known = _BY_DEVICE.setdefault(library, {}).setdefault(str(op_name), {})
    is_first = not known
    known[key] = in_mode(fn)

    def dispatch(*args: Any, **kwargs: Any) -> Any:
        return known.get("CUDA" if ON_GPU.get() else "CPU", known[key])(*args, **kwargs)

    return impl(library, op_name, dispatch, "CPU", **options) if is_first else None


def _beside_the_cpus(op_name: Any, fn: Callable[..., Any]) -> Callable[..., Any]:
    """For one of torch's own operators, which references and the interpreter itself must still have."""
    name = f"aten::{op_name.removeprefix('aten::')}" if isinstance(op_name, str) else op_name
    native: Any = None
    with contextlib.suppress(RuntimeError):  # torch has it only for CUDA
        native = torch.library.get_kernel(name, "CPU")

    def dispatch(keyset: Any, *args: Any, **kwargs: Any) -> Any:
        if native and not ON_GPU.get():
            return native.call_boxed(keyset, *args, **kwargs)
        with computing(on_gpu=False):
            return in_mode(fn)(*args, **kwargs)

    return dispatch


def install() -> None:
    wrap(contextlib.ExitStack(), torch.library.Library, "impl", _register)
