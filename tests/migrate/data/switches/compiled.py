"""With a compiled Triton and no card: what is compiled for each arm, and which arm each launch is sent to."""

import os
import types
from unittest import mock

import torch
import triton
from launches import matmul, numbers, ops, scores
from triton.backends.compiler import GPUTarget

from tileport.runtime.allocator import has_allocator
from tileport.runtime.no_gpu import AbsentDriver

triton.runtime.driver._active = AbsentDriver(GPUTarget("cuda", 90, 32))
real_run, ran, failure = triton.JITFunction.run, [], []
a, b, switch = numbers(20, 24), numbers(24, 36), ops.matmul_kernel.switch


def run(kernel, *args, grid, warmup, **kwargs):
    ran.append(arm := "pointers" if hasattr(kernel, "switch") else "descriptors")
    if arm == "descriptors" and failure:
        raise failure[0]
    return types.SimpleNamespace(n_regs=7)


def arms(launch, *arguments):
    ran.clear()
    with mock.patch.object(triton.JITFunction, "run", run):
        launch(*arguments)
    return ran


def copies_through_tma(launch, *arguments):
    compiled = []

    def only_compile(kernel, *args, grid, warmup, **kwargs):
        compiled.append(real_run(kernel, *args, grid=grid, warmup=True, **kwargs))

    with mock.patch.object(triton.JITFunction, "run", only_compile):
        launch(*arguments)
    return ["cp.async.bulk.tensor" in kernel.asm["ptx"] for kernel in compiled]


def relaunch(first, second, **options):
    """As a launcher that keeps what Triton returned."""
    arguments = lambda b: (a, b, torch.empty(20, 36), 20, 36, 24, *a.stride(), *b.stride(), 16)  # noqa: E731
    kept = ops.matmul_kernel[(2, 3)](*arguments(first), num_warps=2)
    assert kept.n_regs == 7
    kept[(2, 3, 1)](*arguments(second), **options)


os.environ.pop("TILEPORT_DESCRIPTORS", None)
assert arms(matmul, a, b) == ["descriptors"]  # `on` names this chip
assert not has_allocator()
assert copies_through_tma(matmul, a, b) == copies_through_tma(scores, a, b.T.contiguous()) == [True]
assert copies_through_tma(scores, numbers(5, 7), numbers(9, 7)) == [False]
assert arms(relaunch, b, b) == ["descriptors"] * 2
assert arms(relaunch, b, b.T.contiguous().T) == ["descriptors", "pointers"]
with mock.patch.object(torch, "get_device_module") as device:
    assert arms(lambda: relaunch(b, b, stream=5)) == ["descriptors"] * 2
    device().get_stream_from_external.assert_called_once_with(5)
    device().stream.assert_called_once_with(device().get_stream_from_external())
with mock.patch.object(switch, "is_on", False), mock.patch.object(switch, "unmet", wraps=switch.unmet) as tests:
    assert arms(matmul, a, b) == ["pointers"] and not tests.called
    with mock.patch.dict(os.environ, TILEPORT_DESCRIPTORS="1"):  # it is read at each launch
        assert arms(matmul, a, b) == ["descriptors"]
with mock.patch.dict(os.environ, TILEPORT_DESCRIPTORS="0"):
    assert arms(matmul, a, b) == ["pointers"]
with mock.patch.object(triton, "__version__", "3.3.1"):
    assert arms(matmul, a, b) == ["pointers"]
failure[:] = [triton.OutOfResources(2, 1, "shared memory")]
assert arms(matmul, a, b) == arms(matmul, a, b) == ["descriptors", "pointers"]  # another config may fit
failure[:] = [RuntimeError("a pass failed")]
assert arms(matmul, a, b) == ["descriptors", "pointers"]
assert arms(matmul, a, b) == ["pointers"]
