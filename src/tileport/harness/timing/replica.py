"""A recorded launch that stays on the card, with the original's results, while many forms are tried on it."""

import time
from typing import Any

import torch

from tileport.harness import on_card
from tileport.harness.expectation import Expectation
from tileport.harness.jobs import Job
from tileport.harness.loading import LoadedKernel
from tileport.harness.outcomes import Outcome, Reference, Stop
from tileport.harness.staging import Stage
from tileport.harness.timing.runs import Footprint
from tileport.runtime.calls import entry_of

_LEAST_PATIENCE = 2.0  # seconds
_SLOWEST = 200  # times the original's time, past which a kernel is taken to hang

_replicas: dict[tuple[str, str], "Replica"] = {}  # the last one used comes last


def launch(stage: Stage) -> Any:
    return entry_of(stage.kernel)[stage.grid](*stage.args, **stage.kwargs)


class Replica:
    def __init__(self, job: Job, original: LoadedKernel) -> None:
        self._original = original
        self.stage = Stage(job.recorded(), original, "cuda")
        self.stage.load_recorded(job.recording)
        self._images = self.stage.images()
        self._expected: dict[bool, tuple[Expectation, Reference] | Outcome] = {}
        launch(self.stage)
        start = time.perf_counter()
        torch.cuda.synchronize()
        self._patience = max(_LEAST_PATIENCE, _SLOWEST * (time.perf_counter() - start))
        pairs = zip(self.stage.buffers, self._images, strict=True)
        self._outputs = [(buffer.whole, image) for buffer, image in pairs if not torch.equal(buffer.whole, image)]

    @property
    def argument_bytes(self) -> int:
        """Each tensor argument counts once, whole."""
        return sum(
            min(buffer.size, sum({view.data_ptr(): view.nbytes for view in buffer.views.values()}.values()))
            for buffer in self.stage.buffers
        )

    def restore(self) -> None:
        self.stage.restore(self._images)

    def restore_outputs(self) -> None:
        """A kernel that works in place must not get its own results, which may be indices or grow without end."""
        for output, image in self._outputs:
            output.copy_(image)

    def wait(self, launches: int) -> None:
        """For the card to finish so many launches. A hang counts as a crash: only the process's end frees the card."""
        patience, start, stream = self._patience * launches, time.monotonic(), torch.cuda.current_stream()
        while not stream.query():  # with no sleep, after which the next launches would be slower
            if time.monotonic() > start + patience:
                raise Stop(Outcome("different", f"it was still running after {patience:.0f} s", "crash"))

    def try_out(self, stage: Stage) -> Footprint:
        """The first launch of a form, which may never finish."""
        self.restore()
        compiled = launch(stage)
        self.wait(launches=1)
        meta = compiled.metadata
        return Footprint(meta.num_warps, meta.num_stages, compiled.n_regs, compiled.n_spills, meta.shared)

    def compare(self, stage: Stage, unfused: bool, runs: int) -> tuple[Outcome, bool]:
        """The outcome, and whether the original wrote anything that can be compared."""
        if unfused not in self._expected:
            original = self.stage.sharing(self._original).with_options(unfused)
            self.restore()
            try:
                self._expected[unfused] = on_card.run_original(original)
            except Stop as stop:
                self._expected[unfused] = stop.outcome
        expected = self._expected[unfused]
        if isinstance(expected, Outcome):
            return expected, False
        return on_card.run_port(stage, *expected, runs), expected[1].is_evidence


def replica_of(job: Job, original: LoadedKernel) -> Replica:
    replica = _replicas.pop((job.folder, job.launch), None)
    if replica is None:
        # A replica holds five copies of its storages, and a comparison makes more for a moment.
        needed = 12 * sum(storage["size"] for storage in job.recorded().storages)
        while _replicas and needed > _spare_bytes():
            del _replicas[next(iter(_replicas))]
        replica = Replica(job, original)
    _replicas[job.folder, job.launch] = replica
    return replica


def _spare_bytes() -> int:
    """Half of what this process could have, less what it has taken."""
    free, _ = torch.cuda.mem_get_info()
    return (free + torch.cuda.memory_reserved()) // 2 - torch.cuda.memory_allocated()
