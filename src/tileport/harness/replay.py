"""Takes one recorded launch through the original, the port and the compiler."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tileport.harness.fma_tolerance import excuse_fusion
from tileport.harness.kernels import Kernel
from tileport.harness.outcomes import GATHER_NOTE, Outcome, Stop
from tileport.harness.processes import Mode, Python, Worker, WorkerLost
from tileport.harness.recording import RecordedLaunch, Recording
from tileport.harness.settings import Settings
from tileport.verify.pairing import Pair


@dataclass
class Task:
    pair: Pair
    name: str
    launch: RecordedLaunch
    launched_port: bool
    repeats: int = 0  # later launches of the same form, which were not recorded
    # Filled in by the replay.
    outcome: Outcome | None = None
    is_evidence: bool = False
    compiled_for: str | None = None

    @property
    def is_bad_guess(self) -> bool:
        """A generated launch that the original cannot take, or that the port says it does not, proves nothing."""
        outcome = self.outcome
        if not self.launch.is_generated or outcome is None or outcome.verdict != "inconclusive":
            return False
        return outcome.fault in ("compile-error", "resources", "rejected", "race")


class Crew:
    """The workers of one thread. A lost worker is replaced when it is next needed."""

    def __init__(self, settings: Settings, recording: Recording, expectation_file: Path) -> None:
        self._settings, self._recording, self._expectation_file = settings, recording, expectation_file
        self._workers: dict[tuple[Python, Mode], Worker] = {}
        self._is_dismissed = False

    def worker(self, python: Python, mode: Mode) -> Worker:
        if self._is_dismissed:
            raise KeyboardInterrupt
        worker = self._workers.get((python, mode))
        if worker is None or worker.is_spent:
            if worker:
                worker.close()
            worker = self._workers[python, mode] = Worker(python, mode)
        return worker

    def start(self, mode: Mode) -> None:
        self.worker(self._settings.original_python, mode)
        self.worker(self._settings.port_python, mode)
        if mode == "model" and self._settings.arch != "none":
            self.worker(self._settings.port_python, "compile")

    def interrupt(self) -> None:
        self._is_dismissed = True
        for worker in list(self._workers.values()):
            worker.stop()

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def generate(self, pair: Pair, name: str) -> str:
        """Add launches of the pair to the recording. Returns why there are none, if so."""
        assert pair.port
        original, port = str(pair.original.file.resolve()), str(pair.port.file.resolve())
        job = {
            "recording": str(self._recording.folder.resolve()),
            "launches": self._settings.launches,
            "name": name,
            "role": "original",
            "file": original,
            "kernel": pair.original.name,
            "line": pair.original.line,
            "port_file": port,
            "port_kernel": pair.port.name,
            "search_path": [os.getcwd()],
            "related_files": [original] if self._settings.original_python.modules else [original, port],
        }
        try:
            answer = self.worker(self._settings.original_python, "model").ask(job, self._settings.timeout)
        except WorkerLost as lost:
            if self._is_dismissed:
                raise KeyboardInterrupt from lost
            return f"the worker ended: {lost}"
        if "outcome" in answer:
            return str(answer["outcome"]["reason"])
        return "" if answer["launches"] else str(answer["setback"])

    def replay(self, task: Task, mode: Mode, search_path: list[str]) -> None:
        job = {
            "recording": str(self._recording.folder.resolve()),
            "launch": task.name,
            "expectation": str(self._expectation_file),
            "search_path": search_path,
            "was_launched": task.launched_port,
            "unfused": False,
        }
        try:
            if task.launch.problem:
                raise Stop(Outcome("inconclusive", f"the launch could not be recorded: {task.launch.problem}"))
            if task.pair.port is None:
                raise Stop(Outcome("inconclusive", "the migrated tree has no kernel of this name in this file"))
            outcome = self._compare(task, mode, job)
            if mode == "card":
                task.outcome = excuse_fusion(outcome, lambda off: self._compare(task, mode, {**job, "unfused": off}))
            else:
                task.outcome = self._compile(task, job, outcome)
        except Stop as stop:
            task.outcome = stop.outcome
        finally:
            self._expectation_file.unlink(missing_ok=True)

    def _compare(self, task: Task, mode: Mode, job: dict[str, Any]) -> Outcome:
        answer = self._ask(task, "original", mode, job)
        if "outcome" in answer:
            raise Stop(Outcome(**answer["outcome"]))
        reference = answer["reference"]
        outcome = Outcome(**self._ask(task, "port", mode, {**job, "reference": reference})["outcome"])
        outcome.notes += reference["notes"]
        task.is_evidence = reference["is_evidence"]
        return outcome

    def _compile(self, task: Task, job: dict[str, Any], outcome: Outcome) -> Outcome:
        """The interpreter runs much that the compiler refuses."""
        arch = self._settings.arch or ("sm_100" if GATHER_NOTE in outcome.notes else "sm_90")
        if arch == "none" or not (outcome.verdict == "equal" or outcome.fault == "error"):
            return outcome
        answer = self._ask(task, "port", "compile", {**job, "arch": arch})
        if "outcome" not in answer:
            task.compiled_for = arch
            return outcome
        failure = Outcome(**answer["outcome"])
        if not self._settings.arch and arch == "sm_90" and "requires .target sm_100" in failure.reason:
            outcome.notes.append(GATHER_NOTE)  # this launch skipped the gather, so the model did not see it
            return self._compile(task, job, outcome)
        if failure.fault == "error" == outcome.fault:
            return outcome
        if outcome.verdict == "equal":
            control = self._ask(task, "original", "compile", {**job, "arch": arch}).get("outcome")
            if control and control["fault"] == failure.fault == "resources":  # an autotuner would skip this config
                outcome.notes.append(f"the first config fits neither kernel on {arch}")
                return outcome
            if control and control["fault"] == failure.fault == "compile-error":
                failure.verdict, failure.reason = "inconclusive", f"{failure.reason}; nor does the original"
        failure.reason = f"for {arch}, {failure.reason}"
        failure.file, failure.line = failure.file or outcome.file, failure.line or outcome.line
        return failure

    def _ask(self, task: Task, role: str, mode: Mode, job: dict[str, Any]) -> dict[str, Any]:
        is_port = role == "port"
        kernel: Kernel | None = task.pair.port if is_port else task.pair.original
        assert kernel
        python = self._settings.port_python if is_port else self._settings.original_python
        file = str(kernel.file.resolve())
        related = [file] if python.modules else [str(task.pair.original.file.resolve()), file]
        job = {**job, "role": role, "file": file, "kernel": kernel.name, "related_files": related}
        try:
            return self.worker(python, mode).ask(job, self._settings.timeout)
        except WorkerLost as lost:
            if self._is_dismissed:
                raise KeyboardInterrupt from lost
            doing = "compiling" if mode == "compile" else "running"
            raise Stop(Outcome("inconclusive", f"the worker ended while {doing} the {role}: {lost}", "error")) from lost
