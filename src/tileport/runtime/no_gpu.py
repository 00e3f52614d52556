"""Answers to the questions that kernel libraries ask about the GPU, for a machine that has none."""

from contextlib import ExitStack, nullcontext
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget

from tileport.backends.chips import DEFAULT_ARCHITECTURE, compiler_target
from tileport.runtime import as_cuda
from tileport.runtime.as_cuda import compiled
from tileport.runtime.as_cuda.queries import CAPABILITY, MULTIPROCESSORS, device_properties
from tileport.runtime.as_cuda.tensors import CUDA
from tileport.runtime.patching import patch


class AbsentDriver:
    def __init__(self, target: Any = None) -> None:
        # Libraries pick their torch device by the backend's name.
        self.target = target or GPUTarget("cpu", 0, 32)
        self.utils = self

    def get_current_target(self) -> Any:
        return self.target

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cpu")

    def get_device_properties(self, device: object = None) -> dict[str, int]:
        return {
            "multiprocessor_count": MULTIPROCESSORS,
            "max_shared_mem": DEFAULT_ARCHITECTURE.shared_bytes,
            "max_num_regs": 65536,
            "warpSize": DEFAULT_ARCHITECTURE.warp_size,
        }


def stand_in_for_gpu(undo: ExitStack) -> None:
    if as_cuda.is_installed():
        driver = AbsentDriver(GPUTarget(*compiler_target(DEFAULT_ARCHITECTURE.name)))
        patch(undo, driver, "get_active_torch_device", lambda: CUDA)
        patch(undo, triton.runtime.driver, "_active", driver)
        patch(undo, driver, "get_benchmarker", lambda: None)
        if triton.knobs.runtime.interpret:
            compiled.install(undo)
    if torch.cuda.is_available():
        return
    properties = device_properties("cpu")
    patch(undo, triton.runtime.driver, "_active", AbsentDriver())
    for module in (torch.cpu, torch.cuda):
        patch(undo, module, "get_device_properties", lambda device=None: properties)
        patch(undo, module, "get_device_capability", lambda device=None: CAPABILITY)
    patch(undo, torch.cpu, "device", nullcontext)
