"""Runs one case in each copy of its library, and compares the results."""

import contextlib
import importlib
import io
import math
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from triton import CompilationError
from triton.runtime import Autotuner

from benchmarks.arms.cases import KeptInputs
from benchmarks.corpus import fetch
from benchmarks.ports.cases import Case, Mode
from benchmarks.trees import importing_from
from tileport.runtime.patching import wrap

REFERENCE = "reference"
# The odd shapes take the pointers of `host`.
_RUNS = (("device", "0"), ("device", "1,log"), ("host", "1,log"))


@dataclass
class Compared:
    verdicts: list[str] = field(default_factory=list)  # one for each run
    failures: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # where the original is no sound reference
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
    """Of each tensor, relative to its norm. What is not finite must be the same in both."""
    errors = []
    for a, b in ((a.double(), b.double()) for a, b in zip(results, expected, strict=True)):
        differences = torch.where((a == b) | (a.isnan() & b.isnan()), 0, a - b).nan_to_num(math.inf)
        errors.append(float(differences.norm() / b.nan_to_num(0, 0, 0).norm()) if differences.any() else 0.0)
    return errors


@contextlib.contextmanager
def _last_configs() -> Iterator[None]:
    def reversed_run(original: Callable[..., object], tuner: Any, *args: Any, **kwargs: Any) -> object:
        with mock.patch.object(tuner, "configs", tuner.configs[::-1]):
            return original(tuner, *args, **kwargs)

    with contextlib.ExitStack() as undo:
        wrap(undo, Autotuner, "run", reversed_run)
        yield


def _cause(error: Exception) -> str:
    """Triton's message starts with the kernel's text."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[-200:]}"


def _is_the_librarys(error: Exception, package: str) -> bool:
    """The reference may be a migration. A kernel that it left unchanged down to the failing line never compiled."""
    if not isinstance(error, CompilationError) or not error.src:
        return False
    head = "\n".join(error.src.split("\n")[: error.node.end_lineno])
    return any(head.encode() in path.read_bytes() for path in fetch(package).rglob("*.py"))


def _compare_runs(case: Case, found: Compared, label: str, run_in: Callable[[str], list[torch.Tensor]]) -> None:
    """Descriptors may change the order of a sum, so they may be off by one rounding of the inputs' type."""
    expected, step = run_in(REFERENCE), torch.finfo(case.shape[0]).eps
    noises, spreads = _errors(run_in(REFERENCE), expected), None
    if unset := [f"{x.isnan().double().mean():.0%} of tensor {at}" for at, x in enumerate(expected) if x.isnan().any()]:
        found.remarks.append(f"{label}: the original leaves NaN or unset memory in {', '.join(unset)}")
    for form, setting in _RUNS:
        os.environ["TILEPORT_DESCRIPTORS"], which = setting, f"{label}, {form}, switch {setting}"
        try:
            with contextlib.redirect_stderr(io.StringIO()) as log:
                errors = _errors(run_in(form), expected)
        except Exception as raised:
            found.failures.append(f"{which}: {_cause(raised)}")
            continue
        found.log |= {f"{form} {line}" for line in log.getvalue().splitlines()}
        beyond = [at for at, error in enumerate(errors) if error > (step if setting != "0" or noises[at] else 0)]
        if not beyond:
            found.verdicts.append("within rounding" if any(errors) else "same bits")
            continue
        if spreads is None:
            with _last_configs():
                spreads = _errors(run_in(REFERENCE), expected)
        own = {at: max(2 * noises[at], spreads[at] if setting != "0" else 0) for at in beyond}
        unexplained = [at for at in beyond if errors[at] > own[at]]
        worst = max(unexplained or beyond, key=errors.__getitem__)
        found.verdicts += [] if unexplained else ["no verdict"]
        (found.failures if unexplained else found.remarks).append(
            f"{which}: off by {errors[worst]:.1e}; the original differs from itself "
            f"by {noises[worst]:.1e} between runs and {spreads[worst]:.1e} between configs"
        )


def compare(case: Case, folder: Path, mode: Mode) -> Compared:
    torch.use_deterministic_algorithms(True, warn_only=True)  # so `torch.empty` gives NaN, not an earlier result
    found = Compared()
    for is_transposed in (False, True):
        label = f"{case.workload} {case.shape}{' transposed' * is_transposed}"
        try:
            _compare_runs(case, found, label, partial(run, case, folder, mode=mode, is_transposed=is_transposed))
        except Exception as error:
            found.verdicts.append("the original raises")
            is_expected = is_transposed or _is_the_librarys(error, case.package)
            (found.remarks if is_expected else found.failures).append(f"{label}: the original raises {_cause(error)}")
    print(f"{case.workload} {case.shape}:", *found.verdicts, *found.failures, sep="; ", file=sys.stderr, flush=True)
    return found
