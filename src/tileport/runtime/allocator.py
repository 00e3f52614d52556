"""Triton's allocator, which a kernel needs in order to make descriptors. Each thread has its own."""

import torch
import triton
from triton.runtime import _allocation


def has_allocator() -> bool:
    return not isinstance(_allocation._allocator.get(), _allocation.NullAllocator)


def supply_allocator(device: str) -> None:
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device=device))
