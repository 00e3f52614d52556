"""What one run of explain is asked."""

from dataclasses import dataclass
from pathlib import Path

from tileport.backends.chips import ARCHITECTURES
from tileport.harness.workers import Python

TARGETS = tuple(ARCHITECTURES)
OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")


@dataclass(frozen=True)
class Question:
    file: Path
    kernels: tuple[str, ...]  # none: all
    targets: tuple[str, ...]
    settings: tuple[tuple[str, str], ...]  # a name or a pattern, and the text of its value
    python: Python
    recording: Path | None
    command: tuple[str, ...]  # whose launches to record
