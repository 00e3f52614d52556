"""The Pythons that run kernels, and the worker processes started from them."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import tileport
from tileport.errors import InputError

# Run under the hardware model, run on the GPU, or compile without running.
Mode = Literal["model", "card", "compile"]


@dataclass(frozen=True)
class Python:
    executable: str
    modules: tuple[tuple[str, Path], ...] = ()  # top-level modules that it must take from a given place
    likely_files: tuple[Path, ...] = ()  # its workers import these while they wait

    def environment(self, *, interpret: bool) -> dict[str, str]:
        pinned = {"tileport": Path(tileport.__file__).parent, **dict(self.modules)}
        paths = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
        paths += dict.fromkeys(str(place.parent) for _, place in self.modules)  # for the modules beside them
        return {
            **os.environ,
            "PATH": os.pathsep.join([os.path.dirname(self.executable), os.environ.get("PATH", os.defpath)]),
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "TILEPORT_MODULES": json.dumps({name: str(place) for name, place in pinned.items()}),
            "TRITON_INTERPRET": "1" if interpret else "0",
        }


class WorkerLost(Exception):
    """The worker crashed, or was stopped for taking too long."""


class Worker:
    """Answers one JSON line with another. It starts at once, so that its imports overlap other work."""

    def __init__(self, python: Python, mode: Mode, module: str = "tileport.harness.worker") -> None:
        self._python = python
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._greeting: dict[str, Any] | None = None
        environment = {"OMP_NUM_THREADS": "1", **python.environment(interpret=mode == "model")}
        environment.pop("TILEPORT_RECORDER", None)
        try:
            self._process = subprocess.Popen(
                [python.executable, "-m", module, mode, *map(str, python.likely_files)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=environment,
            )
        except OSError as error:
            self._log.close()
            raise InputError(f"cannot run {python.executable}: {error.strerror}") from error

    @property
    def is_spent(self) -> bool:
        """One that ended before its greeting is not: `greeting` must report why."""
        return self._greeting is not None and self._process.poll() is not None

    def greeting(self) -> dict[str, Any]:
        """The worker's Triton version, and its GPU if that has tensor descriptors."""
        if self._greeting is None:
            try:
                self._greeting = self._receive(None)
            except WorkerLost as lost:
                needs = "that needs torch, NumPy and Triton 3.6 or later: install tileport[runtime]"
                raise InputError(f"{self._python.executable} cannot run kernels ({lost}); {needs}") from lost
        return self._greeting

    def ask(self, job: dict[str, Any], timeout: float) -> dict[str, Any]:
        self.greeting()
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # reading then reports how it ended
            self._process.stdin.write(json.dumps(job).encode() + b"\n")
            self._process.stdin.flush()
        answer = self._receive(timeout)
        if answer.pop("retire", False):
            self.stop()
        return answer

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.stop()
        for stream in filter(None, (self._process.stdin, self._process.stdout, self._log)):
            with contextlib.suppress(BrokenPipeError):
                stream.close()

    def _receive(self, timeout: float | None) -> dict[str, Any]:
        assert self._process.stdout
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._process.kill()

        timer = threading.Timer(timeout or threading.TIMEOUT_MAX, expire)
        timer.start()
        try:
            line = self._process.stdout.readline()
        finally:
            timer.cancel()
        if line.endswith(b"\n"):
            answer: dict[str, Any] = json.loads(line)
            return answer
        status = self._process.wait()
        if expired.is_set():
            raise WorkerLost(f"it took more than {timeout:g} s; raise --timeout or use smaller sizes")
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        ending = signal.strsignal(-status) if status < 0 else last_words
        raise WorkerLost(ending or f"exit status {status}")
