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
    for hook in kernel.pre_run_hooks:
        hook(*args, **{"debug": False, "instrumentation_mode": "", **kwargs})
