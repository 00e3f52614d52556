"""The steps of `kernel[grid](...)` that come before any program runs, for compiled and interpreted kernels alike."""

import inspect
from collections.abc import Mapping
from typing import Any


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
    for hook in kernel.pre_run_hooks:
        hook(*args, **{"debug": False, "instrumentation_mode": "", **kwargs})


def launcher_of(kernel: Any) -> Any:
    """What tileport's own ports run in place of `run`. None for any other kernel."""
    return vars(kernel).get("port_launcher")


def host_arguments(kernel: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The descriptors and flags that a port adds to the arguments of a launch."""
    launcher = launcher_of(kernel)
    return dict(launcher.bind(launcher.describe(**arguments), arguments)) if launcher else {}
