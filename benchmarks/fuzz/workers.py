"""A process that runs checks, and that is started again after a crash or a hang."""

import gc
import importlib
import multiprocessing
import os
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from benchmarks.fuzz.results import Result

_PATIENCE = 120  # seconds for one check


class Worker:
    def __init__(self, interprets: bool) -> None:
        self._interprets = interprets
        self._running: tuple[BaseProcess, Connection] | None = None

    def start(self) -> Connection:
        if self._running is None:
            context = multiprocessing.get_context("spawn")
            mine, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, self._interprets), daemon=True)
            process.start()
            theirs.close()
            self._running = process, mine
        return self._running[1]

    def call(self, check: Callable[..., Result], *arguments: object) -> Result:
        connection = self.start()
        try:
            connection.send((check, arguments))
            result: Result = connection.recv() if connection.poll(_PATIENCE) else Result("crash", "no answer in time")
        except (EOFError, OSError):
            result = Result("crash", "the process died")
        if result.verdict == "crash" or "cuda" in result.detail.lower():  # a fault on the card loses the context
            self.close()
        return result

    def close(self) -> None:
        if self._running is not None:
            process, connection = self._running
            connection.close()
            process.join(5)
            process.kill()
            self._running = None


def _serve(connection: Connection, interprets: bool) -> None:
    os.environ.update(TRITON_INTERPRET=str(int(interprets)), OMP_NUM_THREADS="1")
    for stream in (1, 2):  # a failed compilation prints the whole module
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    if interprets:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    importlib.import_module("torch")  # now, while the other worker is busy
    gc.freeze()  # collecting torch's objects again and again only costs time
    gc.set_threshold(50_000, 20, 20)
    while True:
        try:
            check, arguments = connection.recv()
        except EOFError:
            return
        connection.send(check(*arguments))
