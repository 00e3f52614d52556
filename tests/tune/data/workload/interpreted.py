"""Run after tuning, under the hardware model: which launches get the new blocks and the loop, and that all are right."""

import os
import runpy
import sys

import torch
import triton
from triton.runtime.interpreter import InterpretedFunction

launches, run = [], InterpretedFunction.run


def noting(kernel, *args, grid, **kwargs):
    named = dict(zip(kernel.arg_names, args), **kwargs)
    launches.append((named.get("BM"), tuple(grid(named) if callable(grid) else grid)))
    return run(kernel, *args, grid=grid, **kwargs)


InterpretedFunction.run = noting
from shop import ops  # noqa: E402


def step(setting, *lengths):
    os.environ["TILEPORT_DESCRIPTORS"], sys.argv[1:] = setting, map(str, lengths)
    launches.clear()
    runpy.run_path("step.py")
    return [launch for launch in launches if launch[0]]


assert step("1", 72, 21) == [(64, (3,)), (64, (3,)), (64, (1,)), (64, (2,))], launches
assert step("0", 20) == step("", 20) == [(32, (1,)), (32, (1, 2))], launches

# A caller that the library does not show keeps its own blocks, unless its grid follows the new ones.
os.environ["TILEPORT_DESCRIPTORS"], q = "1", torch.randn(2, 80, 16).half()
expected = ops.attention(q, q, q)
for grid in ((3, 2), lambda meta: (3, 2)):
    ops.attention_kernel[grid](q, q, q, out := torch.zeros_like(q), 80, 2, 16, 32, 32)
    assert launches[-1] == (32, (3, 2)) and torch.allclose(out, expected, atol=0.01)
# Nor does the loop take over a grid that leaves work out.
ops.attention_kernel[lambda meta: (triton.cdiv(80, meta["BM"]), 1)](q, q, q, out.zero_(), 80, 2, 16, 32, 32)
assert launches[-1] == (64, (2, 1)) and torch.allclose(out[0], expected[0], atol=0.01) and not out[1].any()
# Other constants were not verified.
ops.attention(q, q, q, block=16)
assert launches[-1] == (16, (5, 2))
