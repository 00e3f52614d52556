"""Checking the kernel of each seed against its rewrites, and shrinking those that fail."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.fuzz.inputs import Inputs
from benchmarks.fuzz.kernels import concatenates, random_kernel
from benchmarks.fuzz.results import FAILURES, Result
from benchmarks.fuzz.running import compare, compile_offline, under_model
from benchmarks.fuzz.shrinking import shrink
from benchmarks.fuzz.targets import Rewritten, runs_on_sm_90, targets_of
from benchmarks.fuzz.workers import Worker

_LAUNCHES_TRIED = 8


@dataclass(frozen=True)
class Settings:
    targets: tuple[str, ...] = ()  # if none are named, each seed draws its own
    launches: int = 1  # that must write something and be equal
    on_gpu: bool = False
    compile_every: int = 20  # 0 for never
    shrink_attempts: int = 300


@dataclass(frozen=True)
class Finding:
    seed: int
    target: str
    text: str
    result: Result
    was_compiled: bool

    def without_code(self) -> "Finding":
        """A long run keeps only what it counts."""
        return Finding(self.seed, self.target, "", Result(self.result.verdict), self.was_compiled)


class Campaign:
    """Its two workers take turns, so it keeps one core busy."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._model, self._compiler = Worker(interprets=True), Worker(interprets=False)
        self._shrunk: set[tuple[str, str]] = set()
        if settings.on_gpu:
            self._compiler.start()

    def run(self, seed: int) -> Iterator[Finding]:
        text, settings = random_kernel(seed), self.settings
        targets = settings.targets or targets_of(seed, text)
        if settings.on_gpu:  # the threads of a kernel for `fuse` race
            targets = [] if concatenates(seed) else list(dict.fromkeys(name.removesuffix("-any") for name in targets))
        for target in targets:
            yield self._run(seed, text, target)

    def _run(self, seed: int, text: str, target: str) -> Finding:
        settings = self.settings
        is_due = settings.compile_every > 0 and seed % settings.compile_every == 0
        compiles = runs_on_sm_90(target) and (settings.on_gpu or is_due)
        launches = [Inputs.suiting(text, seed * _LAUNCHES_TRIED + number) for number in range(_LAUNCHES_TRIED)]
        result = self._check(text, target, seed, launches, compiles)
        is_new = result.verdict in ("different", "overread") or result.signature not in self._shrunk
        if result.verdict in FAILURES and result.launches and is_new and settings.shrink_attempts:
            self._shrunk.add(wanted := result.signature)
            failing, compiles = result.launches, compiles and (settings.on_gpu or result.verdict == "no-compile")
            text = shrink(
                text,
                lambda smaller: self._check(smaller, target, seed, failing, compiles).signature == wanted,
                settings.shrink_attempts,
            )
            result = self._check(text, target, seed, failing, compiles)
        return Finding(seed, target, text, result, compiles and result.verdict == "equal")

    def _check(self, text: str, target: str, seed: int, launches: list[Inputs], compiles: bool) -> Result:
        """The model goes first, also because only it can tell whether the original is sound."""
        result = self._model.call(under_model, text, target, seed, launches, self.settings.launches)
        if result.verdict != "equal" or not compiles:
            return result
        if self.settings.on_gpu:
            # Each launch is made twice, since a port takes a shorter way the second time.
            twice = result.launches * 2
            return self._compiler.call(compare, text, Rewritten(result.port), twice, len(twice), "cuda")
        return self._compiler.call(compile_offline, text, result.port, result.launches[0])

    def close(self) -> None:
        self._model.close()
        self._compiler.close()
