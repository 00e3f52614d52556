"""Launches the ports of two example folders as a user would, and prints what came of each launch as JSON."""

import importlib.util
import json
import sys
import threading
from pathlib import Path

import torch
import triton
from launching import DEVICE


def port_of(name):
    spec = importlib.util.spec_from_file_location(name, Path(sys.argv[1], name, "tensor_descriptor.py"))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, f"_{name}_kernel_td")


rms_norm, matmul = port_of("rms_norm"), port_of("matmul")
torch.set_default_device(DEVICE)


def normalise(x, n=8, block=8):
    out = torch.zeros(4, 16, dtype=x.dtype)
    rms_norm[(len(x),)](x, torch.ones(8), out, x.stride(0), 16, n, 0.0, BLOCK=block)
    return out.sum().round().item()


class InBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        with torch.device(DEVICE):
            return grad * normalise(torch.ones(4, 8))


def in_backward():
    x = torch.ones((), requires_grad=True)
    InBackward.apply(x).backward()
    return x.grad.item()


def in_a_new_thread():
    results = []

    def launch():
        with torch.device(DEVICE):
            results.append(normalise(torch.ones(4, 8)))
        results.append(type(triton.runtime._allocation._allocator.get()).__name__)

    thread = threading.Thread(target=launch)
    thread.start()
    thread.join()
    return results


def keeps_the_users_allocator():
    def mine(size, alignment, stream):
        return torch.empty(size, dtype=torch.int8)

    triton.set_allocator(mine)
    normalise(torch.ones(4, 8))
    return triton.runtime._allocation._allocator.get() is mine


def transposed_operand():
    a, c = torch.ones(32, 32), torch.ones(32, 32)
    blocks = {"BLOCK_M": 32, "BLOCK_N": 32, "BLOCK_K": 32}
    matmul.fn[(1, 1)](a, a.T, c, 32, 32, 32, *a.stride(), *a.T.stride(), *c.stride(), **blocks)


LAUNCHES = {
    "in backward": in_backward,
    "in a new thread": in_a_new_thread,
    "own allocator": keeps_the_users_allocator,
    "no rows": lambda: normalise(torch.ones(0, 8)),
    "no columns": lambda: normalise(torch.ones(4, 8), n=0),
    "stride": lambda: normalise(torch.ones(4, 9)),
    "base": lambda: normalise(torch.ones(4, 12)[:, 1:]),
    "block": lambda: normalise(torch.ones(4, 8), block=2),
    "extent": lambda: normalise(torch.ones(4, 8), n=2**31),
    "float extent": lambda: normalise(torch.ones(4, 8), n=7.5),
    "inner stride": transposed_operand,
}
outcomes = {}
for name, launch in LAUNCHES.items():
    try:
        outcomes[name] = launch()
    except ValueError as error:
        outcomes[name] = str(error)
print(json.dumps(outcomes))
