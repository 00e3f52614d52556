"""One launch of one program's kernel, and what an error in it means. Runs in a worker."""

import os
import traceback
from collections.abc import Sequence
from typing import Any

from benchmarks.fuzz.programs import Program, kernel_of
from benchmarks.fuzz.tensors import Tensors
from tileport.runtime.model import HardwareFault


def launch(program: Program, parameters: Sequence[str], tensors: Tensors, is_on: bool = True) -> str:
    """Returns why a kernel with a switch took its pointers, if it did."""
    kernel, os.environ["TILEPORT_DESCRIPTORS"] = kernel_of(program), f"{int(is_on)},log"
    if switch := _switch_of(kernel):
        switch.told.clear()
        assert switch.copy
        switch.is_compiled = False  # so that it raises what its descriptor arm does
    kernel[tensors.inputs.grid](**{name: tensors.argument(name) for name in parameters})
    return max(switch.told) if switch else ""


def has_switch(program: Program) -> bool:
    return "with_descriptors(" in program.text


def _switch_of(kernel: Any) -> Any:
    return getattr(kernel, "switch", None) or (_switch_of(kernel.fn) if hasattr(kernel, "fn") else None)


def is_rejection(error: BaseException) -> bool:
    """A launch check raises its ValueError on purpose, and Triton is not the one who does."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    return isinstance(error, ValueError) and "raise " in (last.line or "") and "/triton/" not in last.filename


def failure_of(error: BaseException) -> tuple[str, str]:
    if isinstance(error, HardwareFault):
        return "fault", f"{error.kind}: {error.reason} (line {error.line})"
    while error.__cause__ is not None:
        error = error.__cause__
    lines = str(error).strip().splitlines() or [""]
    return "error", f"{type(error).__name__}: {lines[0] if 'CUDA' in lines[0] else lines[-1]}"
