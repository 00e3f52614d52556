"""One run of verify: choose the device, collect the launches, replay them on all cores, and gather the verdicts."""

import os
from collections.abc import Callable

from tileport.errors import InputError
from tileport.harness.outcomes import Outcome
from tileport.harness.session import NEEDS_A_GPU, Session, Task, has_cuda_driver
from tileport.harness.workers import Mode, side_by_side
from tileport.harness.workload import Settings, Workload
from tileport.verify.replay import Replay, Replayer
from tileport.verify.verdicts import Verification, judge

_LAUNCHES_WORTH_A_WORKER = 8  # a worker takes seconds to import torch


def verify(
    workload: Workload, settings: Settings, device: str, arch: str | None, progress: Callable[[int, int], None]
) -> Verification:
    """`device` is auto, cpu or cuda. `arch` is as for a Replayer."""
    pythons = (settings.original_python, settings.port_python)
    with Session(workload, settings) as session:
        session.open_recording()  # a bad one fails before any worker starts
        gpu = _choose_gpu(session, device)
        mode: Mode = "card" if gpu else "model"
        pools = [session.pool(python, mode) for python in pythons]
        if mode == "model" and arch != "none":
            pools.append(session.pool(settings.port_python, "compile"))
        for pool in pools:
            pool.grow(min(len(workload.pairs) if gpu else 1, settings.jobs))

        session.collect_launches(on_gpu=bool(gpu))
        original_triton, port_triton = (pool.greeting()["triton"] for pool in pools[:2])
        tasks = session.tasks()
        threads = min(max(len({task.pair for task in tasks}), len(tasks) // _LAUNCHES_WORTH_A_WORKER), settings.jobs)
        replays = {task: Replay(task, Outcome("inconclusive", "the replay was interrupted")) for task in tasks}

        def replay(task: Task) -> None:
            replays[task] = Replayer(session, task, mode, arch).run()

        was_interrupted = False
        try:
            for pool in pools:
                pool.grow(threads)
            side_by_side(replay, tasks, threads, progress)
        except KeyboardInterrupt:
            was_interrupted = True
        kernels = judge(workload.pairs, list(replays.values()), session.setbacks)
    problems = session.problems
    return Verification(gpu, original_triton, port_triton, kernels, problems, workload.is_package, was_interrupted)


def _choose_gpu(session: Session, device: str) -> str | None:
    if device == "cpu" or (device == "auto" and os.environ.get("TRITON_INTERPRET") == "1"):
        return None
    if has_cuda_driver():
        pythons = (session.settings.original_python, session.settings.port_python)
        pools = [session.pool(python, "card").grow(1) for python in pythons]
        gpus: list[str | None] = [pool.greeting()["gpu"] for pool in pools]
        if all(gpus):
            return gpus[0]
        for pool in pools:
            pool.close()
    if device == "cuda":
        raise InputError(f"--device cuda {NEEDS_A_GPU}")
    return None
