"""From a call's tensors to its launch. Each kind of call is planned once, so a decoding loop pays for launches only."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch

from tileport.ops._conv1d import interpreted
from tileport.ops._conv1d.contract import Call, Operand
from tileport.ops._conv1d.launch import Launch


def kinds_of(tensors: Iterable[torch.Tensor | None]) -> list[Any]:
    """The key of a plan. These are plain tuples, which are quicker to make than operands."""
    return [None if t is None else (t.shape, t.stride(), t.dtype, t.device, not t.data_ptr() % 16) for t in tensors]


def operands_of(kinds: Iterable[Any]) -> list[Operand | None]:
    return [kind and Operand(tuple(kind[0]), *kind[1:]) for kind in kinds]


def launcher(call: Call, backend: str) -> Callable[..., None]:
    """What runs the call, given its tensors."""
    device = call.x.device.type
    if backend == "auto":
        backend = "ascend" if device == "npu" else "cuda"
    needed = "npu" if backend == "ascend" else "cuda"
    if device != needed and not (interpreted.is_interpreting() and device in ("cpu", "cuda")):
        raise ValueError(
            f"the {backend} backend needs tensors on {needed}, not on {device}. "
            "For CPU tensors, set TRITON_INTERPRET=1 before Triton is imported"
        )
    if 0 in call.x.shape or 0 in call.sizes:
        return lambda *tensors: None
    if interpreted.is_interpreting():
        return functools.partial(interpreted.run, functools.partial(_plan, call, backend), backend)
    return _plan(call, backend)


def _plan(call: Call, backend: str) -> Launch:
    # Neither back end's kernel can be imported under the other's Triton.
    if backend == "ascend":
        from tileport.ops._conv1d import ascend_plan

        return ascend_plan.plan(call, ascend_plan.current_chip(call.x.device))
    from tileport.ops._conv1d import cuda_plan

    return cuda_plan.plan(call)
