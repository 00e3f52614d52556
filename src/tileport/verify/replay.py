"""Takes one recorded launch through the original, the port and the compiler."""

import uuid
from dataclasses import dataclass, replace
from typing import Any

from tileport.backends.chips import DEFAULT_ARCHITECTURE, FIRST_WITH_GATHER
from tileport.harness.outcomes import GATHER_NOTE, Outcome, Stop, excuse_fusion
from tileport.harness.session import Session, Task
from tileport.harness.workers import Mode, WorkerLost

_TASKS = "tileport.verify.worker:"


@dataclass
class Replay:
    task: Task
    outcome: Outcome
    is_evidence: bool = False  # the original wrote something other than NaN
    compiled_for: str | None = None


class Replayer:
    """For one task, in any thread. `arch` is what a CPU run compiles for: None for the default, "none" for nothing."""

    def __init__(self, session: Session, task: Task, mode: Mode, arch: str | None) -> None:
        self._session, self._task, self._mode, self._arch = session, task, mode, arch
        self._expectation = session.scratch / f"expected-{uuid.uuid4().hex}.npz"
        self._result = Replay(task, Outcome("inconclusive"))

    def run(self) -> Replay:
        try:
            if problem := self._task.launch.problem:
                raise Stop(Outcome("inconclusive", f"the launch could not be recorded: {problem}"))
            if self._task.pair.port is None:
                raise Stop(Outcome("inconclusive", "the migrated tree has no kernel of this name in this file"))
            outcome = self._compare(False)
            outcome = excuse_fusion(outcome, self._compare) if self._mode == "card" else self._compile(outcome)
        except Stop as stop:
            outcome = stop.outcome
        finally:
            self._expectation.unlink(missing_ok=True)
        self._result.outcome = outcome
        return self._result

    def _compare(self, unfused: bool) -> Outcome:
        device = "cuda" if self._mode == "card" else "cpu"
        both = {"device": device, "unfused": unfused, "expectation": str(self._expectation)}
        reference = self._ask("original", "run_original", **both)
        if isinstance(reference, Outcome):
            raise Stop(reference)
        was_launched = self._task.launched_port
        outcome: Outcome = self._ask("port", "run_port", **both, reference=reference, was_launched=was_launched)
        outcome.notes += reference.notes
        self._result.is_evidence = reference.is_evidence
        return outcome

    def _compile(self, outcome: Outcome) -> Outcome:
        """The interpreter runs much that the compiler refuses."""
        arch = self._arch or (FIRST_WITH_GATHER if GATHER_NOTE in outcome.notes else DEFAULT_ARCHITECTURE).name
        if arch == "none" or not (outcome.verdict == "equal" or outcome.fault == "error"):
            return outcome
        failure: Outcome | None = self._ask("port", "compile_form", arch=arch)
        if failure is None:
            self._result.compiled_for = arch
            return outcome
        needs_gather = f"requires .target {FIRST_WITH_GATHER.name}" in failure.reason
        if not self._arch and arch != FIRST_WITH_GATHER.name and needs_gather:
            outcome.notes.append(GATHER_NOTE)  # this launch skipped the gather, so the model did not see it
            return self._compile(outcome)
        if failure.fault == "error" == outcome.fault:
            return outcome
        if outcome.verdict == "equal":
            control = self._ask("original", "compile_form", arch=arch)
            if control and control.fault == failure.fault == "resources":  # an autotuner would skip this config
                outcome.notes.append(f"the first config fits neither kernel on {arch}")
                return outcome
            if control and control.fault == failure.fault == "compile-error":
                failure.verdict, failure.reason = "inconclusive", f"{failure.reason}; nor does the original"
        failure.reason = f"for {arch}, {failure.reason}"
        failure.file, failure.line = failure.file or outcome.file, failure.line or outcome.line
        return failure

    def _ask(self, role: str, task: str, **details: Any) -> Any:
        session, pair, settings = self._session, self._task.pair, self._session.settings
        kernel = pair.port if role == "port" else pair.original
        assert kernel
        job = session.job(_TASKS + task, kernel.form, [pair.original, kernel], role, self._task.name, **details)
        python = settings.port_python if role == "port" else settings.original_python
        mode = "compile" if task == "compile_form" else self._mode
        try:
            return session.pool(python, mode).ask(replace(job, sample=self._task.sample), settings.timeout)
        except WorkerLost as lost:
            doing = "compiling" if mode == "compile" else "running"
            raise Stop(Outcome("inconclusive", f"the worker ended while {doing} the {role}: {lost}", "error")) from lost
