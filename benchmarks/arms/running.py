"""Runs one case in each copy of its library, and compares or times what it launches."""

import contextlib
import importlib
import io
import os
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from triton import JITFunction

from benchmarks.arms.cases import KeptInputs
from benchmarks.clocks import milliseconds
from benchmarks.ports.cases import Case, Mode
from benchmarks.trees import importing_from
from tileport.runtime.patching import wrap

REFERENCE = "reference"
# The odd shapes take the pointers of `host`.
_RUNS = (("device", "0"), ("device", "1,log"), ("host", "1,log"))
_ROUNDS, _REPEATS = 9, 20


@dataclass
class Compared:
    verdicts: list[str] = field(default_factory=list)  # one for each run
    failures: list[str] = field(default_factory=list)
    log: set[str] = field(default_factory=set)  # what the switches printed


def run(case: Case, folder: Path, tree: str, mode: Mode, is_transposed: bool = False) -> list[torch.Tensor]:
    """The results, and the inputs as the op left them, with their gradients."""
    inputs = KeptInputs(mode, case.shape[0], is_transposed)
    with importing_from(folder / tree / case.package, case.module.partition(".")[0]):
        importlib.import_module(case.module)  # before the seed is set, so that each run draws the same
        results = case.run(inputs)
    gradients = [x.grad for x in inputs.made if x.is_leaf and x.grad is not None]
    return [x.detach() for x in (*results, *inputs.made, *gradients)]


def _errors(results: list[torch.Tensor], expected: list[torch.Tensor]) -> list[float]:
    """Of each tensor, relative to its norm."""
    pairs = [(a.double().nan_to_num(), b.double().nan_to_num()) for a, b in zip(results, expected, strict=True)]
    return [0.0 if torch.equal(a, b) else float((a - b).norm() / b.norm()) for a, b in pairs]


def compare(case: Case, folder: Path, mode: Mode) -> Compared:
    """Descriptors may change the order of a sum, so they may be off by one rounding of the inputs' type."""
    found = Compared()
    for is_transposed in (False, True):
        label = f"{case.workload} {case.shape}{' transposed' * is_transposed}"
        try:
            expected, again = (run(case, folder, REFERENCE, mode, is_transposed) for _ in range(2))
        except Exception as error:
            found.verdicts.append("the original raises")
            found.failures += [] if is_transposed else [f"{label}: the original raises {error!r:.200}"]
            continue
        noises = _errors(again, expected)
        for form, setting in _RUNS:
            os.environ["TILEPORT_DESCRIPTORS"] = setting
            try:
                with contextlib.redirect_stderr(io.StringIO()) as log:
                    errors = _errors(run(case, folder, form, mode, is_transposed), expected)
            except Exception as raised:
                found.failures.append(f"{label}, {form}, switch {setting}: {raised!r:.200}")
                continue
            found.log |= {f"{form} {line}" for line in log.getvalue().splitlines()}
            error = max((one for one, noise in zip(errors, noises, strict=True) if not noise), default=0.0)
            if not error:
                varies = f"same bits, but for {max(errors):.0e} where the original varies by {max(noises):.0e}"
                found.verdicts.append(varies if any(errors) else "same bits")
            elif setting != "0" and error <= torch.finfo(case.shape[0]).eps:
                found.verdicts.append("within rounding")
            else:
                found.failures.append(f"{label}, {form}, switch {setting}: off by {error:.1e}")
    print(f"{case.workload} {case.shape}:", *found.verdicts, *found.failures, sep="; ", file=sys.stderr, flush=True)
    return found


@contextlib.contextmanager
def _launches() -> Iterator[list[tuple[Any, Callable[[], object]]]]:
    """Each kernel that runs meanwhile, with a function that launches it so again."""
    found = []

    def note(original: Callable[..., object], kernel: Any, *args: Any, **kwargs: Any) -> object:
        found.append((kernel, lambda: kernel.run(*args, **kwargs)))  # looked up once `note` is gone
        return original(kernel, *args, **kwargs)

    with contextlib.ExitStack() as undo:
        wrap(undo, JITFunction, "run", note)
        yield found


def time_default(case: Case, folder: Path) -> dict[str, tuple[float, float]]:
    """For each kernel with a switch at its default: its speed on the card and its CPU time, over the original's."""
    os.environ.pop("TILEPORT_DESCRIPTORS", None)
    launched = []
    for tree in (REFERENCE, "device"):
        with _launches() as found:
            run(case, folder, tree, "card")
        launched.append(found)
    ratios = {}
    for (_, old), (kernel, new) in zip(*launched, strict=True):
        if hasattr(kernel, "switch"):
            rounds = [(*milliseconds(old, _REPEATS), *milliseconds(new, _REPEATS)) for _ in range(_ROUNDS)]
            card, cpu, new_card, new_cpu = map(statistics.median, zip(*rounds, strict=True))
            ratios[f"{kernel.fn.__module__}.{kernel.fn.__name__}"] = card / new_card, new_cpu / cpu
    return ratios
