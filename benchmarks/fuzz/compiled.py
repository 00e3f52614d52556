"""A rewrite against its original, through Triton's compiler or on a card. Runs in a worker."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime import Autotuner, JITFunction

from benchmarks.fuzz.inputs import Inputs
from benchmarks.fuzz.launching import failure_of, launch
from benchmarks.fuzz.programs import Program, given_parameters, kernel_of
from benchmarks.fuzz.results import Result
from benchmarks.fuzz.tensors import Tensors, size_in_bytes
from tileport.runtime.autotuning import run_first_config
from tileport.runtime.no_gpu import AbsentDriver

# Sixteen workers share one card, and each program of a port has scratch memory.
_MOST_BYTES, _MOST_PROGRAMS = 9 << 30, 2**23


class _Enough(BaseException):
    """Ends a launch once the compiler has got as far as it is wanted to."""


def check_types(program: Program, inputs: Inputs) -> Result:
    """The model runs some kernels that Triton rejects, such as one whose variable changes its type in a loop."""
    try:
        with _stopping_after(ASTSource, "make_ir"):
            _launch_without_card(program, program, inputs)
    except Exception:
        return Result("unsound", "it does not compile")
    return Result("equal")


def compile_offline(program: Program, result: Result) -> Result:
    def compile_(which: Program) -> None:
        with _stopping_after(JITFunction, "_do_compile"):
            _launch_without_card(program, which, result.fitted[0])

    try:
        compile_(result.port)
    except Exception as error:
        try:
            compile_(program)
        except Exception:
            return Result("unsound", "it does not compile")
        return _failed(result, 0, "no-compile", failure_of(error)[1])
    return result


def compare_on_card(program: Program, result: Result) -> Result:
    """The launches that were equal under the model."""
    fitting = [number for number, inputs in enumerate(result.fitted) if _fits(inputs)]
    for number in fitting:
        try:
            expected = _on_card(program, program, result.fitted[number])
        except Exception as error:
            return Result("unsound", failure_of(error)[1])
        try:
            for _ in range(2):  # a port may take a shorter way the second time
                for name, changes in _on_card(program, result.port, result.fitted[number]).items():
                    if changes != expected[name]:
                        return _failed(result, number, "different", f"{name}, on the card")
        except torch.OutOfMemoryError:
            return Result("unsound", "it is too large for the card")
        except Exception as error:
            return _failed(result, number, *failure_of(error))
    return result if fitting else Result("unsound", "it is too large for the card")


def _failed(result: Result, number: int, verdict: str, detail: str) -> Result:
    launches, fitted = [result.launches[number]], [result.fitted[number]]
    return replace(result, verdict=verdict, detail=detail, launches=launches, fitted=fitted)


def _fits(inputs: Inputs) -> bool:
    return sum(map(size_in_bytes, inputs.storages.values())) <= _MOST_BYTES and inputs.grid[0] <= _MOST_PROGRAMS


def _on_card(original: Program, program: Program, inputs: Inputs) -> dict[str, bytes]:
    if any(storage.pages is not None for storage in inputs.storages.values()) or torch.cuda.memory_reserved() > 1 << 30:
        torch.cuda.empty_cache()
    tensors = Tensors(inputs, "cuda")
    with mock.patch.object(Autotuner, "run", run_first_config):  # timing would repeat the kernel's effects
        launch(program, given_parameters(original), tensors)
    torch.cuda.synchronize()
    return tensors.changes()


def _launch_without_card(original: Program, program: Program, inputs: Inputs) -> None:
    driver = AbsentDriver(GPUTarget("cuda", 90, 32))
    kernel_of.cache_clear()  # a kernel remembers its driver and what it compiled
    with (
        contextlib.ExitStack() as undo,
        mock.patch.object(triton.runtime.driver, "_active", driver),
        mock.patch.object(Autotuner, "run", run_first_config),
    ):
        undo.callback(kernel_of.cache_clear)
        launch(program, given_parameters(original), Tensors(inputs, "cpu"))


@contextlib.contextmanager
def _stopping_after(owner: Any, name: str) -> Iterator[None]:
    method = getattr(owner, name)

    def stop(*arguments: Any, **named: Any) -> None:
        method(*arguments, **named)
        raise _Enough

    with (
        mock.patch.object(owner, name, stop),
        mock.patch.object(triton.knobs.compilation, "always_compile", True),  # the cache would skip that step
        contextlib.suppress(_Enough),
    ):
        yield
