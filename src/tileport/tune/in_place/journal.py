"""What an interrupted run leaves in the user's cache, so that the same command goes on from there.

recording/      the launches, unless the user keeps them with `--save` or gave them with `--replay`
journal.json    format, inputs, launches, search_path, seconds, and for each kernel: times, trials, is_searched
"""

import fcntl
import hashlib
import json
import math
import os
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tileport.errors import InputError
from tileport.harness.outcomes import Outcome
from tileport.port.policy import Placement
from tileport.source.writing import write_files
from tileport.tune.in_place.search import Setting
from tileport.tune.space import Design, Trial

FORMAT = 1


@dataclass
class Progress:
    """Of one kernel."""

    times: dict[str, float] = field(default_factory=dict)  # of the original, by launch
    trials: dict[Trial, float | Outcome] = field(default_factory=dict)
    is_searched: bool = False


class Journal:
    """Safe to save from many threads."""

    def __init__(self, folder: Path, inputs: str, recording: Path | None) -> None:
        """`inputs` is a digest of all that the measurements depend on."""
        self.folder, self._inputs, self._lock = folder, inputs, threading.Lock()
        self.search_path: list[str] | None = None  # of the command, once it has been recorded
        self.seconds, self._is_closed = 0.0, False  # spent of the budget
        self.recording = recording or folder / "recording"
        self.kernels: dict[str, Progress] = {}
        self.dropped = ""  # why an earlier run cannot be continued
        if (folder / "journal.json").exists():
            self.dropped = self._read()
        if self.search_path is None:
            shutil.rmtree(folder / "recording", ignore_errors=True)

    def save(self) -> None:
        with self._lock:
            if self._is_closed:
                return
            kernels = {
                name: {**vars(one), "trials": [_entry(*item) for item in one.trials.copy().items()]}
                for name, one in self.kernels.copy().items()
            }
            fields: dict[str, Any] = {"inputs": self._inputs, "search_path": self.search_path, "seconds": self.seconds}
            fields["launches"] = self._launches()
            text = json.dumps({"format": FORMAT, **fields, "kernels": kernels})
            write_files({self.folder / "journal.json": text.encode()})

    def close(self) -> None:
        """An interrupt also ends the workers, which is no fault of the trials that they had."""
        with self._lock:
            self._is_closed = True
        if self.search_path is None:  # part of a recording is of no use
            shutil.rmtree(self.folder, ignore_errors=True)

    def discard(self) -> None:
        self.search_path = None
        self.close()

    def _launches(self) -> list[str]:
        """A recorded launch is named for the moment at which it was made."""
        return sorted(file.stem for file in self.recording.glob("launches/*.json"))

    def _read(self) -> str:
        try:
            saved = json.loads((self.folder / "journal.json").read_bytes())
            if saved["format"] != FORMAT:
                return f"its journal has format {saved['format']!r}, and this tileport reads {FORMAT}"
            if saved["inputs"] != self._inputs:
                return "the files, the card or Triton have changed"
            if saved["launches"] != self._launches():
                return "its recording is gone, or is another"
            kernels = {
                name: Progress(
                    {launch: _positive(time) for launch, time in one["times"].items()},
                    dict(map(_trial, one["trials"])),
                    bool(one["is_searched"]),
                )
                for name, one in saved["kernels"].items()
            }
            self.search_path, self.seconds = [*map(str, saved["search_path"])], float(saved["seconds"])
        except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
            return "its journal is damaged"
        self.kernels = kernels
        return ""


@contextmanager
def open_journal(request: object, inputs: Iterable[bytes], recording: Path | None) -> Iterator[Journal]:
    """There is one for each working folder and `request`, and one run at a time may have it."""
    name = hashlib.sha256(ascii((os.getcwd(), request)).encode()).hexdigest()[:16]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tileport", "tune", name).absolute()
    digest = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in inputs)).hexdigest()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}; XDG_CACHE_HOME moves it") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError("the same command is running already") from None
        with closing(Journal(folder, digest, recording)) as journal:
            yield journal


def _entry(trial: Trial, result: float | Outcome) -> dict[str, Any]:
    design = {"forms": {name: at.value for name, at in trial.design.placements}, "tile_loop": trial.design.tile_loop}
    outcome = {"failure": asdict(result)} if isinstance(result, Outcome) else {"time": result}
    return {**design, "group": trial.group, "setting": asdict(trial.options), **outcome}


def _trial(entry: dict[str, Any]) -> tuple[Trial, float | Outcome]:
    design = Design(tuple((name, Placement(at)) for name, at in entry["forms"].items()), tile_loop=entry["tile_loop"])
    blocks = tuple((str(name), int(size)) for name, size in entry["setting"].pop("blocks"))
    setting = Setting(blocks=blocks, **{name: int(value) for name, value in entry["setting"].items()})
    result = Outcome(**entry["failure"]) if "failure" in entry else _positive(entry["time"])
    return Trial(design, int(entry["group"]), setting), result


def _positive(time: Any) -> float:
    if not 0 < float(time) < math.inf:
        raise ValueError(time)
    return float(time)
