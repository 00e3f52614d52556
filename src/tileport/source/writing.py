"""Writes that leave each file either old or new."""

import contextlib
import glob
import os
import signal
import stat
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from tileport.errors import InputError


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """A request to stop takes effect afterwards."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@_uninterrupted()
def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write every file or none: all are staged beside their targets before the first is replaced."""
    staged: list[tuple[Path, Path]] = []
    previous: list[tuple[Path, bytes | None]] = []
    path = Path()
    try:
        for path, data in contents.items():
            target = Path(os.path.realpath(path))  # a symlink stays a symlink
            staged.append((_staging_path(target), target))
            _remove_abandoned(target)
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
    return target.with_name(f"{_staging_prefix(target)}{os.getpid()}.tmp")


def _staging_prefix(target: Path) -> str:
    """Short enough for any file system, and different for each target."""
    return f".{target.name[:50]}.{zlib.crc32(os.fsencode(target.name)):08x}."


def _remove_abandoned(target: Path) -> None:
    """What a process staged before it was killed."""
    for path in target.parent.glob(f"{glob.escape(_staging_prefix(target))}*.tmp") if os.name == "posix" else ():
        if (process := path.suffixes[-2][1:]).isdecimal() and not _is_running(int(process)):
            path.unlink(missing_ok=True)


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except (PermissionError, OverflowError):
        return True
    except ProcessLookupError:
        return False
    return True


def _stage(target: Path, data: bytes) -> None:
    old = target.stat() if target.exists() else None
    if old is not None and not stat.S_ISREG(old.st_mode):
        raise OSError(0, "it is not a regular file")
    if old is not None and (not old.st_mode & 0o222 or not os.access(target, os.W_OK)):
        raise OSError(0, "it is read-only")
    staged = _staging_path(target)
    staged.unlink(missing_ok=True)
    with open(staged, "xb") as file:
        if old is not None:
            if hasattr(os, "chown"):
                with contextlib.suppress(OSError):  # only root may give a file away
                    os.chown(staged, old.st_uid, old.st_gid)
            os.chmod(staged, stat.S_IMODE(old.st_mode))
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _restore(previous: list[tuple[Path, bytes | None]]) -> None:
    for target, data in previous:
        with contextlib.suppress(OSError):
            if data is None:
                target.unlink()
            elif target.read_bytes() != data:
                _stage(target, data)
                os.replace(_staging_path(target), target)
