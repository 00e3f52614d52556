"""A recording: a folder of JSON and raw bytes. Reading one runs no code.

recording.json          {"format": 1}
launches/ID.json        one launch: its kernel, grid, arguments and storages
launches/ID.repeats     one byte for each later launch of the same form that was not kept
launches/ID.run         with a budget, on a CPU: how long the command took over it, and its branches
launches/ID.grids       for `tune --blocks`: what its grid function gives for half of each block
storages/SHA256         the bytes of a storage before a launch
"""

import hashlib
import json
import os
import re
import threading
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tileport.errors import InputError

FORMAT = 1
ALIGNMENT = 512  # that of torch's GPU allocations. A storage keeps its address modulo this


@dataclass
class RecordedLaunch:
    file: str
    kernel: str
    parameters: list[str] = field(default_factory=list)
    grid: list[int] = field(default_factory=list)
    args: list[Any] = field(default_factory=list)
    kwargs: dict[str, Any] = field(default_factory=dict)
    storages: list[dict[str, Any]] = field(default_factory=list)  # size, alignment, sha256, and perhaps the model's gap
    has_allocator: bool = False
    is_generated: bool = False  # made up from the analysis, and not launched by a command
    problem: str = ""  # why the launch could not be recorded

    @property
    def arguments(self) -> dict[str, Any]:
        """By name, with the launch options."""
        return {**dict(zip(self.parameters, self.args, strict=False)), **self.kwargs}

    @property
    def traits(self) -> set[str]:
        """What sets it apart from a launch that only has other sizes: types, flags, and sizes that are ragged."""

        def trait(value: Any) -> object:
            if type(value) is int:
                return value if value in (0, 1) else value % 16 == 0
            return value.get("dtype") or _brief(value) if isinstance(value, dict) else type(value) is float or value

        return {f"{name}={trait(value)}" for name, value in self.arguments.items()}

    def describe(self) -> str:
        return f"grid {tuple(self.grid)}, " + ", ".join(f"{k}={_brief(value)}" for k, value in self.arguments.items())


@dataclass
class CommandRun:
    """What the command's own run of a launch showed."""

    seconds: float = 0.0  # an estimate, if it was given up
    branches: list[str] = field(default_factory=list)  # each as `function:line:True`, or False


class Recording:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self) -> None:
        try:
            if self.folder.exists() and any(self.folder.iterdir()):
                raise InputError(f"{self.folder} is not empty; a recording needs a folder of its own")
            for part in ("launches", "storages"):
                (self.folder / part).mkdir(parents=True)
            (self.folder / "recording.json").write_text(json.dumps({"format": FORMAT}))
        except OSError as error:
            raise InputError(f"cannot write {self.folder}: {error.strerror}") from error

    def add_storage(self, contents: memoryview, alignment: int = 0) -> dict[str, Any]:
        """Returns its entry for a launch's `storages`."""
        digest = hashlib.sha256(contents).hexdigest()
        if not self.storage(digest).exists():
            _publish(self.storage(digest), contents)
        return {"size": len(contents), "alignment": alignment, "sha256": digest}

    def storage(self, digest: str) -> Path:
        return self.folder / "storages" / digest

    def add_launch(self, name: str, launch: RecordedLaunch) -> None:
        _publish(self._launch_file(name), json.dumps(asdict(launch)).encode())

    def remove_launch(self, name: str) -> None:
        self._launch_file(name).unlink(missing_ok=True)

    def count_repeat(self, name: str) -> None:
        with self._launch_file(name).with_suffix(".repeats").open("ab") as tally:
            tally.write(b".")

    def repeats(self, name: str) -> int:
        tally = self._launch_file(name).with_suffix(".repeats")
        return tally.stat().st_size if tally.exists() else 0

    def add_run(self, name: str, run: CommandRun) -> None:
        _publish(self._launch_file(name).with_suffix(".run"), json.dumps(asdict(run)).encode())

    def run(self, name: str) -> CommandRun:
        """It only steers a budget, so one that is missing or damaged counts as unknown."""
        try:
            fields = json.loads(self._launch_file(name).with_suffix(".run").read_bytes())
            return CommandRun(float(fields["seconds"]), list(map(str, fields["branches"])))
        except (OSError, ValueError, TypeError, KeyError, RecursionError):
            return CommandRun()

    def add_grids(self, name: str, grids: dict[str, tuple[int, ...]]) -> None:
        _publish(self._launch_file(name).with_suffix(".grids"), json.dumps(grids).encode())

    def grids(self, name: str) -> dict[str, tuple[int, ...]]:
        """By the argument that was halved. Without them, fewer blocks are tried."""
        try:
            saved = json.loads(self._launch_file(name).with_suffix(".grids").read_bytes())
            return {argument: tuple(grid) for argument, grid in saved.items()}
        except (OSError, ValueError, TypeError, AttributeError, RecursionError):
            return {}

    def count(self) -> int:
        return sum(name.endswith(".json") for name in os.listdir(self.folder / "launches"))

    def launches(self) -> dict[str, RecordedLaunch]:
        """Every launch by name, oldest first."""
        try:
            version = json.loads((self.folder / "recording.json").read_bytes())["format"]
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise InputError(f"{self.folder} is not a recording; `--save` makes one") from error
        if version != FORMAT:
            raise InputError(f"{self.folder} has recording format {version!r}, and this tileport reads {FORMAT}")
        return {file.stem: self.launch(file.stem) for file in sorted((self.folder / "launches").glob("*.json"))}

    def launch(self, name: str) -> RecordedLaunch:
        try:
            launch = RecordedLaunch(**json.loads(self._launch_file(name).read_bytes()))
            self._validate(launch)
        except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
            raise InputError(f"{self._launch_file(name)} is damaged: {error}") from error
        return launch

    def _validate(self, launch: RecordedLaunch) -> None:
        for name, blank in vars(RecordedLaunch("", "")).items():
            if not isinstance(getattr(launch, name), type(blank)):
                raise TypeError(f"`{name}` is not a {type(blank).__name__}")
        if not all(isinstance(name, str) for name in launch.parameters):
            raise TypeError("a parameter's name is not a string")
        for storage in launch.storages:
            if not re.fullmatch("[0-9a-f]{64}", storage["sha256"]):
                raise ValueError("a storage's name is not a hash")
            if self.storage(storage["sha256"]).stat().st_size != storage["size"]:
                raise ValueError(f"storage {storage['sha256']} has the wrong size")

    def _launch_file(self, name: str) -> Path:
        return self.folder / "launches" / f"{name}.json"


def is_tensor(value: object) -> bool:
    """Of a recorded argument."""
    return isinstance(value, dict) and value.get("type") == "tensor"


def _brief(value: Any) -> str:
    if is_tensor(value):
        return f"{str(value.get('dtype')).removeprefix('torch.')}{value.get('shape')}"
    return str(value.get("name") or value.get("text") or value.get("type")) if isinstance(value, dict) else repr(value)


def _publish(file: Path, contents: bytes | memoryview) -> None:
    """Several processes record at once, and any of them may crash."""
    staged = file.with_name(f"{file.name}.{os.getpid()}.{threading.get_ident()}.tmp")
    staged.write_bytes(contents)
    staged.replace(file)
