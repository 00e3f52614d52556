"""Inputs for the kernels of tests/data/hard."""

import torch


def R(device, *shape, dtype=torch.float32, lo=-9, hi=10):
    """Small whole numbers, exact in any order of summing."""
    generator = torch.Generator().manual_seed(sum(shape) + hi)
    return torch.randint(lo, hi, shape, generator=generator).to(dtype).to(device)


def F(device, *shape, dtype=torch.float32):
    """A filler that shows where nothing was written."""
    return torch.full(shape, 77).to(dtype).to(device)
