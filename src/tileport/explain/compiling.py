"""Compiles one launch for one chip, and says what became of each descriptor operation."""

import linecache
import os
import re
import sys
import tempfile
from contextlib import ExitStack
from typing import Any

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import PTXASError

from tileport.backends.chips import ARCHITECTURES
from tileport.explain.assembly import instructions
from tileport.explain.attribution import attribute, builds_in_a_loop, untraced
from tileport.explain.results import Explanation, Operation, Rejection
from tileport.explain.tracing import Watcher
from tileport.harness import offline
from tileport.harness.failures import summary
from tileport.source.files import Location

_PTXAS_ERROR = re.compile(r", line (\d+); error\s*: (.*)")
_PASS_ERROR = re.compile(r"^(?:(.+?):(\d+):(\d+): )?(?:LLVM ERROR|error): (.*)", re.MULTILINE)


def explain_launch(kernel: Any, arguments: dict[str, Any], arch: str) -> tuple[Explanation, bool]:
    """The explanation, and whether an autotuner would pass over this config for its next."""
    watcher = Watcher()
    error, printed = _compile(kernel, arguments, arch, watcher)
    result = Explanation(arch, shared_limit=ARCHITECTURES[arch].shared_bytes)
    code = list(instructions(watcher.stages.get("ptx") or watcher.stages.get("amdgcn") or ""))
    owners = {}
    if code:
        owners = attribute(code, watcher.operations, watcher.stages.get("ttir") or watcher.stages["ttgir"])
        result.untraced, result.builds_in_a_loop = untraced(code, owners), builds_in_a_loop(watcher.stages["ttgir"])
        result.shared_bytes = watcher.metadata["shared"]
        result.scratch_bytes = watcher.metadata.get("global_scratch_size") or 0
    if isinstance(error, PTXASError):
        result.refusal = _assembler_refusal(error, owners, arch)
    elif error is not None:
        result.refusal = _compiler_refusal(error, printed, watcher)
    elif (needed := result.shared_bytes or 0) > ARCHITECTURES[arch].shared_bytes:
        result.refusal = Rejection(
            f"a program needs {needed:,} bytes of shared memory, and {arch} has {result.shared_limit:,}; "
            "use smaller blocks or fewer stages"
        )
    # Without code, nothing is known of the operations that were not at fault.
    result.operations = [item for item in watcher.operations.values() if code or item.lowering == "refused"]
    causes = (error, getattr(error, "__cause__", None))
    is_skipped = any(isinstance(cause, CompileTimeAssertionFailure) for cause in causes)
    return result, is_skipped or (error is None and result.refusal is not None)


def _compile(kernel: Any, arguments: dict[str, Any], arch: str, watcher: Watcher) -> tuple[Exception | None, str]:
    """Triton's passes print their reasons, and raise only "PassManager::run failed"."""
    kernel.device_caches.clear()
    with tempfile.TemporaryFile() as log, ExitStack() as undo:
        watcher.install(undo)
        sys.stderr.flush()
        saved = os.dup(2)
        undo.callback(os.close, saved)
        undo.callback(os.dup2, saved, 2)
        os.dup2(log.fileno(), 2)
        try:
            offline.compile_launch(kernel, (), arguments, arch)
        except Exception as error:
            log.seek(0)
            return error, log.read().decode(errors="replace")
    return None, ""


def _assembler_refusal(error: Exception, owners: dict[int, Operation], arch: str) -> Rejection:
    refusals = []
    for line, said in _PTXAS_ERROR.findall(str(error)):
        operation = owners.get(int(line))
        if operation is None:
            refusals.append(Rejection(f"the assembler rejects the code: {said}", None, said))
            continue
        operation.lowering, operation.reason = "refused", _in_plain_words(said, operation.kind, arch)
        refusals.append(Rejection(operation.reason, operation.site, said))
    fatal = re.search(r"fatal\s*: (.*)", str(error))
    return refusals[0] if refusals else Rejection(f"the assembler failed: {fatal[1] if fatal else summary(error)}")


def _in_plain_words(said: str, kind: str, arch: str) -> str:
    if newer := re.search(r"requires \.target (sm_\w+) or higher", said):
        return f"{arch} has no TMA {kind}, which needs {newer[1]} or later, and Triton does not fall back to pointers"
    if "not supported on .target" in said:
        return f"{arch} has no TMA {kind}, and Triton does not fall back to pointers"
    return f"the assembler rejects this {kind}: {said}"


def _compiler_refusal(error: Exception, printed: str, watcher: Watcher) -> Rejection:
    operation, site, said = watcher.failed_operation, watcher.failed_site, summary(error)
    if site is None and (diagnostic := _PASS_ERROR.search(printed)):
        file, line, column, said = diagnostic.groups()
        operation = watcher.operations.get(int(column or 0))
        if operation:
            site = operation.site
        elif file:
            site = Location(file, int(line), text=linecache.getline(file, int(line)))
    # Triton's checks are asserts and raises, whose class adds nothing.
    reason = re.sub(r"^\w+(?:Error|Exception)(?:: ?|\((['\"])(.*)\1\)$)", lambda match: match[2] or "", said)
    reason = re.sub(r"^'[\w.]+' op ", "", reason) or f"Triton rejects this ({said.rstrip(': ')})"
    if operation is not None:
        if reason.lower() == "unsupported dtype":
            reason = f"a descriptor has no {operation.kind} for {operation.block.partition('[')[0]} elements"
        operation.lowering, operation.reason = "refused", reason
    return Rejection(reason, site, said)
