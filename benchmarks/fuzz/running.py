"""One kernel against its port: under the hardware model, through the compiler, or on a card. Runs in a worker."""

import functools
import importlib.util
import itertools
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.fuzz.inputs import TENSORS, Inputs
from tileport.legality.architectures import ANY_ARCHITECTURE, ARCHITECTURES
from tileport.legality.plan import Options
from tileport.porting.attempt import attempt_port
from tileport.report.rules import unsupported
from tileport.source.files import SourceFile
from tileport.source.kernels import find_kernels
from tileport.source.modules import Module

FAILURES = ("different", "fault", "error", "internal", "no-compile", "crash")
_NUMBERS = itertools.count()


@dataclass
class Result:
    """`verdict` is equal, refused, rejected (by the launch check), unsound (the original is), or one of FAILURES."""

    verdict: str
    detail: str = ""
    launches: list[Inputs] = field(default_factory=list)  # those that were equal, or the one that failed
    port: str = ""

    @property
    def signature(self) -> tuple[str, str]:
        """What must stay the same while a failure shrinks."""
        return self.verdict, re.sub(r"\d+", "", self.detail)[:48]


def under_model(text: str, arch: str | None, launches: Sequence[Inputs], enough: int) -> Result:
    from tileport.runtime.model import hardware_model

    kernel = find_kernels(Module(SourceFile("fuzz.py", text)))
    if not kernel or kernel[-1].name != "fuzz_kernel":
        return Result("unsound")
    attempt = attempt_port(kernel[-1], Options(ARCHITECTURES[arch] if arch else ANY_ARCHITECTURE))
    refusal = attempt.refusals[0] if attempt.refusals else None
    if refusal and refusal.rule is not unsupported.INTERNAL:
        return Result("refused", refusal.message)
    with hardware_model():
        if refusal:
            original = _define(text).fuzz_kernel
            sound = [inputs for inputs in launches if _expected(original, inputs, "cpu") is not None]
            return Result("internal" if sound else "unsound", refusal.message, sound[:1])
        return compare(text, attempt.text, launches, enough, "cpu")


def compare(text: str, port: str, launches: Sequence[Inputs], enough: int, device: str) -> Result:
    from tileport.runtime.model import HardwareFault

    original, ported = _define(text).fuzz_kernel, _define(port)._fuzz_kernel_td
    result, rejected = Result("unsound", port=port), 0
    for inputs in launches:
        grid, arguments = inputs.make(device)
        try:
            if not _passes_check(ported, arguments):
                rejected += 1
                continue
            if (expected := _expected(original, inputs, device)) is None:
                continue
            ported[grid](**arguments)
            changed = [name for name in TENSORS if not arguments[name].equal(expected[name])]
        except HardwareFault as fault:
            return Result("fault", f"{fault.kind}: {fault.reason} (line {fault.line})", [inputs], port)
        except Exception as error:
            return Result("error", _cause(error), [inputs], port)
        if changed:
            return Result("different", ", ".join(changed), [inputs], port)
        result.verdict, result.launches = "equal", [*result.launches, inputs]
        if len(result.launches) == enough:
            break
    return Result("rejected") if rejected == len(launches) else result


def compile_offline(text: str, port: str, inputs: Inputs) -> Result:
    from tileport.runtime.verify.offline import compile_launch

    arguments = inputs.make("cpu")[1]
    try:
        compile_launch(_define(port)._fuzz_kernel_td, (), arguments, "sm_90")
    except Exception as error:
        try:
            compile_launch(_define(text).fuzz_kernel, (), arguments, "sm_90")
        except Exception:
            return Result("unsound")
        return Result("no-compile", _cause(error), [inputs], port)
    return Result("equal", launches=[inputs], port=port)


def _expected(original: Any, inputs: Inputs, device: str) -> dict[str, Any] | None:
    """The arguments after the original has run, unless it is not sound with them."""
    grid, arguments = inputs.make(device)
    try:
        original[grid](**arguments)
        arguments["a_ptr"].cpu()  # on a card, wait for it, so that its faults are not taken for the port's
    except Exception:
        return None
    return arguments


def _passes_check(ported: Any, arguments: dict[str, Any]) -> bool:
    try:
        for hook in ported.pre_run_hooks:
            hook(**arguments)
    except ValueError:
        return False
    return True


def _cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return f"{type(error).__name__}: {(str(error).strip().splitlines() or [''])[-1]}"


@functools.cache
def _folder() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="tileport-fuzz-")


def _define(text: str) -> Any:
    """Triton reads a kernel's source from its file."""
    path = Path(_folder().name, f"fuzz_{next(_NUMBERS)}.py")
    path.write_text(text, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
