"""Inputs for the feature kernels. Run as a script, it launches every kernel of the modules that are named."""

import importlib
import os
import sys

import torch

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"
LAUNCHERS = []


def launches(*sizes):
    def register(launcher):
        LAUNCHERS.extend((launcher, size) for size in sizes)
        return launcher

    return register


def values(*shape, dtype=torch.float32):
    """Small whole numbers, which add up exactly in any order."""
    return torch.randint(-8, 9, shape).to(DEVICE, dtype)


def noise(*shape, dtype=torch.float32):
    return torch.randn(shape).to(DEVICE, dtype)


def indices(items, dtype=torch.int32):
    return torch.tensor(items, dtype=dtype, device=DEVICE)


def padded(n):
    """A row stride with room after the row, where a spilled store would show."""
    return (n + 15) // 16 * 16 + 16


if __name__ == "__main__":
    sys.modules["launching"] = sys.modules[__name__]
    for name in sys.argv[1:]:
        importlib.import_module(name)
    for launcher, size in LAUNCHERS:
        torch.manual_seed(0)
        launcher(*size)
