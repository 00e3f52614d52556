"""The worker processes: any number that compile, and one at a time that launches kernels."""

import contextlib
import queue
import threading
from dataclasses import dataclass
from typing import Any

from tileport.backends.chips import ANY_ARCHITECTURE, ARCHITECTURES, Architecture
from tileport.errors import InputError
from tileport.harness.processes import Python, Worker, WorkerLost
from tileport.verify.session import has_cuda_driver

Job = dict[str, Any]

_NO_GPU = "timing needs an NVIDIA GPU of sm_90 or later, and a torch that can use it; {}"


@dataclass(frozen=True)
class Card:
    name: str
    capability: int  # 90 for sm_90
    triton: str

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES.get(f"sm_{self.capability // 10}0", ANY_ARCHITECTURE)


def require_driver() -> None:
    if not has_cuda_driver():
        raise InputError(_NO_GPU.format("this machine has no NVIDIA driver"))


class Pool:
    """Safe to use from many threads. When a fault ends the card's worker, one that compiles takes its place."""

    def __init__(self, python: Python, jobs: int, module: str = "tileport.bench.worker") -> None:
        self.jobs = jobs
        self._python, self._module = python, module
        self._everyone: list[Worker] = []
        self._is_closed = False
        self._turn = threading.Lock()
        self._on_card = self._start()
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for _ in range(jobs):
            self._idle.put(self._start())

    def card(self, timeout: float) -> Card:
        try:
            answer = self.on_card({"task": "describe", "role": "original", "file": ""}, timeout)
        except WorkerLost as lost:
            raise InputError(_NO_GPU.format(f"asking for it failed: {lost}")) from lost
        if not answer.get("gpu"):
            raise InputError(_NO_GPU.format(f"{self._python.executable} finds none"))
        return Card(answer["gpu"], answer["capability"], self._on_card.greeting()["triton"])

    def off_card(self, job: Job, timeout: float) -> Job:
        worker = self._idle.get()
        try:
            return self._ask(worker, job, timeout)
        finally:
            self._idle.put(self._replacement(worker) if worker.is_spent and not self._is_closed else worker)

    def on_card(self, job: Job, timeout: float) -> Job:
        with self._turn:
            if self._on_card.is_spent and not self._is_closed:  # a new process would take seconds to import torch
                self._idle.put(self._replacement(self._on_card))
                self._on_card = self._idle.get()
            return self._ask(self._on_card, job, timeout)

    def settle(self, timeout: float) -> None:
        """Wait until no worker is still starting, which would spoil a measurement of CPU time."""
        for _ in range(self.jobs):  # the queue hands out each in turn
            with contextlib.suppress(WorkerLost):
                self.off_card({"task": "nothing", "role": "original", "file": ""}, timeout)

    def close(self) -> None:
        """Threads that wait for an answer get a KeyboardInterrupt."""
        self._is_closed = True
        for worker in self._everyone:
            worker.stop()
        for worker in self._everyone:
            worker.close()

    def _ask(self, worker: Worker, job: Job, timeout: float) -> Job:
        if self._is_closed:
            raise KeyboardInterrupt
        try:
            return worker.ask(job, timeout)
        except (WorkerLost, InputError, ValueError) as error:
            if self._is_closed:
                raise KeyboardInterrupt from error
            raise

    def _replacement(self, spent: Worker) -> Worker:
        spent.close()
        return self._start()

    def _start(self) -> Worker:
        self._everyone.append(worker := Worker(self._python, "compile", self._module))
        return worker
