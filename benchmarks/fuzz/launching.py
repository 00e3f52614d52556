"""One launch of one module's kernel, and what it did. Runs in a worker."""

import functools
import importlib.util
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

from benchmarks.fuzz.inputs import INPUTS, KERNEL, Inputs
from benchmarks.fuzz.targets import saved


@dataclass
class Effect:
    tensors: dict[str, Any]  # the bytes of each, afterwards
    # Under the model: the first and last 16 bytes that were read of each input, and whether anything was written.
    read: dict[str, tuple[int, int]] = field(default_factory=dict)
    writes: bool = True


@functools.lru_cache(maxsize=4)
def kernel_of(text: str) -> Any:
    path = saved(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, f"_{KERNEL}_td", None) or getattr(module, KERNEL)


def jitted(kernel: Any) -> Any:
    """The function under a port's decorators."""
    import triton

    return jitted(kernel.fn) if isinstance(kernel, triton.runtime.Heuristics) else kernel


def passes_check(kernel: Any, arguments: dict[str, Any]) -> bool:
    from tileport.runtime.calls import launcher_of

    try:
        if launcher := launcher_of(jitted(kernel)):
            launcher.check(**arguments)
    except ValueError:
        return False
    return True


def launch(kernel: Any, grid: tuple[int, int], arguments: dict[str, Any]) -> Effect:
    import torch

    from tileport.runtime.model.launch import Launch

    runs, run = [], Launch.run
    with mock.patch.object(Launch, "run", lambda self: runs.append(run(self))):
        kernel[grid](**arguments)
    tensors = {name: value for name, value in arguments.items() if isinstance(value, torch.Tensor)}
    effect = Effect({name: tensor.cpu().view(torch.uint8) for name, tensor in tensors.items()})
    for storages in (run.memory.storages for run in runs):
        chunks = {storage.name: storage.reader.nonzero()[0] for storage in storages if storage.name in INPUTS}
        effect.read = {name: (read[0], read[-1]) for name, read in chunks.items() if len(read)}
        effect.writes = any(storage.is_written for storage in storages)
    return effect


@functools.lru_cache(maxsize=16)
def original_effect(text: str, inputs: Inputs, device: str) -> Effect | None:
    """None if the original is not sound with these inputs."""
    try:
        return launch(kernel_of(text), *inputs.make(text, device))
    except Exception:
        return None
