"""One job for each of many files, on all cores."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import TypeVar

from tileport.source.modules import Project

_Result = TypeVar("_Result")
_FILES_FOR_EACH_WORKER = 16  # fewer do not repay the start of a process


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_files(
    job: Callable[[str, Project], _Result], paths: Sequence[str], failed: Callable[[str, str], _Result], jobs: int
) -> Iterator[_Result]:
    """In the order given. `failed` makes the result of a file whose process died, from its path and a message."""
    workers = min(jobs, len(paths) // _FILES_FOR_EACH_WORKER)
    if workers < 2:
        project = Project()
        yield from (job(path, project) for path in paths)
        return
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    done = 0
    while done < len(paths):
        pool = ProcessPoolExecutor(workers, initializer=_start_worker)
        try:
            for result in pool.map(partial(_run, job), paths[done:], chunksize=4 if workers > 1 else 1):
                done += 1
                yield result
        except BrokenProcessPool:
            if workers == 1:  # only then is it known which file was to blame
                yield failed(paths[done], f"{paths[done]}: the process that read it was killed, perhaps out of memory")
                done += 1
            workers = 1
        finally:
            pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    import threading

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's workers would wait for ever for a parent that was killed."""
    import multiprocessing

    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)


@cache
def _workers_project() -> Project:
    return Project()


def _run(job: Callable[[str, Project], _Result], path: str) -> _Result:
    return job(path, _workers_project())
