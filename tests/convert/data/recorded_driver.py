"""Launches the ports of `repeated.py` through Triton's launcher, with a driver that only records what it is given.

Each launch is made twice: by the port's short cut, and through Triton, which a hook forces. Prints what differed.
"""

import json
import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import driver as cuda

from tileport.runtime.no_gpu import AbsentDriver

LAUNCHES, ENCODINGS = [], []


def plain(value):
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return value.data_ptr() if hasattr(value, "data_ptr") else value if isinstance(value, int | float) else None


class Driver(AbsentDriver):
    launcher_cls = cuda.CudaLauncher

    def load_binary(self, *_arguments):
        return 1, len(LAUNCHES) + 2, 32, 0, 1024  # each compiled kernel has a number of its own

    def unload_module(self, _module):
        pass

    def launch(self, *arguments):
        LAUNCHES.append(plain(arguments))

    def fill_tma_descriptor(self, *arguments):
        ENCODINGS.append(arguments)
        return hash(repr(arguments))

    def build_signature_metadata(self, _signature):
        return b""

    fill_tma_descriptor_tiled = fill_tma_descriptor


triton.runtime.driver.set_active(driver := Driver(GPUTarget("cuda", 90, 32)))
cuda.compile_module_from_src = lambda **_details: driver
cuda.library_dirs = list
cuda.annotate_arguments = lambda _signature: None
SCRATCH = torch.empty(1 << 16, dtype=torch.int8)
triton.set_allocator(lambda *_request: SCRATCH)
sys.path.insert(0, ".")
from ported import _fill_kernel_td, _scale_kernel_td

xs, sums = [torch.ones(4, 16) for _ in range(2)], torch.ones(9)
CALLS = [
    *(
        lambda x=x, n=n, shift=shift: _scale_kernel_td[(4,)](x, sums[shift:][:4], x, sums, 16, 16, BLOCK=16, n=n)
        for x, n, shift in [(xs[0], 16, 0), (xs[1], 16, 0), (xs[1], 16, 1), (xs[0], 16, 5), (xs[0], 7, 0)]
    ),
    *(
        lambda seed=seed: _fill_kernel_td[lambda config: (config["n"], 2)](xs[0], gain=seed / 2, seed=seed)
        for seed in (1, 2, 3, 32, 2**40)
    ),
]
for call in CALLS * 2:
    call()
short_cuts, encodings = LAUNCHES[len(CALLS) :], len(ENCODINGS)
for call in CALLS:
    call()
encodings = len(ENCODINGS) - encodings
del LAUNCHES[-len(CALLS) :]
seen = []
for kernel in (_scale_kernel_td, _fill_kernel_td):
    kernel.add_pre_run_hook(lambda *_args, **_kwargs: seen.append(1))
for call in CALLS:
    call()
through_triton = LAUNCHES[-len(CALLS) :]
differing = [number for number, pair in enumerate(zip(short_cuts, through_triton, strict=True)) if pair[0] != pair[1]]
kinds = [len(kernel.port_launcher.known) for kernel in (_scale_kernel_td, _fill_kernel_td)]
print(json.dumps({"differing": differing, "hooked": len(seen), "kinds": kinds, "encodes again": encodings > 0}))
