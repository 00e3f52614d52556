"""The real Ascend compiler, from the environment that scripts/setup builds."""

import functools
import inspect
import os
from pathlib import Path

import torch

from tests.support import environment
from tileport.ascend.toolchain.compiler import AscendCompiler

POINTERS = {
    torch.float32: "*fp32",
    torch.float16: "*fp16",
    torch.bfloat16: "*bf16",
    torch.int32: "*i32",
    torch.int64: "*i64",
}


@functools.cache
def compiler():
    folder = environment("ascend")
    return AscendCompiler.find(
        folder / "bin" / "python", next(folder.glob("lib/*/site-packages/*/bin/bishengir-compile"))
    )


def users_environment():
    """The variables by which the commands find the compiler."""
    path = os.pathsep.join([str(compiler().planner.parent), os.defpath])
    return {"PATH": path, "TILEPORT_ASCEND_PYTHON": str(compiler().python)}


def compile_launch(kernel, arguments, chip):
    """Compile a kernel for these arguments as a launch would: None and 1 become constants."""
    signature, constants = {}, {}
    for name, parameter in inspect.signature(kernel.fn).parameters.items():
        value = arguments[name]
        if isinstance(value, torch.Tensor):
            signature[name] = POINTERS[value.dtype]
        elif (
            value is None
            or "constexpr" in str(parameter.annotation)
            or (value == 1 and name not in _unspecialised(kernel))
        ):
            constants[name] = value
        else:
            signature[name] = "i32" if value < 2**31 else "i64"
    return compiler().compile(Path(inspect.getfile(kernel.fn)), kernel.fn.__name__, signature, constants, chip)


def _unspecialised(kernel):
    options = getattr(kernel, "kwargs", None) or vars(kernel)  # an interpreted kernel keeps them in `kwargs`
    return options.get("do_not_specialize") or ()
