"""`example_ports.py FOLDER...`: runs each folder's wrapper.py with its port in place of its original.

With TRITON_INTERPRET=1 the stock interpreter runs the port, and the wrapper compares it with PyTorch. Otherwise the
wrapper's first launch is compiled for sm_90. It prints Triton's version, and then each folder that passed.
"""

import contextlib
import runpy
import sys
from pathlib import Path
from types import ModuleType

import torch
import triton
from triton.backends.compiler import GPUTarget

from tileport.runtime.no_gpu import AbsentDriver


class Compiled(Exception):
    pass


class Compiling:
    def __init__(self, port):
        self.port = port

    def __getitem__(self, grid):
        def compile_launch(*args, **kwargs):
            assert "cp.async.bulk.tensor" in self.port.run(*args, grid=grid, warmup=True, **kwargs).asm["ptx"]
            raise Compiled

        return compile_launch


def kernel_of(path, name):
    kernel = runpy.run_path(str(path))[name]
    if hasattr(kernel, "configs"):  # timing several would take a GPU
        kernel.configs = kernel.configs[:1]
    return kernel


def error_of(folder, kernel):
    """The interpreter's, when the folder's wrapper runs the kernel and tests its result."""
    original = sys.modules["original"] = ModuleType("original")
    setattr(original, f"{folder.name}_kernel", kernel)
    try:
        with contextlib.suppress(Compiled):
            runpy.run_path(str(folder / "wrapper.py"), run_name="__main__")
    except triton.InterpreterError as error:
        return str(error)


interprets = triton.knobs.runtime.interpret
if not interprets:
    triton.runtime.driver.set_active(AbsentDriver(GPUTarget("cuda", 90, 32)))
    torch.set_default_device = lambda device: None
print(triton.__version__)
for folder in map(Path, sys.argv[1:]):
    port = kernel_of(folder / "tensor_descriptor.py", f"_{folder.name}_kernel_td")
    if error := error_of(folder, port if interprets else Compiling(port)):
        # Triton 3.6 with NumPy 2.4 cannot interpret a loop with a run-time bound.
        assert error == error_of(folder, kernel_of(folder / "original.py", f"{folder.name}_kernel"))
    print(folder)
