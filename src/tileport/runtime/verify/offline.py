"""Compiles a launch for a GPU that need not be there."""

from contextlib import ExitStack

import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.errors import OutOfResources

from tileport.runtime.no_gpu import AbsentDriver
from tileport.runtime.patching import patch
from tileport.runtime.verify.staging import Stage

# Bytes of shared memory that one program may use.
_SHARED_MEMORY = {80: 166912, 86: 101376, 89: 101376, 90: 232448, 100: 232448, 103: 232448, 120: 101376}


def compile_for(stage: Stage, arch: str) -> None:
    capability = int(arch.removeprefix("sm_"))
    driver = AbsentDriver(GPUTarget("cuda", capability, 32))
    with ExitStack() as undo:
        patch(undo, driver, "get_current_device", lambda: arch)  # kernels cache their target by device
        patch(undo, triton.runtime.driver, "_active", driver)
        patch(undo, stage.kernel, "pre_run_hooks", [])  # they ran with the real tensors
        compiled = stage.kernel.run(*stage.args, grid=stage.grid, warmup=True, **stage.kwargs)
    if compiled.metadata.shared > _SHARED_MEMORY[capability]:
        raise OutOfResources(compiled.metadata.shared, _SHARED_MEMORY[capability], "shared memory")
