"""Runs in a worker: a recorded launch with other blocks, on a kernel that `tune --in-place` may write."""

import os
from collections.abc import Sequence
from typing import Any

from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.jit import KernelInterface

from tileport.backends.chips import ARCHITECTURES
from tileport.harness.calling import Call
from tileport.harness.loading import LoadedKernel
from tileport.harness.offline import check_shared_memory
from tileport.harness.outcomes import Outcome, Stop
from tileport.harness.staging import Stage
from tileport.harness.timing.runs import Change, Run


def use_switches(runs: Sequence[Run]) -> None:
    """An original's own switch is never on for this chip, or it would not be tuned."""
    os.environ["TILEPORT_DESCRIPTORS"] = "" if any(run.change for run in runs) else "0"


def changed(stage: Stage, change: Change) -> Stage:
    new, names = dict(change.arguments), stage.kernel.arg_names
    stage.args = tuple(new.pop(name, value) for name, value in zip(names, stage.args, strict=False))
    stage.kwargs, stage.grid = stage.kwargs | new, change.grid
    return stage


def check_fits(stage: Stage, compiled: Any, arch: str) -> None:
    """A switch takes pointers where its descriptors fail, and the search would put their time down to descriptors."""
    if arch in ARCHITECTURES:
        check_shared_memory(compiled, arch)
    if (switch := getattr(stage.kernel, "switch", None)) and "tensordesc" not in compiled.asm["ttir"]:
        named = {**switch.defaults, **Call(stage.kernel.arg_names, [*stage.args], stage.kwargs).named}
        why = switch.unmet(named)
        if switch.is_on and not why.startswith("it needs"):
            raise Stop(Outcome("inconclusive", why or "its descriptor arm does not compile", "compile-error"))


def by_decorator(stage: Stage, kernel: LoadedKernel, change: Change) -> Stage:
    stage.kernel = _AsItsCallerLaunches(kernel, change)
    return stage


class _AsItsCallerLaunches(KernelInterface):  # type: ignore[misc]
    """Takes a launch as it was recorded, below all decorators, and makes it again from above the kernel's `tuned`."""

    def __init__(self, kernel: LoadedKernel, change: Change) -> None:
        self.fn, self.arg_names, self._change = kernel.function.fn, kernel.function.arg_names, change
        layers = [*kernel.decorators, kernel.function]
        self._layers = layers[next((at for at, layer in enumerate(layers) if "tuned" in vars(layer)), -1) :]
        self._added = {name for one in self._layers if isinstance(one, Heuristics) for name in one.values}
        configs = (config for one in self._layers if isinstance(one, Autotuner) for config in one.configs)
        self._added |= {name for config in configs for name in config.all_kwargs()}

    def run(self, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        given = {name: value for name, value in kwargs.items() if name not in self._added}
        return self._layers[0].run(*args, grid=self._grid, warmup=warmup, **given)

    def _grid(self, arguments: dict[str, Any]) -> tuple[int, ...]:
        for name, value in self._change.arguments:
            if name in self.arg_names and arguments.get(name, value) != value:
                reason = f"its decorators give it {name}={arguments[name]}, and not {value}"
                raise Stop(Outcome("inconclusive", reason, "rejected"))
        return self._change.grid
