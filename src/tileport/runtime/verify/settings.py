"""The choices that one run of verify is made with."""

from dataclasses import dataclass

from tileport.runtime.verify.processes import Python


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
