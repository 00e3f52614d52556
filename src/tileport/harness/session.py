"""One run of a command that needs launches: records them, generates them or reads them back, and owns the workers."""

import ctypes
import functools
import itertools
import json
import math
import os
import shlex
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from tileport.backends.chips import FIRST_TMA_CAPABILITY
from tileport.harness.command import Ending, run_command
from tileport.harness.jobs import FormFile, Job
from tileport.harness.kernels import Kernel
from tileport.harness.outcomes import Outcome
from tileport.harness.pacing import BUDGET, FAILED_TEST
from tileport.harness.pairing import Pair
from tileport.harness.recording import CommandRun, RecordedLaunch, Recording
from tileport.harness.workers import Mode, Pool, Python, WorkerLost, side_by_side
from tileport.harness.workload import Settings, Workload

NEEDS_A_GPU = f"needs an NVIDIA GPU of sm_{FIRST_TMA_CAPABILITY} or later, and a torch that can use it"
_GENERATE = "tileport.harness.generate.search:generate"
OUT_OF_TIME = "the budget ran out"
# Shares of what is left of a budget. A replay takes longer than the command's own run, but has all the workers.
_KEPT_FOR_ONE_WORKER, _GENERATORS_SHARE = 0.6, 0.4
_GRACE = 0.08  # for a command to end by itself


@dataclass(eq=False)
class Task:
    """A launch of the recording, and a pair that it belongs to."""

    pair: Pair
    name: str
    launch: RecordedLaunch
    launched_port: bool
    repeats: int = 0  # later launches of the same form, which were not recorded
    run: CommandRun = field(default_factory=CommandRun)
    sample: int = 0  # if a budget leaves time for only so many of its programs


class Session(ExitStack):
    """Leaving it stops its workers and removes its scratch folder."""

    def __init__(self, workload: Workload, settings: Settings) -> None:
        super().__init__()
        self.workload, self.settings = workload, settings
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tileport-"))).resolve()
        self.recording = Recording(workload.folder or self.scratch / "recording")
        self.problems = list(workload.unreadable)  # what went wrong outside any kernel
        self.setbacks: dict[Pair, str] = {}  # why no launch could be generated, or ""
        self.endings: list[Ending] = []  # of the commands
        # Where the commands found their modules. This is kept out of the recording, which must not steer imports.
        self.search_path = [os.getcwd()] if workload.unscripted else []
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
        return Job(task, form, role, str(self.recording.folder.resolve()), launch, self.search_path, files, details)

    def open_recording(self) -> None:
        """Raises InputError for a folder that cannot take a new recording, or that holds a damaged one."""
        if self.workload.commands or self.workload.unscripted:
            self.recording.create()
        self.recording.launches()

    def collect_launches(self, *, on_gpu: bool, news: Callable[[], str] = str) -> None:
        """Runs the commands with the recorder switched on, then generates launches for the unscripted kernels.

        `news` is asked again and again while a command runs, for a line to show.
        """
        commands, pairs = self.workload.commands, self.workload.unscripted
        share = 1 - _KEPT_FOR_ONE_WORKER / math.sqrt(self.settings.jobs)
        for number, command in enumerate(commands):
            self.endings.append(ending := self._record(command, on_gpu, share / (len(commands) - number), news))
            if ending.status:
                self.problems.append(
                    f"`{shlex.join(command)}` exited with status {ending.status}, so it may have missed launches"
                )
            elif ending.status is None and (failed := self.scratch / FAILED_TEST).exists():
                self.problems.append(f"{failed.read_text('utf-8')} failed before the budget stopped the command")
        found = [folder for file in sorted(self.scratch.glob("path-*.json")) for folder in json.loads(file.read_text())]
        self.search_path = [*dict.fromkeys(found), *self.search_path]
        if self.workload.fills_gaps:
            reached = {task.pair for task in self.tasks()}
            pairs = [p for p in self.workload.pairs if p.is_rewritten and p.port and not (p.is_helper or p in reached)]
        # Always under the model, which alone can tell that a launch is sound.
        pool = self.pool(self.settings.original_python, "model").grow(min(len(pairs), self.settings.jobs))
        deadline = self._deadline(_GENERATORS_SHARE)
        reasons = side_by_side(lambda item: self._generate(pool, deadline, *item), list(enumerate(pairs)), pool.size)
        self.setbacks = dict(zip(pairs, reasons, strict=True))

    def _deadline(self, share: float) -> float:
        return self.settings.budget.deadline(share) if self.settings.budget else math.inf

    def tasks(self) -> list[Task]:
        """One for each distinct launch and each pair that it belongs to."""
        pairs, tasks = self.workload.pairs, dict[tuple[int, str], Task]()
        by_name: dict[str, list[tuple[int, Kernel]]] = {}
        for number, kernel in self._watched():
            by_name.setdefault(kernel.name, []).append((number, kernel))
        # A launch that was generated for one port need not suit another port of the same kernel.
        owners = {_generated_name(number): pair for number, pair in enumerate(self.setbacks)}
        for name, launch in self.recording.launches().items():
            # A saved recording may come from another checkout, so the longest common end of the paths decides.
            scored = [(_common_end(one.file, launch.file), n, one) for n, one in by_name.get(launch.kernel, ())]
            best = max((score for score, _, _ in scored), default=0)
            for score, number, kernel in scored:
                if score == best > 0 and owners.get(name.rpartition("-")[0], pairs[number]) is pairs[number]:
                    task = Task(pairs[number], name, launch, launched_port=kernel is pairs[number].port)
                    kept = tasks.setdefault((number, json.dumps(asdict(launch))), task)
                    kept.repeats += self.recording.repeats(name)
                    kept.run = self.recording.run(kept.name)
        return list(tasks.values())

    def _watched(self) -> list[tuple[int, Kernel]]:
        """The kernels that a command may launch, each with the number of its pair."""
        workload = self.workload
        # A budget is not spent on comparing kernels with themselves.
        is_choosy = self.settings.budget and any(pair.is_rewritten for pair in workload.pairs)
        sides = [workload.runs_port] if workload.is_package else [False, True]
        return [
            (number, kernel)
            for number, pair in enumerate(workload.pairs)
            for kernel in filter(None, (pair.port if is_port else pair.original for is_port in sides))
            if pair.is_rewritten or not is_choosy
        ]

    def _record(self, command: Sequence[str], on_gpu: bool, share: float, news: Callable[[], str]) -> Ending:
        recorder_settings = {
            "recording": str(self.recording.folder.resolve()),
            "watched": [(kernel.form.file, kernel.name) for _, kernel in self._watched()],
            "repeats": self.settings.repeats,
            "autotune": self.settings.autotune,
            "tries_grids": self.settings.tries_grids,
        }
        settings_file = self.scratch / "recorder.json"
        settings_file.write_text(json.dumps(recorder_settings))
        python = self.settings.port_python if self.workload.runs_port else self.settings.original_python
        environment = python.environment(interpret=not on_gpu)
        environment["TILEPORT_RECORDER"] = str(settings_file)
        if self.workload.wrappers:  # a wrapper may import its kernel as `kernels.name.original`
            environment["PYTHONPATH"] += os.pathsep + os.getcwd()
        if self.settings.budget:
            environment[BUDGET] = f"{self._deadline(1)} {share}"
            plugins = [environment.get("PYTEST_PLUGINS"), "tileport.harness.scheduling"]
            environment["PYTEST_PLUGINS"] = ",".join(filter(None, plugins))
        sys.stderr.flush()
        known, at_the_latest = self.recording.count(), self._deadline(1 - _GRACE)
        first_launch = functools.cache(lambda: self._deadline(share + _GRACE))  # from then on, its share runs

        def deadline() -> float:
            has_launched = at_the_latest < math.inf and self.recording.count() > known
            return first_launch() if has_launched else at_the_latest

        return run_command(command, environment, deadline, news)

    def _generate(self, pool: Pool, deadline: float, number: int, pair: Pair) -> str:
        """Adds launches of the pair to the recording. Returns why there are none, if so."""
        assert pair.port
        if (left := deadline - time.time()) <= 0:
            return OUT_OF_TIME
        original, port, name = pair.original, pair.port, _generated_name(number)
        details = {"port": port.form, "line": original.line, "name": name, "count": self.settings.launches}
        job = self.job(_GENERATE, original.form, [original, port], "original", "", **details)
        try:
            answer = pool.ask(
                replace(job, search_path=[*self.search_path, os.getcwd()]), min(self.settings.timeout, left)
            )
        except WorkerLost as lost:
            return OUT_OF_TIME if time.time() > deadline else f"the worker ended: {lost}"
        return answer.reason if isinstance(answer, Outcome) else str(answer)


def _generated_name(number: int) -> str:
    return f"generated-{number:05}"


def why_unlaunched(setback: str | None) -> str:
    if setback == OUT_OF_TIME:
        return setback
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
