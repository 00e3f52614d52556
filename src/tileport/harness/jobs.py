"""What a worker is asked to do. Its Python may be of another version, so a job holds no `Path`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tileport.harness.recording import RecordedLaunch, Recording


@dataclass(frozen=True)
class FormFile:
    """Where a worker finds one form of a kernel: the original, or a port."""

    file: str
    kernel: str
    takes_descriptors: bool = False  # the other arm of a kernel with a switch


@dataclass(frozen=True)
class Job:
    task: str  # a function, as `module:name`. It is called with the job and its details
    form: FormFile = FormFile("", "")
    role: str = "original"  # or "port"
    folder: str = ""  # of the recording
    launch: str = ""  # its name there
    search_path: Sequence[str] = ()
    related_files: Sequence[str] = ()  # whose packages the form may import
    details: dict[str, Any] = field(default_factory=dict)
    sample: int = 0  # the model runs only so many of the launch's programs

    @property
    def recording(self) -> Recording:
        return Recording(Path(self.folder))

    def recorded(self) -> RecordedLaunch:
        return self.recording.launch(self.launch)
