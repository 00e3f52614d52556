"""Checking the kernel of each seed, and shrinking those that fail."""

from dataclasses import dataclass

from benchmarks.fuzz.inputs import Inputs
from benchmarks.fuzz.kernels import random_kernel
from benchmarks.fuzz.running import FAILURES, Result, compare, compile_offline, under_model
from benchmarks.fuzz.shrinking import shrink
from benchmarks.fuzz.workers import Worker

_LAUNCHES_TRIED, _LAUNCHES_COMPARED = 8, 2


@dataclass(frozen=True)
class Settings:
    on_gpu: bool = False
    compile_every: int = 10  # of the sm_90 ports; 0 for none
    shrink_attempts: int = 300


@dataclass(frozen=True)
class Finding:
    seed: int
    arch: str | None
    text: str
    result: Result
    was_compiled: bool


class Campaign:
    """Its two workers take turns, so it keeps one core busy."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._model, self._compiler = Worker(interprets=True), Worker(interprets=False)
        self._shrunk: set[tuple[str, str]] = set()
        if settings.on_gpu:
            self._compiler.start()

    def run(self, seed: int) -> Finding:
        settings, text = self.settings, random_kernel(seed)
        arch = "sm_90" if settings.on_gpu or seed % 2 == 0 else None
        compiles = settings.on_gpu or (settings.compile_every > 0 and seed % (2 * settings.compile_every) == 0)
        launches = [Inputs(seed * _LAUNCHES_TRIED + number) for number in range(_LAUNCHES_TRIED)]
        result = self.check(text, arch, launches, compiles)
        is_new = result.verdict == "different" or result.signature not in self._shrunk
        if result.verdict in FAILURES and result.launches and is_new:
            self._shrunk.add(wanted := result.signature)
            failing, compiles = result.launches, compiles and (settings.on_gpu or result.verdict == "no-compile")
            text = shrink(
                text,
                lambda smaller: self.check(smaller, arch, failing, compiles).signature == wanted,
                settings.shrink_attempts,
            )
            result = self.check(text, arch, failing, compiles) if settings.shrink_attempts else result
        return Finding(seed, arch, text, result, compiles and result.verdict == "equal")

    def check(self, text: str, arch: str | None, launches: list[Inputs], compiles: bool) -> Result:
        """The model goes first, also because only it can tell whether the original is sound."""
        on_gpu = self.settings.on_gpu
        result = self._model.call(under_model, text, arch, launches, 1 if on_gpu else _LAUNCHES_COMPARED)
        if result.verdict != "equal" or not compiles:
            return result
        if on_gpu:
            return self._compiler.call(compare, text, result.port, result.launches, 1, "cuda")
        return self._compiler.call(compile_offline, text, result.port, result.launches[0])

    def close(self) -> None:
        self._model.close()
        self._compiler.close()
