"""`python -m tileport.harness.timing.worker`: compiles, checks and times the runs of each job."""

import sys
from dataclasses import asdict
from pathlib import Path

import torch
import triton

from tileport.harness import offline, on_card
from tileport.harness.outcomes import Outcome
from tileport.harness.recording import Recording
from tileport.harness.staging import Stage
from tileport.harness.timing.clocks import time_all
from tileport.harness.timing.replica import Hang, Replica, replica_of
from tileport.harness.timing.runs import Effort
from tileport.harness.worker import descriptor_gpu, load_apart, prepare_imports, run_launch_checks, serve
from tileport.harness.workers import Job
from tileport.runtime.allocator import supply_allocator


def answer(job: Job, _mode: str) -> Job:
    if job["task"] == "nothing":
        return {}
    if job["task"] == "describe":
        gpu = descriptor_gpu()
        return {"gpu": gpu, "capability": gpu and triton.runtime.driver.active.get_current_target().arch}
    try:
        return {"compile": _compile, "check": _check, "time": _time}[job["task"]](job)
    except Hang as hang:
        return {"outcome": asdict(Outcome("different", str(hang), "crash")), "retire": True}


def _compile(job: Job) -> Job:
    """Tensors on the CPU with the recorded alignment select the same code, and are never filled."""
    prepare_imports(job)
    (run,) = job["runs"]
    launch = Recording(Path(job["recording"])).launch(job["launch"])
    stage = _with_options(Stage(launch, load_apart(run["form"]), "cpu"), run, job)
    run_launch_checks(stage, job["role"])
    compiled = offline.compile_launch(stage.kernel, stage.args, stage.kwargs, job["arch"])
    if torch.cuda.is_available():  # each signature has a launcher, which a C compiler builds
        triton.runtime.driver.active.launcher_cls(compiled.src, compiled.metadata)
    return {}


def staged(job: Job) -> tuple[Replica, list[Stage]]:
    """The job's runs, on the memory of its launch."""
    prepare_imports(job)
    supply_allocator("cuda")
    replica = replica_of(job["recording"], job["launch"], load_apart(job["original"]))
    return replica, [_with_options(replica.stage.sharing(load_apart(run["form"])), run, job) for run in job["runs"]]


def _check(job: Job) -> Job:
    replica, (stage,) = staged(job)
    footprint = replica.try_out(stage)
    outcome, is_evidence = replica.compare(stage, job["unfused"], 1 if job["is_quick"] else on_card.RUNS)
    return {"comparison": asdict(outcome), "footprint": asdict(footprint), "is_evidence": is_evidence}


def _time(job: Job) -> Job:
    replica, stages = staged(job)
    return {"timings": [asdict(result) for result in time_all(replica, stages, Effort(**job["effort"]))]}


def _with_options(stage: Stage, run: Job, job: Job) -> Stage:
    # A kernel may have a parameter with an option's name, and compute with it.
    stage.kwargs |= {
        name: value for name, value in (run["options"] or {}).items() if name not in stage.kernel.arg_names
    }
    if job.get("unfused"):
        stage.kwargs["enable_fp_fusion"] = False
    return stage


if __name__ == "__main__":
    serve(sys.argv[1], answer)
