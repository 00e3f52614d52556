"""What a switch costs at its default: each kernel's speed on the card, and the CPU time of its launch."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from triton import Config, JITFunction
from triton.runtime import Autotuner

from benchmarks.arms.running import REFERENCE, run
from benchmarks.clocks import milliseconds
from benchmarks.ports.cases import Case
from tileport.runtime.autotuning import SKIPS_A_CONFIG
from tileport.runtime.patching import wrap

LEAST_SPEED, MOST_CPU = 0.98, 1.2
_ROUNDS, _REPEATS = 15, 20


@dataclass(frozen=True)
class Launch:
    kernel: Any
    grid: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    configs: list[Config]  # those that its autotuner chooses from

    def start(self) -> None:
        self.kernel[self.grid](*self.args, **self.kwargs)

    def compile(self) -> None:
        with contextlib.suppress(*SKIPS_A_CONFIG):
            self.kernel.run(*self.args, grid=self.grid, warmup=True, **self.kwargs)

    def milliseconds(self) -> float:
        """As an autotuner has it, a config that does not fit the chip takes for ever."""
        with contextlib.suppress(*SKIPS_A_CONFIG):
            self.start()
            return median(milliseconds(self.start, 5)[0] for _ in range(3))
        return float("inf")


@dataclass(frozen=True)
class Cost:
    """Over the original's."""

    first_speed: float  # with the autotuner's first config
    cpu: float
    best_speed: float | None = None  # each with its best config

    @property
    def speed(self) -> float:
        return self.best_speed or self.first_speed


class Crash(Exception):
    """Of an original, at the config that the argument names. It leaves the card useless to its process."""


@contextlib.contextmanager
def _launches() -> Iterator[list[Launch]]:
    found: list[Launch] = []

    def note(original: Callable[..., object], kernel: Any, /, *args: Any, **kwargs: Any) -> object:
        result = original(kernel, *args, **kwargs)
        given = {name: value for name, value in kwargs.items() if name not in ("grid", "warmup")}
        found.append(Launch(kernel, kwargs["grid"], args, given, []))
        return result

    def note_configs(original: Callable[..., object], tuner: Any, /, *args: Any, **kwargs: Any) -> object:
        result = original(tuner, *args, **kwargs)
        found[-1].configs.extend(tuner.prune_configs(kwargs))
        return result

    with contextlib.ExitStack() as undo:
        wrap(undo, JITFunction, "run", note)
        wrap(undo, Autotuner, "run", note_configs)
        yield found


def _ratios(old: Launch, new: Launch) -> tuple[float, float]:
    """In turns, so that a drift of the machine falls on both."""
    rounds = [(*milliseconds(old.start, _REPEATS), *milliseconds(new.start, _REPEATS)) for _ in range(_ROUNDS)]
    return median(a / b for a, _, b, _ in rounds), median(b / a for _, a, _, b in rounds)


def _best_speed(old: Launch, new: Launch, jobs: int, crashes: list[str]) -> float:
    named = {f"{old.kernel.fn.__name__} with {config}": config.all_kwargs() for config in old.configs}
    olds, news = (
        {name: replace(one, kwargs=one.kwargs | named[name]) for name in named if name not in crashes}
        for one in (old, new)
    )
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(Launch.compile, [*olds.values(), *news.values()]))

    def milliseconds_of_original(name: str) -> float:
        try:
            return olds[name].milliseconds()
        except RuntimeError as error:
            raise Crash(name) from error

    return _ratios(olds[min(olds, key=milliseconds_of_original)], min(news.values(), key=Launch.milliseconds))[0]


def time_default(case: Case, folder: Path, jobs: int, crashes: list[str]) -> dict[str, Cost]:
    """Compiling every config of every kernel takes too long, so only those that lose at their first are autotuned."""
    os.environ.pop("TILEPORT_DESCRIPTORS", None)
    launched = []
    for tree in (REFERENCE, "device"):
        with _launches() as found:
            run(case, folder, tree, "card")
        launched.append(found)
    switched = {new.kernel: old for old, new in zip(*launched, strict=True) if hasattr(new.kernel, "switch")}
    costs = {}
    for kernel, old in switched.items():
        new, name = replace(old, kernel=kernel), f"{kernel.fn.__module__}.{kernel.fn.__name__}"  # the same memory
        costs[name] = cost = Cost(*_ratios(old, new))
        if cost.speed < LEAST_SPEED and len(old.configs) > 1:
            costs[name] = replace(cost, best_speed=_best_speed(old, new, jobs, crashes))
        print(name, costs[name], file=sys.stderr, flush=True)
    return costs


def show_costs(costs: dict[str, Cost]) -> bool:
    """Returns whether the targets are met."""
    speeds, cpus = [cost.speed for cost in costs.values()], [cost.cpu for cost in costs.values()]
    print(f"{len(costs)} kernels at the default: speed {median(speeds):.3f}, at worst {min(speeds):.3f}")
    print(f"CPU time of a launch: {median(cpus):.2f} times the original's, at worst {max(cpus):.2f}")
    for kernel, cost in costs.items():
        if cost.first_speed < LEAST_SPEED or cost.cpu > MOST_CPU:
            best = f", {cost.best_speed:.3f} autotuned" if cost.best_speed else ""
            print(f"  {kernel}: speed {cost.first_speed:.3f}{best}; CPU {cost.cpu:.2f}")
    return min(speeds) >= LEAST_SPEED and max(cpus) <= MOST_CPU
