"""The `[tool.tileport]` table of the nearest pyproject.toml."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from tileport.errors import InputError
from tileport.source.discovery import as_patterns_see, python_files
from tileport.source.documents import read_toml
from tileport.source.fields import Field
from tileport.source.files import read_bytes

FORMAT_VERSION = 1


@dataclass(frozen=True)
class MigrateSettings:
    """As the options of `migrate` are. What is empty was not given."""

    to: str | None = None
    host: bool = False
    kernels: tuple[str, ...] = ()
    tensors: tuple[str, ...] = ()
    on: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settings:
    folder: Path = Path()  # that `exclude` is relative to
    exclude: GitIgnoreSpec | None = None
    ignore: tuple[str, ...] = ()  # codes of findings
    migrate: MigrateSettings = MigrateSettings()

    def excludes(self, path: str) -> bool:
        return bool(self.exclude and self.exclude.match_file(as_patterns_see(path, self.folder)))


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
    table = Field(str(path), "tool.tileport", tools["tileport"])
    if (version := table.get("version", FORMAT_VERSION)).expect(int) != FORMAT_VERSION:
        version.fail(f"this tileport reads version {FORMAT_VERSION}, not {version}")
    table.table(["version", "exclude", "ignore", "migrate"], "setting")
    migrate = _migrate(table.get("migrate", {}))
    exclude, ignore = ([item.expect(str) for item in table.get(key, []).items()] for key in ("exclude", "ignore"))
    try:
        return Settings(path.parent, GitIgnoreSpec.from_lines(exclude), tuple(map(str.upper, ignore)), migrate)
    except ValueError as error:
        table.get("exclude").fail(str(error))


def _migrate(table: Field) -> MigrateSettings:
    table.table(["to", "host", "kernels", "tensors", "on"], "setting")
    lists = (tuple(item.expect(str) for item in table.get(key, []).items()) for key in ("kernels", "tensors", "on"))
    return MigrateSettings(table.get("to", "").expect(str) or None, table.get("host", False).expect(bool), *lists)
