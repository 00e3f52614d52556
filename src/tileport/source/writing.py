"""Writes that leave each file either old or new."""

import contextlib
import os
import stat
from collections.abc import Mapping
from pathlib import Path

from tileport.errors import InputError


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write every file or none: all are staged beside their targets before the first is replaced."""
    staged: list[tuple[Path, Path]] = []
    previous: list[tuple[Path, bytes | None]] = []
    path = Path()
    try:
        for path, data in contents.items():
            target = Path(os.path.realpath(path))  # a symlink stays a symlink
            staged.append((_staging_path(target), target))
            _stage(target, data)
        for temporary, path in staged:
            previous.append((path, path.read_bytes() if path.exists() else None))
            os.replace(temporary, path)
    except BaseException as error:
        _restore(previous)
        if isinstance(error, OSError):
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        raise
    finally:
        for temporary, _ in staged:
            with contextlib.suppress(OSError):
                temporary.unlink()


def _staging_path(target: Path) -> Path:
    return target.with_name(f".{target.name[:200]}.{os.getpid()}.tmp")


def _stage(target: Path, data: bytes) -> None:
    mode = None
    if target.exists():
        mode = target.stat().st_mode
        if not stat.S_ISREG(mode):
            raise OSError(0, "it is not a regular file")
        if not mode & 0o222 or not os.access(target, os.W_OK):
            raise OSError(0, "it is read-only")
    with open(_staging_path(target), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    if mode is not None:
        os.chmod(_staging_path(target), stat.S_IMODE(mode))


def _restore(previous: list[tuple[Path, bytes | None]]) -> None:
    for target, data in previous:
        with contextlib.suppress(OSError):
            if data is None:
                target.unlink()
            elif target.read_bytes() != data:
                _stage(target, data)
                os.replace(_staging_path(target), target)
