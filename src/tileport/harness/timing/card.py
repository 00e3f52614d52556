"""The workers of the card that kernels are timed on: any number that compile, and one that launches."""

import contextlib

from tileport.errors import InputError
from tileport.harness.jobs import Job
from tileport.harness.session import NEEDS_A_GPU, has_cuda_driver
from tileport.harness.timing.runs import Card
from tileport.harness.workers import Pool, Python, WorkerLost

TASKS = "tileport.harness.timing.worker:"
_NO_GPU = "timing " + NEEDS_A_GPU + "; {}"


class Rig:
    """Safe to use from many threads. When a fault ends the card's worker, one that compiles takes its place."""

    def __init__(self, python: Python, jobs: int, module: str = "tileport.harness.worker") -> None:
        if not has_cuda_driver():
            raise InputError(_NO_GPU.format("this machine has no NVIDIA driver"))
        self._python = python
        self.compilers = Pool(python, "compile", module)
        self.launcher = Pool(python, "compile", module, spares=self.compilers).grow(1)
        self.compilers.grow(jobs)

    def find_card(self, timeout: float) -> Card:
        try:
            card = self.launcher.ask(Job(TASKS + "describe"), timeout)
        except WorkerLost as lost:
            raise InputError(_NO_GPU.format(f"asking for it failed: {lost}")) from lost
        if not isinstance(card, Card):
            raise InputError(_NO_GPU.format(f"{self._python.executable} finds none"))
        return card

    def settle(self, timeout: float) -> None:
        """Wait until no worker is still starting, which would spoil a measurement of CPU time."""
        for _ in range(self.compilers.size):
            with contextlib.suppress(WorkerLost):
                self.compilers.ask(Job(TASKS + "idle"), timeout)

    def close(self) -> None:
        self.launcher.close()
        self.compilers.close()
