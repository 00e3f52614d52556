"""The `[tool.tileport]` table of the nearest pyproject.toml."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from tileport.errors import InputError
from tileport.source.discovery import as_patterns_see, python_files
from tileport.source.documents import read_toml
from tileport.source.files import read_bytes

FORMAT_VERSION = 1
_LISTS = ("exclude", "ignore")


@dataclass(frozen=True)
class Settings:
    folder: Path = Path()  # that `exclude` is relative to
    exclude: tuple[str, ...] = ()  # patterns, as in .gitignore
    ignore: tuple[str, ...] = ()  # codes of findings

    @cached_property
    def _patterns(self) -> GitIgnoreSpec:
        return GitIgnoreSpec.from_lines(self.exclude)

    def excludes(self, path: str) -> bool:
        return bool(self.exclude) and self._patterns.match_file(as_patterns_see(path, self.folder))


class SettingsFinder:
    """Looks upwards from each file, as far as its repository's root, and reads each pyproject.toml once."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, Settings] = {}

    def for_file(self, path: str) -> Settings:
        return self._for_folder(Path(os.path.abspath(path)).parent)

    def included_files(self, paths: Sequence[str]) -> list[str]:
        """`python_files`, less those that are excluded. That holds for named files too, since hooks name them all."""
        files = python_files(paths)
        if not files:
            raise InputError(f"no Python file in {', '.join(paths)}")
        return [file for file in files if not self.for_file(file).excludes(file)]

    def _for_folder(self, folder: Path) -> Settings:
        if folder not in self._by_folder:
            is_root = folder.parent == folder or os.path.exists(folder / ".git")
            own = _read(folder / "pyproject.toml")
            self._by_folder[folder] = own or (Settings() if is_root else self._for_folder(folder.parent))
        return self._by_folder[folder]


def _read(path: Path) -> Settings | None:
    if not os.path.isfile(path):
        return None
    data = read_bytes(str(path))
    if b"tileport" not in data.replace(b"\0", b""):  # another tool's mistakes must not stop us; UTF-16 has nulls
        return None
    tools = read_toml(path).get("tool")
    if not isinstance(tools, dict) or "tileport" not in tools:
        return None
    return _validated(path, tools["tileport"])


def _validated(path: Path, table: object) -> Settings:
    where = f"{path}: [tool.tileport]"
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table")
    version = table.get("version", FORMAT_VERSION)
    if type(version) is not int or version != FORMAT_VERSION:
        raise InputError(f"{where} has version = {version!r}; this tileport reads version {FORMAT_VERSION}")
    for key, value in table.items():
        if key not in ("version", *_LISTS):
            raise InputError(f"{where} has no setting `{key}`; it takes version, {', '.join(_LISTS)}")
        if key in _LISTS and not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
            raise InputError(f"{where}: `{key}` must be a list of strings")
    try:
        GitIgnoreSpec.from_lines(table.get("exclude", []))
    except ValueError as error:
        raise InputError(f"{where}: `exclude`: {error}") from error
    return Settings(path.parent, tuple(table.get("exclude", ())), tuple(map(str.upper, table.get("ignore", ()))))
