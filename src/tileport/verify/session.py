"""One run of verify: record, replay on all cores, and gather the verdicts."""

import ctypes
import itertools
import json
import os
import queue
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from tileport.errors import InputError
from tileport.harness import command
from tileport.harness.kernels import Kernel
from tileport.harness.outcomes import Outcome
from tileport.harness.processes import Mode
from tileport.harness.recording import Recording
from tileport.harness.replay import Crew, Task
from tileport.harness.settings import Settings
from tileport.verify.pairing import Pair, Subject
from tileport.verify.verdicts import Report, judge

_LAUNCHES_WORTH_A_WORKER = 8  # a worker takes seconds to import torch
_T = TypeVar("_T")


def verify(
    subject: Subject,
    commands: Sequence[Sequence[str]],
    folder: Path | None,
    settings: Settings,
    progress: Callable[[int, int], None],
) -> Report:
    """Record `commands` into `folder`, or into a temporary one. Launches are generated for `subject.unscripted`.

    With neither, `folder` holds a recording.
    """
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tileport-")))
        recording = Recording(folder or scratch / "recording")
        if commands or subject.unscripted:
            recording.create()
        recording.launches()  # a bad one fails before any worker starts
        crews = [Crew(settings, recording, scratch / f"expected-{number}.npz") for number in range(settings.jobs)]
        for crew in crews:
            cleanup.callback(crew.close)
        gpu = _choose_gpu(crews[0], settings)
        mode: Mode = "card" if gpu else "model"
        for crew in crews[: len(subject.pairs) if gpu else 1]:
            crew.start(mode)

        problems = list(subject.unreadable)
        problems += command.record_all(commands, subject, recording, settings, scratch, on_gpu=bool(gpu))
        setbacks = generate_launches(subject.unscripted, crews)
        pythons = (settings.original_python, settings.port_python)
        original_triton, port_triton = (crews[0].worker(python, mode).greeting()["triton"] for python in pythons)
        tasks = tasks_of(subject, recording)
        wanted = max(len({task.pair for task in tasks}), len(tasks) // _LAUNCHES_WORTH_A_WORKER, 1)
        search_path = command.search_path(scratch) + [os.getcwd()] * bool(subject.unscripted)
        was_interrupted = False
        try:
            _replay_all(tasks, crews[:wanted], mode, search_path, progress)
        except KeyboardInterrupt:
            was_interrupted = True
            for task in tasks:
                task.outcome = task.outcome or Outcome("inconclusive", "the replay was interrupted")
    kernels = judge(subject, tasks, setbacks)
    return Report(gpu, original_triton, port_triton, kernels, problems, subject.is_package, was_interrupted)


def generate_launches(pairs: list[Pair], crews: list[Crew]) -> dict[Pair, str]:
    """Always under the model, which alone can tell that a launch is sound. Returns the reasons for failure."""
    setbacks: dict[Pair, str] = {}

    def generate(crew: Crew, number: int) -> None:
        setbacks[pairs[number]] = crew.generate(pairs[number], f"generated-{number:05}")

    if pairs:
        _share_out(range(len(pairs)), crews[: len(pairs)], generate, lambda *_: None)
    return setbacks


def _choose_gpu(crew: Crew, settings: Settings) -> str | None:
    if settings.device == "cpu" or (settings.device == "auto" and os.environ.get("TRITON_INTERPRET") == "1"):
        return None
    gpu = None
    if has_cuda_driver():
        workers = [crew.worker(python, "card") for python in (settings.original_python, settings.port_python)]
        gpus = [worker.greeting()["gpu"] for worker in workers]
        gpu = gpus[0] if all(gpus) else None
    if gpu is None and settings.device == "cuda":
        raise InputError("--device cuda needs an NVIDIA GPU of sm_90 or later, and a torch that can use it")
    if gpu is None:
        crew.close()
    return gpu


def has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def tasks_of(subject: Subject, recording: Recording) -> list[Task]:
    """One task for each distinct launch and each pair that it belongs to."""
    tasks: dict[tuple[int, str], Task] = {}
    by_name: dict[str, list[tuple[int, Kernel]]] = {}
    for number, pair in enumerate(subject.pairs):
        for kernel in filter(None, (pair.original, None if subject.is_package else pair.port)):
            by_name.setdefault(kernel.name, []).append((number, kernel))
    for name, launch in recording.launches().items():
        # A saved recording may come from another checkout, so the longest common end of the paths decides.
        scored = [(_common_end(kernel.file, launch.file), n, kernel) for n, kernel in by_name.get(launch.kernel, ())]
        best = max((score for score, _, _ in scored), default=0)
        for score, number, kernel in scored:
            if score == best > 0:
                pair = subject.pairs[number]
                task = Task(pair, name, launch, launched_port=kernel is pair.port)
                kept = tasks.setdefault((number, json.dumps(asdict(launch))), task)
                kept.repeats += recording.repeats(name)
    return list(tasks.values())


def _common_end(file: Path, recorded: str) -> int:
    parts = zip(reversed(file.resolve().parts), reversed(Path(recorded).parts), strict=False)
    return len(list(itertools.takewhile(lambda both: both[0] == both[1], parts)))


def _replay_all(
    tasks: list[Task], crews: list[Crew], mode: Mode, search_path: list[str], progress: Callable[[int, int], None]
) -> None:
    for crew in crews:
        crew.start(mode)
    _share_out(tasks, crews, lambda crew, task: crew.replay(task, mode, search_path), progress)


def _share_out(
    tasks: Sequence[_T], crews: list[Crew], work: Callable[[Crew, _T], None], progress: Callable[[int, int], None]
) -> None:
    idle: queue.SimpleQueue[Crew] = queue.SimpleQueue()
    for crew in crews:
        idle.put(crew)

    def run(task: _T) -> None:
        crew = idle.get()
        try:
            work(crew, task)
        finally:
            idle.put(crew)

    with ThreadPoolExecutor(len(crews)) as pool:
        try:
            progress(0, len(tasks))
            for done, future in enumerate(as_completed([pool.submit(run, task) for task in tasks]), start=1):
                future.result()
                progress(done, len(tasks))
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            for crew in crews:
                crew.interrupt()
            raise
