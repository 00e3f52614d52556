"""Compiles a launch for a GPU that need not be there."""

import math
import re
from contextlib import ExitStack
from typing import Any

import triton
from triton.backends import backends
from triton.backends.compiler import GPUTarget
from triton.runtime.errors import OutOfResources

from tileport.backends.chips import ARCHITECTURES, compiler_target
from tileport.backends.tma import PIPELINED_BYTES, short_pipelined_load
from tileport.harness.outcomes import Outcome, Stop
from tileport.harness.staging import Stage
from tileport.runtime.calls import bind, host_arguments, launcher_of
from tileport.runtime.no_gpu import AbsentDriver
from tileport.runtime.patching import patch

_DEFINITION = re.compile(r"\s*(%[\w.$-]+) = (?:ttg\.memdesc_index .* : !ttg\.memdesc<([\dx]+)x[a-z]+(\d+))?")
_LOAD = re.compile(r"async_tma_copy_global_to_local [^\]]*\] (%[\w.$-]+)")


class _Lowered(Exception):
    """Ends a compile before LLVM, with the IR so far."""


def compile_for(stage: Stage, arch: str, *, is_quick: bool = False) -> None:
    """A quick compile runs Triton's own passes. LLVM and ptxas, which it leaves out, take three times as long."""

    def stop(_backend: Any, module: Any, *_: Any) -> None:
        raise _Lowered(str(module))

    with ExitStack() as undo:
        if is_quick:
            patch(undo, backends["nvidia"].compiler, "make_llir", stop)
        try:
            compiled = compile_launch(stage.kernel, stage.args, stage.kwargs, arch)
        except _Lowered as lowered:
            return check_pipelines(str(lowered))
    if not is_quick:
        check_shared_memory(compiled, arch)
    return check_pipelines(compiled.asm["ttgir"])


def check_shared_memory(compiled: Any, arch: str) -> None:
    if compiled.metadata.shared > (limit := ARCHITECTURES[arch].shared_bytes):
        raise OutOfResources(compiled.metadata.shared, limit, "shared memory")


def check_pipelines(ir: str) -> None:
    """A pipeline's blocks lie end to end in shared memory, where a descriptor loads only to multiples of 128 bytes."""
    slots: dict[str, int] = {}  # the bytes of each value that is one block of several. Each region names its own values
    for line in ir.splitlines():
        if defined := _DEFINITION.match(line):
            count, *block = map(int, (defined[2] or "1").split("x"))
            slots[defined[1]] = math.prod(block) * int(defined[3]) // 8 if count > 1 else 0
        if (load := _LOAD.search(line)) and (size := slots.get(load[1], 0)) % PIPELINED_BYTES:
            raise Stop(Outcome("different", short_pipelined_load(size), "pipelined-load"))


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
