"""Runs in a worker: compiles, checks and times the runs of a job."""

from collections.abc import Sequence

import torch
import triton

from tileport.harness import offline, on_card
from tileport.harness.jobs import FormFile, Job
from tileport.harness.loading import LoadedKernel, load_apart
from tileport.harness.staging import Stage
from tileport.harness.timing.changes import by_decorator, changed, check_fits, use_switches
from tileport.harness.timing.clocks import time_all
from tileport.harness.timing.replica import Replica, replica_of
from tileport.harness.timing.runs import Card, Check, Effort, Run, Supplied, Timing
from tileport.runtime.allocator import supply_allocator


def idle(_job: Job) -> None:
    """An answer shows that the worker has started."""


def describe(_job: Job) -> Card | None:
    gpu = on_card.descriptor_gpu()
    return Card(gpu, triton.runtime.driver.active.get_current_target().arch, triton.__version__) if gpu else None


def read_decorators(_job: Job, runs: Sequence[Run], original: FormFile) -> Supplied:
    kernel = load_apart(original)
    return Supplied(
        frozenset(name for config in kernel.configs for name in config.all_kwargs()),
        tuple(frozenset(one.values) for one in kernel.decorators if one is not kernel.tuner and hasattr(one, "values")),
        any(config.pre_hook for config in kernel.configs),
    )


def compile_run(job: Job, runs: Sequence[Run], original: FormFile, arch: str) -> None:
    """Tensors on the CPU with the recorded alignment select the same code, and are never filled."""
    (run,), kernel = runs, load_apart(job.form)
    use_switches(runs)
    stage = _as_run(Stage(job.recorded(), kernel, "cpu"), kernel, run, is_launched=False)
    stage.check_launch(job.role)
    compiled = offline.compile_launch(stage.kernel, stage.args, stage.kwargs, arch)
    if run.change:
        check_fits(stage, compiled, arch)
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
    use_switches(runs)
    kernels = [load_apart(run.form) for run in runs]
    return replica, [_as_run(replica.stage.sharing(one), one, run) for one, run in zip(kernels, runs, strict=True)]


def _as_run(stage: Stage, kernel: LoadedKernel, run: Run, *, is_launched: bool = True) -> Stage:
    if run.change and run.change.is_by_decorator and is_launched:
        return by_decorator(stage.with_options(run.unfused), kernel, run.change)
    stage = changed(stage, run.change) if run.change else stage
    return stage.with_options(run.unfused, **(vars(run.options) if run.options else {}))
