"""Answers to the questions that kernel libraries ask about the GPU, for a machine that has none."""

from contextlib import ExitStack, nullcontext
from types import SimpleNamespace
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget

from tileport.backends.chips import DEFAULT_ARCHITECTURE, capability_of
from tileport.runtime.patching import patch

# Few enough that a persistent kernel loops at test sizes, and more than one so that its programs can race.
_MULTIPROCESSORS = 4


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
            "multiprocessor_count": _MULTIPROCESSORS,
            "max_shared_mem": DEFAULT_ARCHITECTURE.shared_bytes,
            "max_num_regs": 65536,
            "warpSize": DEFAULT_ARCHITECTURE.warp_size,
        }


def stand_in_for_gpu(undo: ExitStack) -> None:
    if torch.cuda.is_available():
        return
    major, minor = divmod(capability_of(DEFAULT_ARCHITECTURE.name), 10)
    properties = SimpleNamespace(
        name="cpu",
        major=major,
        minor=minor,
        multi_processor_count=_MULTIPROCESSORS,
        shared_memory_per_block_optin=DEFAULT_ARCHITECTURE.shared_bytes,
        total_memory=80 << 30,
        warp_size=DEFAULT_ARCHITECTURE.warp_size,
    )
    patch(undo, triton.runtime.driver, "_active", AbsentDriver())
    for module in (torch.cpu, torch.cuda):
        patch(undo, module, "get_device_properties", lambda device=None: properties)
        patch(undo, module, "get_device_capability", lambda device=None: (major, minor))
    patch(undo, torch.cpu, "device", nullcontext)
