"""One run of a command that needs launches: records them, generates them or reads them back, and owns the workers."""

import ctypes
import itertools
import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from tileport.backends.chips import FIRST_TMA_CAPABILITY
from tileport.errors import InputError
from tileport.harness.jobs import FormFile, Job
from tileport.harness.kernels import Kernel
from tileport.harness.outcomes import Outcome
from tileport.harness.pairing import Pair
from tileport.harness.recording import RecordedLaunch, Recording
from tileport.harness.workers import Mode, Pool, Python, WorkerLost, side_by_side
from tileport.harness.workload import Settings, Workload

NEEDS_A_GPU = f"needs an NVIDIA GPU of sm_{FIRST_TMA_CAPABILITY} or later, and a torch that can use it"
_GENERATE = "tileport.harness.generate.search:generate"


@dataclass(eq=False)
class Task:
    """A launch of the recording, and a pair that it belongs to."""

    pair: Pair
    name: str
    launch: RecordedLaunch
    launched_port: bool
    repeats: int = 0  # later launches of the same form, which were not recorded


class Session(ExitStack):
    """Leaving it stops its workers and removes its scratch folder."""

    def __init__(self, workload: Workload, settings: Settings) -> None:
        super().__init__()
        self.workload, self.settings = workload, settings
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tileport-"))).resolve()
        self.recording = Recording(workload.folder or self.scratch / "recording")
        self.problems = list(workload.unreadable)  # what went wrong outside any kernel
        self.setbacks: dict[Pair, str] = {}  # why no launch could be generated, or ""
        # Where the commands found their modules. This is kept out of the recording, which must not steer imports.
        self._search_path = [os.getcwd()] if workload.unscripted else []
        self._pools: dict[tuple[Python, Mode], Pool] = {}
        self._lock = threading.Lock()

    def pool(self, python: Python, mode: Mode) -> Pool:
        with self._lock:
            if (python, mode) not in self._pools:
                self._pools[python, mode] = Pool(python, mode)
                self.callback(self._pools[python, mode].close)
            return self._pools[python, mode]

    def job(
        self, task: str, form: FormFile, related: Sequence[Kernel], role: str, launch: str, /, **details: Any
    ) -> Job:
        """`form` may import from the packages of `related` kernels. A copy of a package imports only itself."""
        files = [form.file] if self.workload.is_package else [kernel.form.file for kernel in related]
        return Job(task, form, role, str(self.recording.folder.resolve()), launch, self._search_path, files, details)

    def open_recording(self) -> None:
        """Raises InputError for a folder that cannot take a new recording, or that holds a damaged one."""
        if self.workload.commands or self.workload.unscripted:
            self.recording.create()
        self.recording.launches()

    def collect_launches(self, *, on_gpu: bool) -> None:
        """Runs the commands with the recorder switched on, then generates launches for the unscripted kernels."""
        for command in self.workload.commands:
            if status := self._record(command, on_gpu):
                self.problems.append(
                    f"`{shlex.join(command)}` exited with status {status}, so it may have missed launches"
                )
        found = [folder for file in sorted(self.scratch.glob("path-*.json")) for folder in json.loads(file.read_text())]
        self._search_path = [*dict.fromkeys(found), *self._search_path]
        pairs = self.workload.unscripted
        # Always under the model, which alone can tell that a launch is sound.
        pool = self.pool(self.settings.original_python, "model").grow(min(len(pairs), self.settings.jobs))
        reasons = side_by_side(lambda item: self._generate(pool, *item), list(enumerate(pairs)), pool.size)
        self.setbacks = dict(zip(pairs, reasons, strict=True))

    def tasks(self) -> list[Task]:
        """One for each distinct launch and each pair that it belongs to."""
        pairs, tasks = self.workload.pairs, dict[tuple[int, str], Task]()
        by_name: dict[str, list[tuple[int, Kernel]]] = {}
        for number, kernel in self._watched():
            by_name.setdefault(kernel.name, []).append((number, kernel))
        for name, launch in self.recording.launches().items():
            # A saved recording may come from another checkout, so the longest common end of the paths decides.
            scored = [(_common_end(one.file, launch.file), n, one) for n, one in by_name.get(launch.kernel, ())]
            best = max((score for score, _, _ in scored), default=0)
            for score, number, kernel in scored:
                if score == best > 0:
                    task = Task(pairs[number], name, launch, launched_port=kernel is pairs[number].port)
                    kept = tasks.setdefault((number, json.dumps(asdict(launch))), task)
                    kept.repeats += self.recording.repeats(name)
        return list(tasks.values())

    def _watched(self) -> list[tuple[int, Kernel]]:
        """The kernels that a command may launch, each with the number of its pair."""
        return [
            (number, kernel)
            for number, pair in enumerate(self.workload.pairs)
            for kernel in filter(None, (pair.original, None if self.workload.is_package else pair.port))
        ]

    def _record(self, command: Sequence[str], on_gpu: bool) -> int:
        """Returns the command's exit status. Its output goes to standard error, which leaves the report alone."""
        recorder_settings = {
            "recording": str(self.recording.folder.resolve()),
            "watched": [(kernel.form.file, kernel.name) for _, kernel in self._watched()],
            "repeats": self.settings.repeats,
            "autotune": self.settings.autotune,
        }
        settings_file = self.scratch / "recorder.json"
        settings_file.write_text(json.dumps(recorder_settings))
        environment = self.settings.original_python.environment(interpret=not on_gpu)
        environment["TILEPORT_RECORDER"] = str(settings_file)
        if self.workload.wrappers:  # a wrapper may import its kernel as `kernels.name.original`
            environment["PYTHONPATH"] += os.pathsep + os.getcwd()
        sys.stderr.flush()
        try:
            return subprocess.run(command, env=environment, stdout=2, check=False).returncode
        except OSError as error:
            raise InputError(f"cannot run {command[0]}: {error.strerror}") from error

    def _generate(self, pool: Pool, number: int, pair: Pair) -> str:
        """Adds launches of the pair to the recording. Returns why there are none, if so."""
        assert pair.port
        original, port, name = pair.original, pair.port, f"generated-{number:05}"
        details = {"port": port.form, "line": original.line, "name": name, "count": self.settings.launches}
        job = self.job(_GENERATE, original.form, [original, port], "original", "", **details)
        try:
            answer = pool.ask(replace(job, search_path=[os.getcwd()]), self.settings.timeout)
        except WorkerLost as lost:
            return f"the worker ended: {lost}"
        return answer.reason if isinstance(answer, Outcome) else str(answer)


def why_unlaunched(setback: str | None) -> str:
    if setback:
        return f"no sound launch could be generated ({setback}); give a command after `--`"
    return "no launch reached it"


def has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _common_end(file: Path, recorded: str) -> int:
    parts = zip(reversed(file.resolve().parts), reversed(Path(recorded).parts), strict=False)
    return len(list(itertools.takewhile(lambda both: both[0] == both[1], parts)))
