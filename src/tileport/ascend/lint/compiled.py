"""The real UB plan, where Ascend's compiler is installed. Compiling runs the definitions that the kernel needs."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from tileport.analysis.integers import integer_sources
from tileport.analysis.usage import index_tensors
from tileport.ascend.lint.configurations import Configuration, Setting
from tileport.ascend.toolchain.compiler import AscendCompileError, AscendCompiler, Compilation
from tileport.backends.ascend import Chip
from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import ascend
from tileport.errors import InputError
from tileport.ir.atoms import Atom, Lane, Param, deep_atoms
from tileport.ir.base_pointer import find_base
from tileport.ir.trace import Trace
from tileport.ir.values import leaves

PYTHON_VARIABLE = "TILEPORT_ASCEND_PYTHON"


def compiler_at_hand() -> bool:
    return bool(os.environ.get(PYTHON_VARIABLE) or shutil.which("bishengir-compile"))


def planned(trace: Trace, launches: Sequence[Configuration], chip: Chip) -> Iterator[Diagnostic]:
    kernel = trace.kernel.function
    location, python = kernel.module.source.locate(kernel.node), os.environ.get(PYTHON_VARIABLE) or None
    compiler = AscendCompiler.find(python)
    for launch in launches:
        signature, constants, guesses = _completed(trace, launch)
        if missing := [p.name for p in trace.parameters if p.name not in signature | constants]:
            yield Diagnostic(ascend.NOT_CHECKED, location, f"no UB plan without a value for {', '.join(missing)}")
            continue
        try:
            compilation = compiler.compile(Path(kernel.module.source.path), kernel.name, signature, constants, chip)
        except AscendCompileError as error:
            lines = str(error).splitlines()
            yield Diagnostic(ascend.NOT_CHECKED, location, f"no UB plan: {lines[0]} {lines[-1].strip()}")
            continue
        except InputError as error:
            if python:
                raise
            yield Diagnostic(ascend.NOT_CHECKED, location, f"no UB plan: {error}; set {PYTHON_VARIABLE}")
            return
        settings = " ".join(f"{name}={value!r}" for name, value in constants.items() if name not in guesses)
        message = _summary(compilation, chip) + f", with {settings}" * bool(settings)
        message += f"; guessed {' '.join(f'{name}={value}' for name, value in guesses.items())}" * bool(guesses)
        yield Diagnostic(ascend.UB_OVERFLOW if compilation.plan.overflow else ascend.UB_PLAN, location, message)
        lines_apart = {access.line for access in compilation.scalar_accesses if access.per_element}
        for access in trace.accesses:
            if access.node.lineno in lines_apart:
                yield Diagnostic(ascend.SCALAR_ACCESS, access.location, "the compiler moves it one element at a time")


def _summary(compilation: Compilation, chip: Chip) -> str:
    plan = compilation.plan
    if plan.overflow:
        return f"the planner needs {plan.bytes:,} bytes, and {chip.name} has {chip.ub_bytes:,}"
    used = f"the planner uses {plan.bytes:,} of the {chip.ub_bytes:,} bytes of {chip.name}"
    return (
        f"{used} in {len(plan.buffers)} buffer{'s' * (len(plan.buffers) != 1)}"
        + ", and gave up double buffering" * (not plan.double_buffered)
    )


def _completed(trace: Trace, launch: Configuration) -> tuple[dict[str, str], dict[str, Setting], dict[str, object]]:
    """A signature, constants, and those of both that are guesses. Each guess is the one that needs least UB."""
    signature: dict[str, str] = {}
    constants: dict[str, Setting] = {}
    guesses: dict[str, object] = {}
    indices, unit_strides = index_tensors(trace, by_tests=True), _last_strides(trace)
    flags = {guard.condition.symbol for access in trace.accesses for guard in access.guards}
    flags |= {number.poly.symbol for number in trace.observed if number.poly.symbol not in trace.arithmetic}
    sizes = {atom for a in trace.accesses if a.result for size in a.result.shape or () for atom in deep_atoms(size)}
    for parameter in trace.parameters:
        name, value = parameter.name, launch.values.get(parameter.name)
        # A launch makes constants of None and of the integer 1. A default of None stands for what is passed later.
        is_absent = value is None and (parameter in trace.tensors or parameter not in trace.arithmetic)
        if name in launch.types:
            signature[name] = launch.types[name]
        elif name in launch.values and (parameter.const or is_absent or value == 1):
            constants[name] = value
        elif parameter in trace.tensors:
            signature[name] = guesses[name] = "*i32" if parameter in indices else "*fp16"
        elif parameter in unit_strides and name not in launch.values:
            constants[name] = guesses[name] = 1
        elif not parameter.const:
            is_real = isinstance(value, float) or integer_sources(parameter.poly) is None
            signature[name] = "fp32" if is_real else "i32"
        elif parameter in flags - sizes:
            constants[name] = guesses[name] = False
    return signature, constants, guesses


def _last_strides(trace: Trace) -> set[Param]:
    """For each tensor, an argument that is the stride of an access's last axis."""
    strides: dict[Atom | None, Param] = {}
    for access in trace.accesses:
        for leaf in leaves(access.arguments["pointer"]):
            stride = leaf.poly.divmod(Lane(0, leaf.shape[-1]).poly)[0].symbol if leaf.shape else None
            if isinstance(stride, Param):
                strides.setdefault(find_base(leaf.poly, trace.arithmetic), stride)
    return set(strides.values())
