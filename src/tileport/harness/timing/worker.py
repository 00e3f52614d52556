"""Runs in a worker: compiles, checks and times the runs of a job."""

from collections.abc import Sequence

import torch
import triton

from tileport.harness import offline, on_card
from tileport.harness.jobs import FormFile, Job
from tileport.harness.loading import load_apart
from tileport.harness.staging import Stage
from tileport.harness.timing.clocks import time_all
from tileport.harness.timing.replica import Replica, replica_of
from tileport.harness.timing.runs import Card, Check, Effort, Run, Timing
from tileport.runtime.allocator import supply_allocator


def idle(_job: Job) -> None:
    """An answer shows that the worker has started."""


def describe(_job: Job) -> Card | None:
    gpu = on_card.descriptor_gpu()
    return Card(gpu, triton.runtime.driver.active.get_current_target().arch, triton.__version__) if gpu else None


def compile_run(job: Job, runs: Sequence[Run], original: FormFile, arch: str) -> None:
    """Tensors on the CPU with the recorded alignment select the same code, and are never filled."""
    stage = _with_options(Stage(job.recorded(), load_apart(job.form), "cpu"), *runs)
    stage.check_launch(job.role)
    compiled = offline.compile_launch(stage.kernel, stage.args, stage.kwargs, arch)
    if torch.cuda.is_available():  # each signature has a launcher, which a C compiler builds
        triton.runtime.driver.active.launcher_cls(compiled.src, compiled.metadata)


def check_run(job: Job, runs: Sequence[Run], original: FormFile, is_quick: bool) -> Check:
    replica, (stage,) = staged(job, runs, original)
    footprint = replica.try_out(stage)
    outcome, is_evidence = replica.compare(stage, runs[0].unfused, 1 if is_quick else on_card.RUNS)
    return Check(outcome, footprint, is_evidence)


def time_runs(job: Job, runs: Sequence[Run], original: FormFile, effort: Effort) -> list[Timing]:
    return time_all(*staged(job, runs, original), effort)


def staged(job: Job, runs: Sequence[Run], original: FormFile) -> tuple[Replica, list[Stage]]:
    """On the memory of the job's launch."""
    supply_allocator("cuda")
    replica = replica_of(job, load_apart(original))
    return replica, [_with_options(replica.stage.sharing(load_apart(run.form)), run) for run in runs]


def _with_options(stage: Stage, run: Run) -> Stage:
    return stage.with_options(run.unfused, **(vars(run.options) if run.options else {}))
