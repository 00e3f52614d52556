"""Takes one recorded launch through the simulator, and through Ascend's compiler if that is installed."""

import ast
from dataclasses import replace
from pathlib import Path

from tileport.ascend.analysis.configurations import as_configuration
from tileport.ascend.analysis.signatures import signatures
from tileport.ascend.lint import trace_for_lints
from tileport.ascend.rewrite.dialect import in_dialect
from tileport.ascend.toolchain.compiler import AscendCompileError, AscendCompiler
from tileport.ascend.verifying.launches import (
    changed_constants,
    covers_its_channels,
    for_fused,
    for_original,
    grid_parameters,
    new_block,
)
from tileport.backends.ascend import Chip
from tileport.diagnostics.messages import Refusal
from tileport.harness.outcomes import Outcome
from tileport.harness.pairing import Pair
from tileport.harness.recording import RecordedLaunch
from tileport.harness.session import Session, Task
from tileport.source.modules import Function
from tileport.verify.replay import Replay, Replayer

_NOT_INSTALLED = "it was not compiled: that needs bishengir-compile on PATH, and an --arch other than none"


def changed_pairs(pairs: list[Pair]) -> list[Pair]:
    """A fused file is a copy, so it also holds the kernels that `fuse` left alone."""
    changed = [p for p in pairs if p.port and ast.dump(p.original.function.node) != ast.dump(p.port.function.node)]
    return changed or pairs


class Npu:
    """What the replays of one run share."""

    def __init__(self, chip: Chip, compiler: AscendCompiler | None) -> None:
        self.chip, self.compiler = chip, compiler
        self._failures: dict[tuple[Function, str], Outcome | None] = {}

    def replayer(self, session: Session, task: Task) -> Replayer:
        return _Replayer(self, session, task)

    def failure(self, kernel: Function, launch: RecordedLaunch, is_original: bool) -> Outcome | None:
        """Why the launch does not compile. Launches that differ only in run-time values are compiled once."""
        assert self.compiler is not None
        try:
            trace = trace_for_lints(kernel)
        except Refusal as refusal:
            return Outcome("inconclusive", f"it was not compiled: {refusal.message}")
        (one,) = signatures(trace, [as_configuration(launch)])
        if unknown := [name for name in (*one.missing, *one.guessed) if name in launch.arguments]:
            return Outcome("inconclusive", f"it was not compiled: `{unknown[0]}` cannot be given to the compiler")
        # Whatever the launch leaves out has a default, which the compiler reads itself.
        constants = {name: value for name, value in one.constants.items() if name in launch.arguments}
        types = {name: dtype for name, dtype in one.types.items() if name in launch.arguments}
        if (key := (kernel, repr((types, constants)))) not in self._failures:
            path, text = Path(kernel.module.source.path), in_dialect(trace) if is_original else None
            try:
                plan = self.compiler.compile(path, kernel.name, types, constants, self.chip, text).plan
                reason = f"it needs {plan.bytes:,} bytes of UB, and there are {self.chip.ub_bytes:,}"
                self._failures[key] = Outcome("different", reason, "resources") if plan.overflow else None
            except AscendCompileError as error:
                self._failures[key] = Outcome("different", error.summary, "compile-error")
        return self._failures[key]


class _Replayer(Replayer):
    tasks = "tileport.ascend.verifying.worker:"

    def __init__(self, npu: Npu, session: Session, task: Task) -> None:
        super().__init__(session, task, "model", "none")
        self.npu, self.original = npu, task.pair.original.function
        self.fused = task.pair.port.function if task.pair.port else self.original
        self.grid = grid_parameters(self.original, self.fused)
        block = None if task.launched_port else new_block(self.original, self.fused)
        self.block = block if block and covers_its_channels(task.launch, block) else None
        self.details = {"chip": npu.chip.name, "grid": self.grid, "block": self.block}

    def run(self, *, defers_configs: bool = False) -> Replay:
        """The simulator runs much that the compiler refuses."""
        result, npu = super().run(), self.npu
        launch, outcome = result.task.launch, result.outcome
        if outcome.verdict != "equal":
            return result
        if (changed := changed_constants(self.original, self.fused)) and not new_block(self.original, self.fused):
            values = ", ".join(sorted(f"{name}={value!r}" for name, own in changed.items() for value in own))
            reason = f"the fused file launches it with {values}, and only a block of channels and its grid may change"
            return replace(result, outcome=Outcome("inconclusive", reason))
        if npu.compiler is None:
            outcome.notes.append(_NOT_INSTALLED)
            return result
        failure = npu.failure(self.fused, for_fused(launch, self.grid, npu.chip.vector_cores, self.block), False)
        if failure is None:
            return replace(result, compiled_for=npu.chip.name)
        reason = f"for {npu.chip.name}, {failure.reason}"
        if failure.verdict != "different" or launch.is_generated:  # its sizes were not chosen to suit the chip
            outcome.notes.append("with generated sizes, " * launch.is_generated + reason)
            return result
        control = npu.failure(self.original, for_original(launch, self.grid), True)
        if control is not None and control.fault == failure.fault:
            return replace(
                result, outcome=Outcome("inconclusive", f"{reason}; so it is with the original", failure.fault)
            )
        return replace(result, outcome=replace(failure, reason=reason))
