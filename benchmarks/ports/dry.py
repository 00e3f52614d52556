"""In place of verify, for launches too large for the hardware model: the ports' launch checks, and a compile."""

import sys
from pathlib import Path
from typing import Any

from tileport.harness import offline
from tileport.harness.recording import Recording
from tileport.harness.session import Session, Task
from tileport.harness.staging import Stage
from tileport.harness.worker import load_apart, prepare_imports, run_launch_checks, serve
from tileport.harness.workers import Job, Pool, side_by_side
from tileport.harness.workload import Settings
from tileport.verify.pairing import pair_by_headers


def check(ports: Path, recording: Recording, port_python: str, jobs: int, compiles: bool) -> dict[str, Any]:
    """Returns the part of verify's JSON that the report reads."""
    workload = pair_by_headers(ports)
    workload.folder = recording.folder
    settings = Settings(*workload.pythons(sys.executable, port_python))
    with Session(workload, settings) as session:
        pool = Pool(settings.port_python, "compile", __name__).grow(jobs)
        session.callback(pool.close)

        def ask(task: Task) -> Job:
            job = session.job(task.pair.port, task.pair.original, role="port", launch=task.name, compiles=compiles)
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
        if "outcome" in answer:
            kernels[task.pair]["failures"].append({"launch": task.launch.describe(), **answer["outcome"]})
    return {"kernels": list(kernels.values()), "gpu": None, "triton": {"port": version}, "problems": []}


def _answer(job: Job, _mode: str) -> Job:
    prepare_imports(job)
    stage = Stage(Recording(Path(job["recording"])).launch(job["launch"]), load_apart(job), "cpu")
    run_launch_checks(stage, "port")
    if job["compiles"]:
        offline.compile_for(stage, "sm_90")
    return {}


if __name__ == "__main__":
    serve(sys.argv[1], _answer)
