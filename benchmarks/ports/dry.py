"""In place of verify, for launches too large for the hardware model: the ports' launch checks, and a compile."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tileport.harness import offline
from tileport.harness.jobs import Job
from tileport.harness.loading import load_apart
from tileport.harness.outcomes import Outcome
from tileport.harness.recording import Recording
from tileport.harness.session import Session, Task
from tileport.harness.staging import Stage
from tileport.harness.workers import side_by_side
from tileport.harness.workload import Settings
from tileport.verify.pairing import pair_by_headers


def check(ports: Path, recording: Recording, port_python: str, jobs: int, compiles: bool) -> dict[str, Any]:
    """Returns the part of verify's JSON that the report reads."""
    workload = pair_by_headers(ports)
    workload.folder = recording.folder
    settings = Settings(*workload.pythons(sys.executable, port_python))
    with Session(workload, settings) as session:
        pool = session.pool(settings.port_python, "compile").grow(jobs)

        def ask(task: Task) -> Outcome | None:
            assert task.pair.port
            port, related = task.pair.port.form, [task.pair.original]
            job = session.job(f"{__name__}:check_launch", port, related, "port", task.name, compiles=compiles)
            return pool.ask(job, settings.timeout)

        tasks = session.tasks()
        answers = side_by_side(ask, tasks, jobs)
        version = pool.greeting()["triton"]
    kernels = {
        pair: {"file": str(pair.original.file), "name": pair.original.name, "port": {"file": str(pair.port.file)}}
        | {"verdict": "accepted", "launches": 0, "failures": []}
        for pair in workload.pairs
    }
    for task, answer in zip(tasks, answers, strict=True):
        kernels[task.pair]["launches"] += 1
        if answer is not None:
            kernels[task.pair]["failures"].append({"launch": task.launch.describe(), **asdict(answer)})
    return {"kernels": list(kernels.values()), "gpu": None, "triton": {"port": version}, "problems": []}


def check_launch(job: Job, compiles: bool) -> None:
    """In a worker."""
    stage = Stage(job.recorded(), load_apart(job.form), "cpu")
    stage.check_launch("port")
    if compiles:
        offline.compile_for(stage, "sm_90")
