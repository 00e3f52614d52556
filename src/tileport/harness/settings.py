"""The choices that one run of verify is made with."""

from dataclasses import dataclass
from pathlib import Path

from tileport.harness.processes import Python
from tileport.source.parallel import cores
from tileport.verify.pairing import Subject


@dataclass(frozen=True)
class Settings:
    original_python: Python
    port_python: Python
    device: str  # auto, cpu or cuda
    arch: str | None  # what a CPU run compiles for. None: sm_90, or sm_100 for gather and scatter. "none": nothing
    autotune: bool
    repeats: int
    jobs: int
    timeout: float
    launches: int = 8  # to generate for each kernel that no command launches


def default_jobs() -> int:
    return min(cores(), 16)


def pythons_for(subject: Subject, original: str, port: str) -> tuple[Python, Python]:
    """For single kernels under one executable the two are equal, and so share their workers."""
    originals = tuple(dict.fromkeys(pair.original.file.resolve() for pair in subject.pairs))
    if not subject.is_package:
        return Python(original, (), originals), Python(port, (), originals)
    ports = tuple(pair.port.file.resolve() for pair in subject.pairs if pair.port)

    def for_tree(executable: str, modules: dict[str, Path], files: tuple[Path, ...]) -> Python:
        firsts = (next((file for file in files if file.is_relative_to(place)), None) for place in modules.values())
        return Python(executable, tuple(modules.items()), tuple(filter(None, firsts)))

    return for_tree(original, subject.original_modules, originals), for_tree(port, subject.port_modules, ports)
