"""`scan`: every kernel and access of many files, as plain data that can cross between processes."""

import gc
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from tileport.errors import InputError
from tileport.legality.plan import Options
from tileport.porting.attempt import Attempt, attempt_port
from tileport.report.diagnostics import Diagnostic
from tileport.source.files import Location, read_bytes
from tileport.source.kernels import find_kernels
from tileport.source.modules import Project
from tileport.targets.descriptor.launch_check import describe, requirements_of

_FILES_FOR_EACH_WORKER = 24  # fewer do not repay the start of a process


@dataclass(frozen=True)
class AccessReport:
    location: Location
    operation: str
    forms: tuple[str, ...]  # empty if it is refused; several if a branch chooses its pointer

    def as_json(self) -> dict[str, object]:
        place = {"file": self.location.path, "line": self.location.line, "column": self.location.column}
        return {**place, "operation": self.operation, "portable": bool(self.forms), "forms": list(self.forms)}


@dataclass(frozen=True)
class KernelReport:
    name: str
    location: Location
    accesses: tuple[AccessReport, ...]
    requires: tuple[str, ...]
    refusals: tuple[Diagnostic, ...]

    def as_json(self) -> dict[str, object]:
        return {
            "file": self.location.path,
            "line": self.location.line,
            "name": self.name,
            "portable": not self.refusals,
            "accesses": [access.as_json() for access in self.accesses],
            "requires": list(self.requires),
            "diagnostics": [refusal.as_json() for refusal in self.refusals],
        }


@dataclass(frozen=True)
class FileReport:
    kernels: list[KernelReport] = field(default_factory=list)
    error: str | None = None


def report_on(attempt: Attempt) -> KernelReport:
    plan, accesses = attempt.plan, []
    for access in plan.trace.accesses if plan else []:
        assert plan is not None
        forms = dict.fromkeys(variant.form.value for variant in plan.accesses if variant.access is access)
        accesses.append(AccessReport(access.location, access.operation, tuple(forms)))
    requires = describe(requirements_of(plan)) if plan and not attempt.refusals else []
    return KernelReport(
        attempt.kernel.name, attempt.location, tuple(accesses), tuple(requires), tuple(attempt.refusals)
    )


def scan_files(paths: Sequence[str], options: Options) -> Iterator[FileReport]:
    """In the order given, on all cores if there are many."""
    scan = partial(_scan_file, options=options, is_alone=len(paths) == 1)
    workers = min(_cores(), len(paths) // _FILES_FOR_EACH_WORKER)
    if workers < 2:
        yield from map(scan, paths)
        return
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers)
    try:
        yield from pool.map(scan, paths, chunksize=8)
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _project() -> Project:
    gc.set_threshold(50_000)  # syntax trees are many small objects, and little garbage
    return Project()


def _scan_file(path: str, options: Options, is_alone: bool) -> FileReport:
    try:
        if not is_alone and b"jit" not in read_bytes(path):
            return FileReport()
        module = _project().open(path)
        module.source.tree  # noqa: B018  (a syntax error is worth knowing of, kernel or not)
        return FileReport([report_on(attempt_port(kernel, options)) for kernel in find_kernels(module)])
    except InputError as error:
        return FileReport(error=str(error))
    except RecursionError:
        return FileReport(error=f"{path}: nested too deeply to read")
