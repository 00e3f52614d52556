"""What one run works on: its kernels, where their launches come from, and the Pythons that run them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tileport.harness.pairing import Pair
from tileport.harness.workers import Python
from tileport.source.parallel import cores


@dataclass
class Workload:
    pairs: list[Pair]
    wrappers: list[Path] = field(default_factory=list)  # scripts to run when no command is given
    commands: Sequence[Sequence[str]] = ()  # whose launches are to be recorded
    unscripted: list[Pair] = field(default_factory=list)  # those whose launches are to be generated
    fills_gaps: bool = False  # launches are generated for the rewritten kernels that the commands miss
    folder: Path | None = None  # for the recording. With nothing to record or generate, it holds one
    # For two trees of one package: where each side finds each top-level module.
    original_modules: dict[str, Path] = field(default_factory=dict)
    port_modules: dict[str, Path] = field(default_factory=dict)
    runs_port: bool = False  # the commands import the migrated tree
    unreadable: list[str] = field(default_factory=list)

    @property
    def is_package(self) -> bool:
        return bool(self.original_modules)

    def pythons(self, original: str, port: str) -> tuple[Python, Python]:
        """For single kernels under one executable the two are equal, and so share their workers."""
        originals = tuple(dict.fromkeys(pair.original.file.resolve() for pair in self.pairs))
        if not self.is_package:
            return Python(original, (), originals), Python(port, (), originals)
        ports = tuple(pair.port.file.resolve() for pair in self.pairs if pair.port)
        return _for_tree(original, self.original_modules, originals), _for_tree(port, self.port_modules, ports)


@dataclass(frozen=True)
class Budget:
    seconds: float
    start: float = field(default_factory=time.time)

    def deadline(self, share: float = 1) -> float:
        """The time at which this share of what is left will be gone."""
        now = time.time()
        return now + share * (self.start + self.seconds - now)

    @property
    def is_spent(self) -> bool:
        return time.time() >= self.start + self.seconds


@dataclass(frozen=True)
class Settings:
    original_python: Python
    port_python: Python
    autotune: bool = False
    repeats: int = 1
    jobs: int = 1
    timeout: float = 600
    launches: int = 4  # to generate for each kernel that no command launches
    budget: Budget | None = None
    tries_grids: bool = False  # the recorder asks each grid function what other blocks would give


def default_jobs() -> int:
    return min(cores(), 16)


def _for_tree(executable: str, modules: dict[str, Path], files: tuple[Path, ...]) -> Python:
    firsts = (next((file for file in files if file.is_relative_to(place)), None) for place in modules.values())
    return Python(executable, tuple(modules.items()), tuple(filter(None, firsts)))
