"""Migrating many files: each on its own, on all cores, and then together those that share block pointers."""

import contextlib
import gc
import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tileport.errors import InputError, file_failure
from tileport.port.migration.files import migrate_together
from tileport.port.migration.goal import Goal
from tileport.port.migration.results import MigratedFile
from tileport.source.files import read_bytes, read_source
from tileport.source.modules import Project
from tileport.source.parallel import map_files
from tileport.source.settings import SettingsFinder
from tileport.source.writing import write_files

_CALLED_OR_RENAMED = re.compile(r"\b(?<!def )(\w+)(?:[\s\\]*\(|[\s\\]+as\b)")

Batch = list[MigratedFile]  # files that must be written all or none


def plan_migration(
    paths: Sequence[str], goal: Goal, on_progress: Callable[[], None] = lambda: None, jobs: int = 1
) -> list[Batch]:
    """The support modules come first. No other batch may be written without them."""
    results: dict[str, MigratedFile] = {}
    goal = replace(goal, called=_called_names(paths)) if goal.to == "descriptors" else goal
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
    alone = [result for result in results.values() if result.path not in joint]
    _require_names(goal, [*alone, *together])
    modules = _support_modules([*alone, *together]) if goal.to != "pointers" else []
    taken = {os.path.realpath(module.path) for module in modules}
    batches = (modules, *([result] for result in alone if os.path.realpath(result.path) not in taken), together)
    return [batch for batch in batches if batch]


def write_batches(batches: Sequence[Batch]) -> None:
    """Raises InputError, with nothing written, if a support module cannot be."""
    for batch in batches:
        _write_batch(batch)
        if batch[0].is_support and (error := next((result.error for result in batch if result.error), None)):
            raise InputError(error)


def _require_names(goal: Goal, results: list[MigratedFile]) -> None:
    known = set().union(*(result.names for result in results))
    for option, what, names in (
        ("--kernel", "no kernel is named", goal.kernels),
        ("--tensors", "no kernel has a parameter", goal.tensors),
    ):
        for name in (name for name in names if name not in known):
            raise InputError(f"{option}: {what} {name}")


def _support_modules(results: list[MigratedFile]) -> Batch:
    """Those that the files import. Raises InputError if one is not tileport's to write."""
    users: dict[str, list[tuple[str, set[str], str]]] = {}
    for result in results:
        if result.support:
            users.setdefault(os.path.realpath(result.support[0]), []).append((*result.support, result.triton_imports))
    if not users:
        return []
    from tileport.port.library_support import library_module

    modules = []
    for own in users.values():
        paths, names, imports = zip(*own, strict=True)
        old = read_bytes(paths[0]) if os.path.lexists(paths[0]) else None
        new = library_module(paths[0], old, set().union(*names), max(imports))
        modules.append(MigratedFile(paths[0], old or b"", new, is_support=True))
    return modules


def _write_batch(batch: Batch) -> None:
    """A failure is recorded in the results, and leaves the files as they were."""
    changed = [result for result in batch if result.new is not None]
    try:
        for result in changed:
            if (read_bytes(result.path) if result.old or os.path.lexists(result.path) else b"") != result.old:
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
