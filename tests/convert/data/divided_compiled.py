"""`divided_compiled.py PORT CHIP`: compiles ports of divided.py, at sizes and stages that are hard for Triton."""

import runpy
import sys

import torch
import triton
from triton.backends.compiler import GPUTarget

from tileport.runtime.no_gpu import AbsentDriver

triton.runtime.driver.set_active(AbsentDriver(GPUTarget("cuda", int(sys.argv[2].removeprefix("sm_")), 32)))
ports, x = runpy.run_path(sys.argv[1]), torch.zeros(2**15)


def shared_memory(name, *args, **kwargs):
    return ports[f"_{name}_kernel_td"].run(*args, grid=(1,), warmup=True, **kwargs).metadata.shared


assert shared_memory("long_rows", x, x, 1000, 100, 101, 16384, num_warps=16) <= 227 * 1024
assert shared_memory("paged_dot", x.half(), x.half(), x.int(), x, 256, 128, 64, num_stages=2) <= 227 * 1024
