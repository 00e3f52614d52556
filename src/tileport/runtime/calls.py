"""The steps of `kernel[grid](...)` that come before any program runs, for compiled and interpreted kernels alike."""

import inspect
from collections.abc import Mapping
from typing import Any

import triton

from tileport.runtime.allocator import has_allocator

_WRAPPERS_KEY = "launch this port in a custom_op"  # see `support.launch`


def bind(kernel: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    signature = inspect.signature(kernel.fn)
    bound = signature.bind(*args, **{name: value for name, value in kwargs.items() if name in signature.parameters})
    bound.apply_defaults()
    return bound.arguments


def resolve_grid(grid: Any, arguments: dict[str, Any]) -> tuple[int, ...]:
    sizes = grid(arguments) if callable(grid) else grid
    return tuple(int(size) for size in (*sizes, 1, 1)[:3])


def run_hooks(kernel: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
    """As for a compiled kernel, hooks get the launch options but no default argument. The interpreter drops options."""
    if launcher := launcher_of(kernel):
        launcher.prepare(args, kwargs)
    elif wrapper := _wrapper_of(kernel):
        check, _, allocate, _ = wrapper.values[_WRAPPERS_KEY](None)
        check(**dict(zip(kernel.arg_names, args, strict=False), **kwargs))
        if allocate is not None and not has_allocator():
            triton.set_allocator(allocate)
    for hook in kernel.pre_run_hooks:
        hook(*args, **{"debug": False, "instrumentation_mode": "", **kwargs})


def host_arguments(kernel: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The descriptors and flags that a port adds to the arguments of a launch."""
    if launcher := launcher_of(kernel):
        return dict(launcher.bind(launcher.describe(**arguments), arguments))
    wrapper = _wrapper_of(kernel)
    return dict(wrapper.values[_WRAPPERS_KEY](None)[1](**arguments)) if wrapper else {}


def launch_functions(kernel: Any) -> tuple[Any, Any]:
    """A port's launch check, and the function that gives the arguments which it adds. None for any other kernel."""
    if launcher := launcher_of(kernel):
        return launcher.check, launcher.describe
    wrapper = _wrapper_of(kernel)
    return wrapper.values[_WRAPPERS_KEY](None)[:2] if wrapper else (None, None)


def entry_of(kernel: Any) -> Any:
    """What the user's autotuner or heuristics would call: the kernel, or the wrapper that its port puts around it."""
    return _wrapper_of(kernel) or (launcher_of(kernel) and _layer_above(kernel)) or kernel


def launcher_of(kernel: Any) -> Any:
    """What the ports of the first release run in place of `run`. None for any other kernel."""
    return vars(kernel).get("port_launcher")


def _wrapper_of(kernel: Any) -> Any:
    layer = _layer_above(kernel)
    return layer if _WRAPPERS_KEY in getattr(layer, "values", ()) else None


def _layer_above(kernel: Any) -> Any:
    layer = kernel.fn.__globals__.get(kernel.fn.__name__)
    while layer is not None and getattr(layer, "fn", None) is not kernel:
        layer = getattr(layer, "fn", None)
    return layer
