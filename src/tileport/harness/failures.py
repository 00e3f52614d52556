"""Turns an exception from a kernel into an outcome."""

import traceback
from collections.abc import Iterator

from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

from tileport.harness.outcomes import Outcome


def summary(error: BaseException) -> str:
    cause = list(_causes(error))[-1]
    lines = [line.strip() for line in str(getattr(cause, "error_message", None) or cause).splitlines() if line.strip()]
    line = next((line for line in lines if "error   :" in line), lines[0] if lines else "")  # ptxas buries its reason
    return line if isinstance(cause, CompilationError) and line else f"{type(cause).__name__}: {line}"


def explain(error: BaseException, role: str, file: str) -> Outcome:
    """Only what the card or the compiler holds against the port makes it different."""
    if isinstance(error, OutOfResources) and error.__cause__:  # a port puts the compiler's error in its own words
        error = error.__cause__
    against = Outcome("different" if role == "port" else "inconclusive")
    for cause in _causes(error):
        if isinstance(cause, CompileTimeAssertionFailure) or "could not be determined at compile-time" in str(cause):
            return rejected(role, summary(cause))
        if isinstance(cause, OutOfResources) and cause.__cause__ is None:  # a port raises one from any cause
            return Outcome("inconclusive", f"the {role} does not fit with this config: {summary(cause)}", "resources")
    if any(
        isinstance(e, (CompilationError, PTXASError)) or "PassManager::run failed" in str(e) for e in _causes(error)
    ):
        against.fault, against.reason = "compile-error", f"the {role} does not compile: {summary(error)}"
    elif "no allocator was set" in str(error):
        against.fault, against.reason = "no-allocator", "the launching thread has not called triton.set_allocator"
    elif is_card_lost(error):
        against.fault, against.reason = "crash", f"the {role} crashed on the GPU: {summary(error)}"
    else:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        reason = f"cannot run the {role}: {summary(error)}"
        return Outcome("inconclusive", reason, "error", file if lines else None, lines[-1] if lines else None)
    return against


def rejected(role: str, message: str) -> Outcome:
    return Outcome("inconclusive", f"the {role} rejects this launch: {message}", "rejected")


def is_card_lost(error: BaseException) -> bool:
    text = str(error)
    return ("CUDA error" in text or "[CUDA]" in text) and "out of memory" not in text


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
