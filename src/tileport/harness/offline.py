"""Compiles a launch for a GPU that need not be there."""

from contextlib import ExitStack
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.errors import OutOfResources

from tileport.backends.chips import ARCHITECTURES, compiler_target
from tileport.harness.staging import Stage
from tileport.runtime.calls import bind, host_arguments, launcher_of
from tileport.runtime.no_gpu import AbsentDriver
from tileport.runtime.patching import patch


def compile_for(stage: Stage, arch: str) -> None:
    compiled = compile_launch(stage.kernel, stage.args, stage.kwargs, arch)
    if compiled.metadata.shared > (limit := ARCHITECTURES[arch].shared_bytes):
        raise OutOfResources(compiled.metadata.shared, limit, "shared memory")


def compile_launch(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any], arch: str) -> Any:
    driver = AbsentDriver(GPUTarget(*compiler_target(arch)))
    with ExitStack() as undo:
        patch(undo, driver, "get_current_device", lambda: arch)  # kernels cache their target by device
        patch(undo, triton.runtime.driver, "_active", driver)
        patch(undo, kernel, "pre_run_hooks", [])  # they ran with the real tensors
        if launcher := launcher_of(kernel):
            patch(undo, launcher, "check", lambda *_args, **_kwargs: None)
        else:
            kwargs = kwargs | host_arguments(kernel, bind(kernel, args, kwargs))
        return kernel.run(*args, grid=None, warmup=True, **kwargs)
