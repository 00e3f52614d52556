"""Host code that wraps a port's kernel: it runs the check, and supplies descriptors and scratch memory."""

from collections.abc import Callable
from typing import Any

import triton

from tileport.support.checks import _require

Check = Callable[..., None]
Describer = Callable[..., dict[str, Any]]

# torch.compile runs the heuristics under an autotuner by itself, and gives up on one that returns the arguments.
# Its name shows in the error that `wrap_triton` ends in, and tileport's commands find the two functions through it.


def _checked(kernel: Any, check: Check, describe: Describer = lambda **_: {}) -> Any:
    """Check each launch, and give it scratch memory. torch.compile would skip both, so its graph breaks."""
    import torch

    def allocate(size: int, alignment: int, stream: int | None) -> Any:
        _require(size <= 2**32, "the grid must take at most 4 GiB of scratch memory")
        start = 2**31 * (size > 2**31)  # Triton 3.6 and 3.7 index it by an int32, which wraps
        return torch.empty(start + size, dtype=torch.int8, device=torch.accelerator.current_accelerator())[start:]

    def run(*args: Any, **kwargs: Any) -> Any:
        _require(version >= [3, 6], "Triton must be 3.6 or later")
        check(**(named := dict(zip(kernel.arg_names, args, strict=False), **kwargs)))
        own = triton.runtime._allocation._allocator.get()
        own = allocate if type(own).__name__ == "NullAllocator" else own  # as in each new thread
        triton.set_allocator(lambda size, *rest: (allocate if size > 2**31 else own)(size, *rest))
        try:
            return kernel.run(*args, **kwargs, **describe(**named))
        except triton.OutOfResources as error:
            raise type(error)(error.required, error.limit, f"{error.name} for descriptors' blocks") from None
        finally:
            triton.set_allocator(own)

    version = [int(part) for part in triton.__version__.split(".")[:2]]
    port = triton.heuristics({"launch this port in a custom_op": lambda a: (check, describe, allocate, a)})(kernel)
    port.run = lambda *a, **k: (torch.compiler.disable(run) if torch.compiler.is_compiling() else run)(*a, **k)  # type: ignore[no-untyped-call]
    return port


def _hosted(kernel: Any, check: Check, describe: Describer) -> Any:
    """Check each launch, and give it its descriptors. torch.compile would skip both, so its graph breaks."""
    import torch

    def run(*args: Any, **kwargs: Any) -> Any:
        _require(version >= [3, 6], "Triton must be 3.6 or later")
        check(**(named := dict(zip(kernel.arg_names, args, strict=False), **kwargs)))
        try:
            return kernel.run(*args, **kwargs, **describe(**named))
        except triton.OutOfResources as error:
            raise type(error)(error.required, error.limit, f"{error.name} for descriptors' blocks") from None

    version = [int(part) for part in triton.__version__.split(".")[:2]]
    port = triton.heuristics({"launch this port in a custom_op": lambda a: (check, describe, None, a)})(kernel)
    port.run = lambda *a, **k: (torch.compiler.disable(run) if torch.compiler.is_compiling() else run)(*a, **k)  # type: ignore[no-untyped-call]
    return port


def _set_launch_options(kernel: Any, *cases: tuple[dict[str, Any], dict[str, int]]) -> Any:
    """A launch that has the constants and dtypes of a case gets that case's options. Any other keeps its own."""
    places = [(name, kernel.arg_names.index(name)) for name in cases[0][0]]
    table = {tuple(when.values()): options for when, options in cases}

    def run(*args: Any, **kwargs: Any) -> Any:
        values = [args[place] if place < len(args) else kwargs.get(name) for name, place in places]
        options = table.get(tuple([getattr(value, "dtype", value) for value in values]), {})
        return type(kernel).run(kernel, *args, **kwargs | options)

    kernel.run = run
    return kernel
