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
# Nor were a warm-up, or configs that somebody has chosen.
ops.attention_kernel.run(q, q, q, out, 80, 2, 16, 32, 32, grid=lambda meta: (triton.cdiv(80, meta["BM"]), 2), warmup=True)
assert launches[-1] == (32, (3, 2))
ops.matmul_kernel.configs = ops.matmul_kernel.configs[1:]
ops.matmul(q[0], q[0].T.contiguous())
assert launches[-1] == (16, (15,))

from shop._tuning import tuned  # noqa: E402


class Kernel:
    """Answers with the block that it got."""

    arg_names = ["B", "F"]

    def run(self, B, F="max", *, grid, fits=True):
        if B != 64 and not fits:
            raise triton.OutOfResources(2, 1, "shared memory")
        return B


kernel = tuned("sm_90", [({"B": 64, "F": None}, {"B": 32})], lambda **_: ["B"])(Kernel())
follows = lambda meta: (triton.cdiv(100, meta["B"]),)  # noqa: E731
assert kernel.run(64, None, grid=follows) == 32
assert kernel.run(64, grid=follows) == kernel.run(64, None, grid=follows, fits=False) == 64
assert [kernel.run(64, None, grid=lambda meta: (programs,)) for programs in (1, 2, 4)] == [64] * 3
