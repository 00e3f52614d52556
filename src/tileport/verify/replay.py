"""Takes one recorded launch through the original, the port and the compiler."""

import math
import uuid
from dataclasses import dataclass, replace
from typing import Any

from tileport.backends.chips import DEFAULT_ARCHITECTURE, FIRST_WITH_GATHER
from tileport.harness.generate.styles import HARSH
from tileport.harness.outcomes import GATHER_NOTE, UNMET, Caller, Outcome, Reference, Stop, excuse_fusion
from tileport.harness.session import Session, Task
from tileport.harness.workers import Mode, WorkerLost
from tileport.source.kernels import has_switch

# What the model is given of a launch that the card has run: all of so many programs, or else a sample, and a time.
_MOST_PROGRAMS, _SAMPLED_PROGRAMS, _MODEL_SECONDS = 1024, 8, 60


@dataclass
class Replay:
    task: Task
    outcome: Outcome
    is_evidence: bool = False  # the original wrote something other than NaN
    compiled_for: str | None = None
    owes_configs: bool = False  # the autotuner's other configs are yet to be compiled
    unmet: str | None = None  # with a switch: why this launch takes pointers, or "" if it ran descriptors too


class Replayer:
    """For one task, in any thread. `arch` is what a CPU run compiles for: None for the default, "none" for nothing."""

    tasks = "tileport.verify.worker:"  # another back end has its own, and gives each of them its `details`

    def __init__(self, session: Session, task: Task, mode: Mode, arch: str | None) -> None:
        self._session, self._task, self._mode, self._arch = session, task, mode, arch
        self._expectation = session.scratch / f"expected-{uuid.uuid4().hex}.npz"
        self._radii = self._expectation.with_suffix(".radii.npz")
        self._result = Replay(task, Outcome("inconclusive"))
        self._sample, self._timeout = task.sample, session.settings.timeout
        self._caller: Caller | None = None
        self.details: dict[str, Any] = {}
        self._takes_descriptors = False
        self._reference = Reference(False, [])  # of the latest comparison

    def run(self, *, defers_configs: bool = False) -> Replay:
        """Compiling every config takes longest, so a budget leaves that to `finish`, if there is time."""
        try:
            if problem := self._task.launch.problem:
                raise Stop(Outcome("inconclusive", f"the launch could not be recorded: {problem}"))
            if self._task.pair.port is None:
                raise Stop(Outcome("inconclusive", "the migrated tree has no kernel of this name in this file"))
            self._caller = self._ask("port" if self._task.launched_port else "original", "read_caller", self._mode)
            if isinstance(self._caller, Outcome):
                raise Stop(self._caller)
            outcome = self._on_card() if self._mode == "card" else self._compile(self._on_model())
            if defers_configs and len(self._caller.configs) > 1:
                self._result.owes_configs = outcome.verdict == "equal" and self._arch != "none"
            else:
                outcome = self._compile_configs(outcome)
            if outcome.verdict == "equal" and has_switch(self._task.pair.port.function):
                outcome = self._with_descriptors(outcome)
        except Stop as stop:
            outcome = stop.outcome
        finally:
            self._expectation.unlink(missing_ok=True)
            self._radii.unlink(missing_ok=True)
        self._result.outcome = outcome
        return self._result

    def finish(self) -> Replay:
        self._takes_descriptors = False
        try:
            outcome = self._compile_configs(self._result.outcome)
        except Stop as stop:
            outcome = stop.outcome
        return replace(self._result, outcome=outcome, owes_configs=False)

    def _with_descriptors(self, with_pointers: Outcome) -> Outcome:
        """Its other configs need no compiling: with one that fails, the switch takes pointers."""
        self._takes_descriptors = True
        outcome = self._ask("port", "try_switch", self._mode, caller=self._caller)
        outcome = outcome or (self._on_card() if self._mode == "card" else self._compile(self._on_model()))
        if outcome.fault in (UNMET, "resources"):
            self._result.unmet = outcome.reason
            return with_pointers
        self._result.unmet = ""
        outcome.reason = outcome.reason and f"with descriptors, {outcome.reason}"
        worst = max(outcome, with_pointers, key=lambda one: (one.verdict != "equal", one.largest_difference))
        return replace(worst, notes=[*with_pointers.notes, *outcome.notes])

    def _on_model(self) -> Outcome:
        """Bit for bit, unless the port turns out to add in another order."""
        outcome = self._compare("model")
        if outcome.differs_only_in_values and self._reference.reorderable:
            return self._compare("model", with_radii=True)
        return outcome

    def _on_card(self) -> Outcome:
        """The card cannot tell rounding from a small error. The model can, since no layout changes its sums."""
        outcome = excuse_fusion(self._compare("card"), lambda unfused: self._compare("card", unfused=unfused))
        reference, is_evidence = self._reference, self._result.is_evidence
        is_harsh = self._task.name.endswith(HARSH)
        may_be_rounding = outcome.differs_only_in_values and (reference.has_narrow_sum or is_harsh)
        if not (may_be_rounding or (outcome.reordered and reference.reorderable)):
            return outcome
        is_whole = math.prod(self._task.launch.grid) <= (_MOST_PROGRAMS if may_be_rounding else _SAMPLED_PROGRAMS)
        self._sample, self._timeout = 0 if is_whole else _SAMPLED_PROGRAMS, min(self._timeout, _MODEL_SECONDS)
        try:
            opinion = self._compare("model", with_radii=True) if may_be_rounding else self._on_model()
        except Stop as stop:
            opinion = stop.outcome
        finally:
            self._sample, self._timeout = 0, self._session.settings.timeout
            self._result.is_evidence = is_evidence
        # A sample's part of an atomic sum depends on which program does what.
        if opinion.differs_only_in_values and (is_whole or "atomic add" not in reference.reorderable):
            return replace(opinion, reason=f"under the hardware model, {opinion.reason}")
        if opinion.verdict != "equal":
            outcome.notes.append(f"the hardware model could not tell whether this is rounding: {opinion.reason}")
        elif may_be_rounding and is_harsh:
            reason = "its values make much of the card's last bits, and under the hardware model the kernels are equal"
            return Outcome("inconclusive", reason, "rejected")
        elif may_be_rounding:
            return self._compare("card", with_radii=True)
        return outcome

    def _compare(self, mode: Mode, *, unfused: bool = False, with_radii: bool = False) -> Outcome:
        both = {"caller": self._caller, "device": "cuda" if mode == "card" else "cpu", "unfused": unfused}
        both |= {"expectation": str(self._expectation), "radii": str(self._radii) * with_radii}
        reference = self._ask("original", "run_original", mode, **both)
        if isinstance(reference, Outcome):
            raise Stop(reference)
        outcome: Outcome = self._ask("port", "run_port", mode, **both, reference=reference)
        outcome.notes += reference.notes
        self._reference, self._result.is_evidence = reference, reference.is_evidence
        return outcome

    def _compile_configs(self, outcome: Outcome) -> Outcome:
        """An autotuner tries them all, and skips only those that fail a static assertion or do not fit."""
        arch = self._result.compiled_for or self._arch or DEFAULT_ARCHITECTURE.name
        mode: Mode = "card" if self._mode == "card" else "compile"  # those workers are there already
        if outcome.verdict != "equal" or arch == "none":
            return outcome
        failed: Outcome | dict[str, Outcome] = self._ask(
            "port", "compile_configs", mode, caller=self._caller, arch=arch
        )
        if isinstance(failed, Outcome):
            outcome.notes.append(f"the other autotune configs could not be compiled: {failed.reason}")
            return outcome
        control = self._ask("original", "compile_configs", mode, caller=self._caller, arch=arch) if failed else {}
        for config, failure in failed.items():
            failure.reason = f"with the config {config}, {failure.reason}"
            is_shared = isinstance(control, dict) and config in control
            if is_shared or (failure.verdict != "different" and self._task.launch.is_generated):
                outcome.notes.append(failure.reason + "; so it is with the original" * is_shared)
            else:
                return failure
        return outcome

    def _compile(self, outcome: Outcome) -> Outcome:
        """The interpreter runs much that the compiler refuses."""
        arch = self._arch or (FIRST_WITH_GATHER if GATHER_NOTE in outcome.notes else DEFAULT_ARCHITECTURE).name
        if arch == "none" or not (outcome.verdict == "equal" or outcome.fault == "error"):
            return outcome
        failure: Outcome | None = self._ask("port", "compile_form", "compile", caller=self._caller, arch=arch)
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
            control = self._ask("original", "compile_form", "compile", caller=self._caller, arch=arch)
            if control and control.fault == failure.fault == "resources":  # an autotuner would skip this config
                outcome.notes.append(f"the first config fits neither kernel on {arch}")
                return outcome
            if control and control.fault == failure.fault == "compile-error":
                failure.verdict, failure.reason = "inconclusive", f"{failure.reason}; nor does the original"
        failure.reason = f"for {arch}, {failure.reason}"
        failure.file, failure.line = failure.file or outcome.file, failure.line or outcome.line
        return failure

    def _ask(self, role: str, task: str, mode: Mode, **details: Any) -> Any:
        session, pair, settings = self._session, self._task.pair, self._session.settings
        kernel = pair.port if role == "port" else pair.original
        assert kernel
        form = replace(kernel.form, takes_descriptors=self._takes_descriptors and role == "port")
        details |= self.details
        job = session.job(self.tasks + task, form, [pair.original, kernel], role, self._task.name, **details)
        python = settings.port_python if role == "port" else settings.original_python
        try:
            return session.pool(python, mode).ask(replace(job, sample=self._sample), self._timeout)
        except WorkerLost as lost:
            doing = "compiling" if mode == "compile" else "running"
            raise Stop(Outcome("inconclusive", f"the worker ended while {doing} the {role}: {lost}", "error")) from lost
