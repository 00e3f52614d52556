"""After tuning, with a compiled Triton and no card: what a launch like an earlier one starts, and on which tensors."""

import os

import torch
import triton
from triton.backends.compiler import GPUTarget

from tileport.runtime.allocator import has_allocator
from tileport.runtime.no_gpu import AbsentDriver

triton.runtime.driver._active = driver = AbsentDriver(GPUTarget("cuda", 90, 32))
driver.get_benchmarker = lambda: None
started = []


class Compiled:
    def __getitem__(self, grid):
        return lambda *values: started.append(("at once", grid, values, has_allocator()))


def run(kernel, *args, grid, warmup, **kwargs):
    named = dict(zip(kernel.arg_names, args), **kwargs)
    arm = "pointers" if hasattr(kernel, "switch") else "descriptors"
    started.append((arm, tuple(grid(named) if callable(grid) else grid), [*map(named.get, kernel.arg_names)], True))
    return Compiled()


triton.JITFunction.run = run
from shop import ops  # noqa: E402


def launch(length=512, shift=0, dtype=torch.float16, heads=2, **options):
    q, k, v, out = (torch.empty(2 * length * 16 + 8, dtype=dtype)[shift:][: 2 * length * 16] for _ in range(4))
    grid = lambda meta: (triton.cdiv(length, meta["BM"]), heads)  # noqa: E731
    ops.attention_kernel[grid](q, k, v, out, length, 2, 16, 32, 32, **options)
    way, grid, values, had_allocator = started.pop()
    assert not started and had_allocator and not has_allocator()
    assert all(getattr(value, "base", value) is tensor for value, tensor in zip(values, (q, k, v, out)))
    layouts = [getattr(value, "__dict__", {}) | {"base": None} for value in values[:4]]
    return way, (grid, layouts, [*values[4:]])


def ways(**how):
    (first, tested), (second, repeated) = launch(**how), launch(**how)
    assert tested == repeated
    return first, second


os.environ.pop("TILEPORT_DESCRIPTORS", None)
assert ways() == ("descriptors", "at once")
assert launch(shift=8)[0] == "at once"
for other in ({"length": 256}, {"dtype": torch.float32}, {"heads": 1}, {"maxnreg": 128}):
    assert ways(**other) == ("descriptors", "at once"), other
assert ways(shift=1) == ("pointers", "pointers")
os.environ["TILEPORT_DESCRIPTORS"] = "0"
assert ways() == ("pointers", "pointers")
del os.environ["TILEPORT_DESCRIPTORS"]

triton.knobs.runtime.debug = True
assert ways() == ("descriptors", "at once")
assert launch(heads=torch.tensor(2))[0] == "at once"

memory = ops.attention_kernel.remembered
for _ in range(2):
    cycle = [launch(length, dtype=torch.float32)[0] for length in range(1, memory.launches * 9 // 8)]
assert len(memory.known) == memory.launches and cycle.count("at once") > len(cycle) // 2
hooked = []
ops.attention_kernel.add_pre_run_hook(lambda *_args, **_kwargs: hooked.append(1))
assert ways() == ("descriptors", "descriptors") and len(hooked) == 2
