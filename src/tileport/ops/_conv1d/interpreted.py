"""Runs the operator under `TRITON_INTERPRET=1`, with no other set-up."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
import triton.language as tl

from tileport.runtime.patching import patch


def is_interpreting() -> bool:
    return type(tl.sum).__name__ == "InterpretedFunction"


def simulated_backend() -> str:
    """For an interface that has no `backend`: under the simulated NPU, CPU tensors take the Ascend kernel."""
    if not is_interpreting():
        return "auto"
    from tileport.ascend.toolchain.simulation import is_simulating

    return "ascend" if is_simulating() else "auto"


def run(plan: Callable[[], Callable[..., None]], backend: str, *tensors: torch.Tensor | None) -> None:
    """The plan is made for each call, because the simulated chip may have changed."""
    import numpy as np

    from tileport.ascend.toolchain.simulation import is_simulating, simulated_npu

    with ExitStack() as undo, np.errstate(all="ignore"):
        _mend_interpreter(undo)
        if backend == "ascend" and not is_simulating():
            undo.enter_context(simulated_npu())
        plan()(*tensors)


def _mend_interpreter(undo: ExitStack) -> None:
    """Mend bf16 and run-time loop bounds. The whole hardware model would copy the state, which may be gigabytes."""
    from triton.runtime import interpreter

    from tileport.runtime.model.arithmetic import Arithmetic

    builder = interpreter.interpreter_builder
    if isinstance(builder, Arithmetic):
        return
    undo.callback(setattr, builder, "__class__", type(builder))
    builder.__class__ = Arithmetic
    patch_tensor = interpreter._patch_lang_tensor

    def patch_tensor_with_index(tensor: Any, scope: Any) -> None:
        patch_tensor(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda scalar: int(scalar.handle.data.item()))

    patch(undo, interpreter, "_patch_lang_tensor", patch_tensor_with_index)
