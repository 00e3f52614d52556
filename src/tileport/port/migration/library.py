"""Migrating many files: each on its own, on all cores, and then together those that share block pointers."""

import contextlib
import gc
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from tileport.errors import InputError, file_failure
from tileport.port.migration.files import Goal, migrate_together
from tileport.port.migration.results import MigratedFile
from tileport.source.files import read_bytes, read_source
from tileport.source.modules import Project
from tileport.source.parallel import map_files
from tileport.source.settings import SettingsFinder
from tileport.source.writing import write_files

_CALLED_OR_RENAMED = re.compile(r"\b(?<!def )(\w+)(?:[\s\\]*\(|[\s\\]+as\b)")

Batch = list[MigratedFile]  # files that must be written all or none


def plan_migration(
    paths: Sequence[str],
    to_descriptors: bool,
    on_progress: Callable[[], None] = lambda: None,
    host: bool = False,
    jobs: int = 1,
    allows_bools: bool = True,
) -> list[Batch]:
    if host and not to_descriptors:
        raise InputError("--host needs --to descriptors")
    results, goal = {}, Goal(to_descriptors, _called_names(paths if to_descriptors else []), host, allows_bools)
    for result in map_files(partial(_migrate_alone, goal=goal), paths, _failed, jobs):
        results[result.path] = result
        on_progress()
    linked = _linked_files(results)
    together = _migrate(linked, goal, Project()) if len(linked) > 1 else []
    joint = {result.path for result in together}
    settings = SettingsFinder()
    for result in (*results.values(), *together):
        ignored = settings.for_file(result.path).ignore
        result.diagnostics = [d for d in result.diagnostics if d.rule.kind != "finding" or d.rule.code not in ignored]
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


def _searchable(path: str) -> str:
    """With names as Python reads them."""
    return unicodedata.normalize("NFKC", read_source(path).text)


def _called_names(paths: Sequence[str]) -> frozenset[str]:
    names: set[str] = set()
    for path in paths:
        with contextlib.suppress(InputError):  # reported when its turn comes
            names.update(_CALLED_OR_RENAMED.findall(_searchable(path)))
    return frozenset(names)


def _linked_files(results: dict[str, MigratedFile]) -> list[str]:
    """The files that name a function by which block pointers cross, and those with a pointer of unknown origin."""
    names = set().union(*(result.shared for result in results.values()))
    if not names:
        return []
    pattern = re.compile("|".join(rf"\b{re.escape(name)}\b" for name in names))
    linked = []
    for path, result in results.items():
        with contextlib.suppress(InputError):
            if result.error is None and (result.shared or pattern.search(_searchable(path))):
                linked.append(path)
    return linked


def _migrate_alone(path: str, project: Project, goal: Goal) -> MigratedFile:
    return _migrate([path], goal, project)[0]


def _migrate(paths: list[str], goal: Goal, project: Project) -> list[MigratedFile]:
    was_collecting = gc.isenabled()
    gc.disable()  # a file's trees all live until it is done, so collecting meanwhile only costs time
    try:
        return migrate_together(paths, goal, project)
    except Exception as error:  # one file must not stop a library
        return [_failed(path, file_failure(paths[0], error)) for path in paths]
    finally:
        if was_collecting:
            gc.enable()


def _failed(path: str, message: str) -> MigratedFile:
    return MigratedFile(path, error=message)
