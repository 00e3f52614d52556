"""Runs in a worker: the tasks of `verify`, on a simulated NPU."""

from dataclasses import dataclass
from typing import Any

from tileport.ascend.toolchain.simulation import Order, simulated_npu
from tileport.ascend.verifying.launches import Block, for_fused, for_original
from tileport.backends.ascend import find_chip
from tileport.harness.jobs import Job
from tileport.harness.outcomes import Caller, Outcome, Reference
from tileport.harness.recording import RecordedLaunch
from tileport.verify import worker


@dataclass(frozen=True)
class _Adapted(Job):
    adapted: RecordedLaunch | None = None

    def recorded(self) -> RecordedLaunch:
        return self.adapted or super().recorded()


def read_caller(job: Job, chip: str, grid: list[str], block: Block | None) -> Caller:
    with simulated_npu(find_chip(chip)):
        return worker.read_caller(job)


def run_original(job: Job, chip: str, grid: list[str], block: Block | None, **details: Any) -> Reference:
    with simulated_npu(find_chip(chip), limits_grid=False):
        return worker.run_original(_Adapted(**vars(job), adapted=for_original(job.recorded(), grid)), **details)


def run_port(job: Job, chip: str, grid: list[str], block: Block | None, **details: Any) -> Outcome:
    """One core runs every tile in order, and the others share them out. Any of the three may have a new block."""
    schedules: list[tuple[int, Order]] = [(1, "forward"), (3, "backward"), (find_chip(chip).vector_cores, "shuffled")]
    outcomes = []
    for (cores, order), own in zip(schedules, (None, block, block), strict=True):
        with simulated_npu(find_chip(chip), order):
            adapted = _Adapted(**vars(job), adapted=for_fused(job.recorded(), grid, cores, own))
            outcomes.append(outcome := worker.run_port(adapted, **details))
        if outcome.verdict != "equal":
            how = f"on {cores} core{'s' * (cores > 1)}, " * bool(grid) + f"in {order} order, "
            outcome.reason = how + (f"with {own[0]}={own[1]}, " if own else "") + outcome.reason
            return outcome
    return max(outcomes, key=lambda one: one.largest_difference)
