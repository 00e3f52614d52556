"""Which Python files the paths on a command line stand for."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from tileport.errors import InputError

_Ignores = tuple[tuple[str, GitIgnoreSpec], ...]


def python_files(paths: Iterable[str]) -> list[str]:
    """Files as named, and folders searched in order, less hidden folders, environments and what git ignores."""
    found: dict[str, str] = {}
    for path in paths:
        if not os.path.exists(path):
            raise InputError(f"{path}: no such file or folder")
        for file in _walk(path, _inherited_ignores(path)) if os.path.isdir(path) else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def as_patterns_see(path: str, folder: str | Path) -> str:
    """Patterns are read as UTF-8, whatever the locale makes of a file's name."""
    return os.fsencode(os.path.relpath(path, folder)).decode(errors="replace")


def _walk(folder: str, ignores: _Ignores) -> Iterator[str]:
    ignores += _read_ignores(os.path.abspath(folder))
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            is_environment = os.path.exists(os.path.join(entry.path, "pyvenv.cfg"))
            if not is_environment and not _ignored(entry.path, "/", ignores):
                yield from _walk(entry.path, ignores)
        elif entry.name.endswith(".py") and not _ignored(entry.path, "", ignores):
            yield entry.path


def _inherited_ignores(folder: str) -> _Ignores:
    """The rules of the folders above, up to the repository's root. A folder that they hide was asked for by name."""
    ignores: _Ignores = ()
    here = Path(os.path.abspath(folder))
    if (here / ".git").exists():
        return ()
    for parent in here.parents:
        ignores = _read_ignores(str(parent)) + ignores
        if (parent / ".git").exists():
            return () if _ignored(folder, "/", ignores) else ignores
    return ()


def _read_ignores(folder: str) -> _Ignores:
    try:
        lines = Path(folder, ".gitignore").read_text(encoding="utf-8-sig", errors="replace").splitlines()
        return ((folder, GitIgnoreSpec.from_lines(lines)),)
    except (OSError, ValueError):
        return ()


def _ignored(path: str, suffix: str, ignores: _Ignores) -> bool:
    for folder, spec in reversed(ignores):  # the nearest file that has an opinion decides
        verdict = spec.check_file(as_patterns_see(path, folder) + suffix).include
        if verdict is not None:
            return verdict
    return False
