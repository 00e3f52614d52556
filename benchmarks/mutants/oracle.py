"""Whether a mutant changes a result: it and its original are called as a program would, and their tensors compared.

This uses the hardware model, and nothing else of `verify`: not its launches, its replay or its comparison.
"""

import contextvars
import functools
import importlib.util
from pathlib import Path
from typing import Any

import torch
import triton

from benchmarks.mutants import witnesses
from benchmarks.mutants.catalogue import Mutant
from tileport.harness.time_limit import TooSlow, time_limit
from tileport.runtime.allocator import supply_allocator
from tileport.runtime.model import HardwareFault
from tileport.runtime.tensors import storage_bytes

WITNESSES = 40
_CPU_SECONDS = 5


def effect_of(mutant: Mutant, folder: Path) -> tuple[str, int | None]:
    kernel, has_run = _load(folder / mutant.file), False
    for seed in range(WITNESSES):
        if (expected := _expected(folder / mutant.original, folder / mutant.port, mutant.kernel, seed)) is None:
            continue
        try:
            found = _results(kernel, mutant.kernel, seed)
        except (HardwareFault, TooSlow):
            return "changes", seed
        except Exception:
            if seed > 8 and not has_run:
                break
            continue
        has_run = True
        if not all(map(_is_same, found, expected)):
            return "changes", seed
    return "keeps" if has_run else "invalid", None


@functools.cache
def _expected(original: Path, port: Path, name: str, seed: int) -> list[torch.Tensor] | None:
    """None if the right port turns the launch down."""
    try:
        found = _results(_load(port), name, seed)
    except (ValueError, triton.CompilationError):
        return None
    expected = _results(_load(original), name, seed)
    if not all(map(_is_same, found, expected)):
        raise SystemExit(f"{port} is not a right port: witness {seed} tells it from its original")
    return expected


def _is_same(found: torch.Tensor, expected: torch.Tensor) -> bool:
    return bool(((found == expected) | (found.isnan() & expected.isnan())).all())


def _results(kernel: Any, name: str, seed: int) -> list[torch.Tensor]:
    """All of each tensor's storage. An autotuner makes a trial first, and takes its configs in turn."""
    call = getattr(witnesses, name.removesuffix("_kernel"))(witnesses.Inputs(seed))

    def launch() -> None:
        supply_allocator("cpu")
        if not isinstance(kernel, triton.runtime.Autotuner):
            kernel[call.grid](*call.args, **call.kwargs)
            return
        named = dict(zip(kernel.arg_names, call.args, strict=False))
        config = kernel.configs[seed % len(kernel.configs)].all_kwargs()
        kernel.fn[call.grid](*call.args, **call.kwargs, **config)
        kernel.pre_hook(named, reset_only=True)
        kernel.fn[call.grid](*call.args, **call.kwargs, **config)

    with time_limit(_CPU_SECONDS):
        contextvars.Context().run(launch)
    return [storage_bytes(value).view(value.dtype).double() for value in call.args if torch.is_tensor(value)]


@functools.cache
def _load(file: Path) -> Any:
    spec = importlib.util.spec_from_file_location(f"{file.parent.name}_{file.stem}", file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return next(value for name, value in vars(module).items() if name.endswith(("_kernel", "_kernel_td")))
