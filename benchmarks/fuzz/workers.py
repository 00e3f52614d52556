"""A process that runs checks, and that is started again after a crash or a hang."""

import contextlib
import functools
import gc
import importlib
import multiprocessing
import os
import signal
import sys
import tempfile
import traceback
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from benchmarks.fuzz.results import Result

_PATIENCE = 120  # seconds for one check


class Worker:
    """Calls the functions of one module of the fuzzer, which only its own process imports."""

    def __init__(self, module: str, interprets: bool = False, source: Path | None = None) -> None:
        """`source` is a folder that holds another tileport."""
        self._serve = functools.partial(_serve, module, interprets, source)
        self._running: tuple[BaseProcess, Connection, tempfile.TemporaryDirectory[str]] | None = None

    def start(self) -> Connection:
        if self._running is None:
            context, folder = multiprocessing.get_context("spawn"), tempfile.TemporaryDirectory(prefix="tileport-fuzz-")
            mine, theirs = context.Pipe()
            process = context.Process(target=self._serve, args=(theirs, folder.name), daemon=True)
            process.start()
            theirs.close()
            self._running = process, mine, folder
        return self._running[1]

    def call(self, function: str, *arguments: object) -> Result:
        connection = self.start()
        try:
            connection.send((function, arguments))
            result = connection.recv() if connection.poll(_PATIENCE) else Result("crash", "no answer in time")
        except (EOFError, OSError):
            result = Result("crash", "the process died")
        if isinstance(result, Exception):
            raise RuntimeError(f"the fuzzer's own `{function}` failed") from result
        if result.verdict == "crash" or "cuda" in result.detail.lower():  # a fault on the card loses the context
            self.close()
        return result

    def close(self) -> None:
        if self._running is not None:
            process, connection, folder = self._running
            connection.close()
            process.kill()
            process.join()
            folder.cleanup()
            self._running = None


def _serve(module: str, interprets: bool, source: Path | None, connection: Connection, folder: str) -> None:
    os.environ.update(TRITON_INTERPRET=str(int(interprets)), OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    for stream in (1, 2):  # a failed compilation prints the whole module
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    if interprets:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the run
    if source:
        assert "tileport" not in sys.modules
        sys.path.insert(0, str(source))
    tempfile.tempdir = folder
    with contextlib.suppress(Exception):  # the first call reports it
        importlib.import_module(module)  # now, while the other workers are busy
    gc.freeze()  # collecting torch's objects again and again only costs time
    gc.set_threshold(50_000, 20, 20)
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send(getattr(importlib.import_module(module), function)(*arguments))
        except Exception:
            connection.send(RuntimeError(traceback.format_exc()))
