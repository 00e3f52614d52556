"""Migrating many files: each on its own, on all cores, and then together those that share block pointers."""

import contextlib
import gc
import os
import re
import signal
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from tileport.errors import InputError
from tileport.migration.files import Goal, migrate_together
from tileport.migration.results import FileResult
from tileport.source.files import read_bytes
from tileport.source.modules import Project
from tileport.source.writing import write_files

_FILES_FOR_EACH_WORKER = 12
_CALLED_OR_RENAMED = re.compile(rb"(?<![\w\x80-\xff])(?<!def )([\w\x80-\xff]+)(?: *\(| +as )")

Batch = list[FileResult]  # files that must be written all or none


def plan_migration(
    paths: Sequence[str], to_descriptors: bool, on_progress: Callable[[], None], host: bool = False
) -> list[Batch]:
    results, goal = {}, Goal(True, _called_names(paths), host) if to_descriptors else Goal()
    for result in _each_alone(paths, goal):
        results[result.path] = result
        on_progress()
    linked = _linked_files(results)
    together = _migrate(linked, goal) if len(linked) > 1 else []
    joint = {result.path for result in together}
    return [
        batch for batch in (*([result] for result in results.values() if result.path not in joint), together) if batch
    ]


def write_batch(batch: Batch) -> None:
    """A failure is recorded in the results, and leaves the files as they were."""
    changed = [result for result in batch if result.new is not None]
    try:
        for result in changed:
            if read_bytes(result.path) != result.old:
                raise InputError(f"{result.path}: it was changed while it was being migrated; run again")
        write_files({Path(result.path): result.new or b"" for result in changed})
    except InputError as error:
        for result in changed:
            result.new, result.kernels, result.removed_keys, result.error = None, [], [], str(error)


def _each_alone(paths: Sequence[str], goal: Goal) -> Iterator[FileResult]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, len(paths) // _FILES_FOR_EACH_WORKER)
    migrate, jobs = partial(_migrate, goal=goal), ([path] for path in paths)
    if workers < 2:
        yield from (result for (result,) in map(migrate, jobs))
        return
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
    try:
        yield from (result for (result,) in pool.map(migrate, jobs, chunksize=4))
    finally:
        pool.shutdown(cancel_futures=True)


def _called_names(paths: Sequence[str]) -> frozenset[str]:
    names: set[bytes] = set()
    for path in paths:
        with contextlib.suppress(InputError):  # reported when its turn comes
            names.update(_CALLED_OR_RENAMED.findall(read_bytes(path)))
    return frozenset(name.decode(errors="replace") for name in names)


def _linked_files(results: dict[str, FileResult]) -> list[str]:
    """The files that name a function by which block pointers cross, and those with a pointer of unknown origin."""
    names = set().union(*(result.shared for result in results.values()))
    if not names:
        return []
    pattern = re.compile(b"|".join(rb"\b%s\b" % re.escape(name.encode()) for name in names))
    linked = []
    for path, result in results.items():
        with contextlib.suppress(InputError):
            if result.error is None and (result.shared or pattern.search(read_bytes(path))):
                linked.append(path)
    return linked


@cache
def _project() -> Project:
    return Project()


def _migrate(paths: list[str], goal: Goal) -> list[FileResult]:
    gc.disable()  # a file's trees all live until it is done, so collecting meanwhile only costs time
    try:
        return migrate_together(paths, goal, _project())
    except InputError as error:
        message = str(error)
    except RecursionError:
        message = f"{paths[0]}: nested too deeply to read"
    except Exception as error:  # one file must not stop a library
        place = traceback.extract_tb(error.__traceback__)[-1]
        message = f"{paths[0]}: internal error, please report it: {type(error).__name__} in {place.name}: {error}"
    finally:
        gc.enable()
    return [FileResult(path, error=message) for path in paths]
