"""Starts and supervises worker processes. A worker sends a greeting, then answers each job. All of it is pickled."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal, TypeVar

from tileport.backends.triton_versions import OLDEST
from tileport.errors import InputError

# Run under the hardware model, run on the GPU, or compile without running.
Mode = Literal["model", "card", "compile"]
STARTUP = Path(__file__).with_name("startup")

_T = TypeVar("_T")
_R = TypeVar("_R")


@dataclass(frozen=True)
class Python:
    executable: str
    modules: tuple[tuple[str, Path], ...] = ()  # top-level modules that it must take from a given place
    likely_files: tuple[Path, ...] = ()  # its workers import these while they wait
    as_cuda: bool = False  # its torch acts as if it had a GPU
    as_npu: bool = False  # in a command that is recorded, its Triton has Ascend's operations

    def environment(self, *, interpret: bool) -> dict[str, str]:
        pinned = {"tileport": Path(__file__).parents[1], **dict(self.modules)}
        paths = [str(STARTUP), os.environ.get("PYTHONPATH")]
        paths += dict.fromkeys(str(place.parent) for _, place in self.modules)  # for the modules beside them
        return {
            **os.environ,
            "PATH": os.pathsep.join([os.path.dirname(self.executable), os.environ.get("PATH", os.defpath)]),
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "TILEPORT_MODULES": json.dumps({name: str(place) for name, place in pinned.items()}),
            "TRITON_INTERPRET": "1" if interpret else "0",
            "TILEPORT_AS_CUDA": "1" * self.as_cuda,
            "TILEPORT_AS_NPU": "1" * self.as_npu,
        }


class WorkerLost(Exception):
    """The worker crashed, or was stopped for taking too long."""

    def __init__(self, reason: str, log: str | None = None) -> None:
        super().__init__(reason)
        self.log = log  # all that it printed, if it ended by itself


class Pool:
    """Workers of one kind, for any number of threads. One that is lost is replaced.

    A new process takes seconds to import torch, so with `spares` a replacement comes from there.
    """

    def __init__(
        self,
        python: Python,
        mode: Mode,
        module: str = "tileport.harness.worker",
        *,
        spares: "Pool | None" = None,
        folder: Path | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self._command = [python.executable, "-m", module, mode, *map(str, python.likely_files)]
        self._variables = {"OMP_NUM_THREADS": "1", **python.environment(interpret=mode == "model"), **(variables or {})}
        self._variables.pop("TILEPORT_RECORDER", None)
        self._spares, self._folder = spares, folder
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._everyone = weakref.WeakSet[_Worker]()  # one that is replaced frees its line
        self._lock = threading.RLock()
        self._is_closed = False
        self.size = 0

    def grow(self, size: int) -> "Pool":
        """Workers start at once, so that their imports overlap other work."""
        with self._lock:
            while self.size < size:
                self._idle.put(self._start())
                self.size += 1
        return self

    def greeting(self) -> Any:
        with self._borrowed() as worker:
            return worker.greeting()

    def ask(self, job: object, timeout: float) -> Any:
        """Waits for an idle worker. They take turns."""
        with self._borrowed() as worker:
            return worker.ask(job, timeout)

    def close(self) -> None:
        """Threads that wait for an answer get a KeyboardInterrupt."""
        with self._lock:
            self._is_closed = True
        for worker in self._everyone:
            worker.close()

    @contextlib.contextmanager
    def _borrowed(self) -> Iterator["_Worker"]:
        worker = self.grow(1)._idle.get()
        try:
            worker = self._renewed(worker)
            yield worker
        except (WorkerLost, InputError, ValueError) as error:  # a closed log raises ValueError
            if self._is_closed:
                raise KeyboardInterrupt from error
            raise
        finally:
            try:
                worker = self._renewed(worker)
            finally:
                self._idle.put(worker)  # even a spent one, or other threads would wait for ever

    def _renewed(self, worker: "_Worker") -> "_Worker":
        if self._is_closed or not worker.is_spent:
            return worker
        worker.close()
        if self._spares is None:
            return self._start()
        self._spares._idle.put(self._spares._start())
        return self._spares._idle.get()

    def _start(self) -> "_Worker":
        with self._lock:
            if self._is_closed:
                raise KeyboardInterrupt
            self._everyone.add(worker := _Worker(self._command, self._variables, self._folder))
        return worker


class _Worker:
    def __init__(self, command: list[str], variables: Mapping[str, str], folder: Path | None) -> None:
        self._python = command[0]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._greeting: Any = None
        self._line, theirs = Pipe()
        try:
            with theirs:
                self._process = subprocess.Popen(
                    command, stdin=theirs.fileno(), stdout=self._log, stderr=self._log, env=variables, cwd=folder
                )
        except OSError as error:
            self._log.close()
            raise InputError(f"cannot run {self._python}: {error.strerror}") from error

    @property
    def is_spent(self) -> bool:
        """One that ended before its greeting is not: `greeting` must report why."""
        return self._greeting is not None and self._process.poll() is not None

    def greeting(self) -> Any:
        if self._greeting is None:
            try:
                self._greeting = self._receive(None)
            except WorkerLost as lost:
                needs = f"that needs torch, NumPy and Triton {OLDEST} or later: install tileport[runtime]"
                raise InputError(f"{self._python} cannot run kernels ({lost}); {needs}") from lost
        return self._greeting

    def ask(self, job: object, timeout: float) -> Any:
        self.greeting()
        with contextlib.suppress(OSError):  # receiving then reports how it ended
            self._line.send(job)
        return self._receive(timeout)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._log.close()

    def _receive(self, timeout: float | None) -> Any:
        with contextlib.suppress(EOFError, OSError):
            if not self._line.poll(timeout):
                self.close()
                raise WorkerLost(f"it took more than {timeout:g} s; raise --timeout or use smaller sizes")
            answer, is_last = self._line.recv()
            if is_last:
                self.close()
            return answer
        status = self._process.wait()
        self._log.seek(0)
        log = self._log.read().decode(errors="replace").strip()
        ending = signal.strsignal(-status) if status < 0 else log.rpartition("\n")[2]
        raise WorkerLost(ending or f"exit status {status}", log)


class Parent:
    """The worker's end of the line. It comes as standard input, which the user's modules must not read."""

    def __init__(self) -> None:
        self._line = Connection(os.dup(0))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def jobs(self) -> Iterator[Any]:
        with contextlib.suppress(EOFError):
            while True:
                yield self._line.recv()

    def send(self, answer: object, *, is_last: bool = False) -> None:
        self._line.send((answer, is_last))


def side_by_side(
    work: Callable[[_T], _R], items: Sequence[_T], threads: int, progress: Callable[[int, int], None] = lambda *_: None
) -> list[_R]:
    """The results in order. An interrupt does not wait for the threads, which end when their pool closes."""
    executor = ThreadPoolExecutor(max(threads, 1))
    try:
        futures = [executor.submit(work, item) for item in items]
        progress(0, len(futures))
        for done, future in enumerate(as_completed(futures), start=1):
            future.result()
            progress(done, len(futures))
        return [future.result() for future in futures]
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
