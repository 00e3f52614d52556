"""One run of verify: choose the device, collect the launches, replay them on all cores, and gather the verdicts."""

import functools
import os
import re
import threading
import time
from collections.abc import Callable, Sequence

from tileport.diagnostics.wording import counted
from tileport.errors import InputError
from tileport.harness.outcomes import Outcome
from tileport.harness.session import NEEDS_A_GPU, Session, Task, has_cuda_driver
from tileport.harness.workers import Mode, Pool, side_by_side
from tileport.harness.workload import Budget, Settings, Workload
from tileport.verify.progress import Progress
from tileport.verify.replay import Replay, Replayer
from tileport.verify.spending import Queue
from tileport.verify.verdicts import Verification, judge

_LAUNCHES_WORTH_A_WORKER = 8  # a worker takes seconds to import torch
_WANTS_CUDA = re.compile(r"cuda|gpu|nvidia|active drivers|\bskipped\b", re.IGNORECASE)
_LACKS_CUDA = re.compile(r"not compiled with CUDA|no NVIDIA driver|No CUDA GPUs|without ATen_cuda")
_NO_STAND_IN = re.compile(r"NotImplementedError: (--as-cuda cannot stand in for [\w. ]*\w)")


def verify(
    workload: Workload,
    settings: Settings,
    device: str,
    arch: str | None,
    progress: Progress,
    strict: bool = False,
    replayer_of: Callable[[Session, Task], Replayer] | None = None,
) -> Verification:
    """`device` is auto, cpu or cuda. `arch` is as for a Replayer, which `replayer_of` may replace."""
    pythons, start = (settings.original_python, settings.port_python), time.time()
    with Session(workload, settings) as session:
        session.open_recording()  # a bad one fails before any worker starts
        gpu = _choose_gpu(session, device)
        mode: Mode = "card" if gpu else "model"
        pools = [session.pool(python, mode) for python in pythons]
        if mode == "model" and arch != "none":
            pools.append(session.pool(settings.port_python, "compile"))
        for pool in pools:
            pool.grow(min(len(workload.pairs) if gpu else 1, settings.jobs))

        session.collect_launches(on_gpu=bool(gpu), news=lambda: progress.recording(session))
        original_triton, port_triton = (pool.greeting()["triton"] for pool in pools[:2])
        tasks = session.tasks()
        threads = min(max(len({task.pair for task in tasks}), len(tasks) // _LAUNCHES_WORTH_A_WORKER), settings.jobs)
        replays: dict[Task, Replay] = {}

        budget = settings.budget
        queue = Queue(tasks, budget.deadline(), threads, may_sample=not gpu) if budget else None

        replayer = functools.cache(
            lambda task: replayer_of(session, task) if replayer_of else Replayer(session, task, mode, arch)
        )

        def replay(task: Task) -> None:
            replays[task] = replayer(task).run()

        def spend(_turn: Task) -> None:
            """A turn lasts until a launch has been replayed, and the last until nothing is left."""
            while queue and (task := queue.take()):
                is_new = task not in replays
                result = replayer(task).run(defers_configs=True) if is_new else replayer(task).finish()
                queue.settle(result)
                replays[task] = result
                if result.owes_configs:
                    queue.owe(task)
                if is_new and not queue.has_only_configs:
                    return

        was_interrupted = False
        try:
            for pool in pools:
                pool.grow(threads)
            if budget:
                _at_the_end_of(budget, session, pools)
            side_by_side(
                spend if queue else replay,
                tasks,
                threads,
                lambda done, total: progress.replaying(list(replays), done, total),
            )
        except KeyboardInterrupt:
            was_interrupted = not (budget and budget.is_spent)
        done = dict(replays)
        left_out = [task for task in tasks if task not in done]
        if was_interrupted:
            done |= {task: Replay(task, Outcome("inconclusive", "the replay was interrupted")) for task in left_out}
            left_out = []
        kernels = judge(workload.pairs, [done[task] for task in tasks if task in done], session.setbacks, left_out)
    report = Verification(
        gpu, original_triton, port_triton, kernels, session.problems, workload.is_package, was_interrupted
    )
    report.budget, report.seconds = budget.seconds if budget else None, time.time() - start
    _explain_failures(report, session, any(not task.launch.is_generated for task in tasks))
    if strict and (missed := sum(kernel.pair.is_rewritten for kernel in report.unreached)):
        report.problems.append(f"--strict: no verdict for {counted(missed, 'rewritten kernel')}")
    return report


def _at_the_end_of(budget: Budget, session: Session, pools: Sequence[Pool]) -> None:
    """Closes the pools, which interrupts whoever waits for them."""

    def close() -> None:
        for pool in pools:
            pool.close()

    timer = threading.Timer(budget.deadline() - time.time() + 0.01, close)
    timer.start()
    session.callback(timer.cancel)


def _explain_failures(report: Verification, session: Session, has_launches: bool) -> None:
    output = "".join(ending.output for ending in session.endings)
    failed = "".join(ending.output for ending in session.endings if ending.status)
    report.problems += sorted(set(_NO_STAND_IN.findall(failed)))
    if not has_launches and any(ending.status is None for ending in session.endings):
        report.problems.append("the budget ran out before the command launched a kernel")
    if report.gpu or session.settings.original_python.as_cuda:
        return
    if _LACKS_CUDA.search(failed) or (not has_launches and _WANTS_CUDA.search(output)):
        report.hint = "the command seems to need a GPU; with --as-cuda it runs as if it had one"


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
