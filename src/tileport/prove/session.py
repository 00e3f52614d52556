"""One run of prove: collect launches for their dtypes and constexprs, and attempt each kernel, on all cores."""

import importlib.util
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tileport.errors import InputError
from tileport.harness.kernels import jitted_functions, launchable
from tileport.harness.pairing import Pair
from tileport.harness.session import Session
from tileport.harness.workers import Pool, Python, side_by_side
from tileport.harness.workload import Settings, Workload
from tileport.prove.attempts import Attempt, KernelProof, Replay
from tileport.prove.findings import Finding, Verdict
from tileport.source.modules import Project

_LEAST_FOR_A_WORKER = 120  # seconds


@dataclass
class Proofs:
    kernels: list[KernelProof]
    problems: list[str]  # what went wrong outside any kernel
    unchanged: int  # kernels of a tree that are the same on both sides
    original_triton: str
    port_triton: str
    was_interrupted: bool = False

    @property
    def verdict(self) -> Verdict:
        verdicts = {kernel.verdict for kernel in self.kernels}
        if "different" in verdicts:
            return "different"
        return "proved" if verdicts <= {"proved"} and not self.problems else "unknown"


def require_solver() -> None:
    if importlib.util.find_spec("z3") is None:
        raise InputError("proofs need z3: install tileport[prove]")


def prove(
    workload: Workload,
    settings: Settings,
    fixed: Mapping[str, object],
    arch: str | None,
    replay: Replay,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Proofs:
    """`fixed` holds the values of `--set`. `replay` runs both kernels of a task under the hardware model."""
    require_solver()
    # A worker that is stopped must import the library again, which may take longer than a proof.
    seconds, settings = settings.timeout, replace(settings, timeout=max(settings.timeout, _LEAST_FOR_A_WORKER))
    kernels = [pair for pair in workload.pairs if not pair.is_helper]
    pairs = [pair for pair in kernels if pair.is_rewritten]
    if not pairs:
        return Proofs([], workload.unreadable, len(kernels), "", "")
    _require_parameters(pairs, fixed)
    workload.unscripted = [pair for pair in workload.unscripted if pair in pairs]
    threads = min(len(pairs), settings.jobs)
    with Session(workload, settings) as session:
        session.open_recording()
        if not settings.launches:  # the generator's worker takes seconds to start
            workload.unscripted = []
        pools = [session.pool(python, "compile").grow(1) for python in (settings.original_python, settings.port_python)]
        prover = Pool(Python(sys.executable), "compile", "tileport.prove.worker")
        session.callback(prover.close)
        session.collect_launches(on_gpu=False)
        versions = [pool.grow(threads).greeting()["triton"] for pool in pools]
        prover.grow(threads)
        tasks = [task for task in session.tasks() if not task.launch.problem]
        results = {pair: KernelProof(pair, Finding("unknown", "the proof was interrupted")) for pair in pairs}

        def attempt(number: int) -> None:
            own = [task for task in tasks if task.pair is pairs[number]]
            # Another port of the same original may have launches, if this one has none.
            own = own or [replace(t, pair=pairs[number]) for t in tasks if t.pair.original == pairs[number].original]
            results[pairs[number]] = Attempt(
                session, prover, replay, pairs[number], number, own, fixed, arch, seconds
            ).run()

        proofs = Proofs([], session.problems, len(kernels) - len(pairs), *versions)
        try:
            side_by_side(attempt, range(len(pairs)), threads, progress)
        except KeyboardInterrupt:
            proofs.was_interrupted = True
    proofs.kernels = list(results.values())
    for file, pair in {pair.port.file: pair for pair in pairs if pair.port and not workload.is_package}.items():
        results[pair].notes += _unpaired(file, workload.pairs)
    return proofs


def _unpaired(file: Path, pairs: Sequence[Pair]) -> list[str]:
    """A port under a wrong name must not pass for proved."""
    paired = {pair.port.name for pair in pairs if pair.port and pair.port.file == file}
    names = (kernel.name for kernel in launchable(jitted_functions(file, Project())) if kernel.name not in paired)
    return [f"`{name}` in {file} pairs with no kernel, so is not proved; name it after its original" for name in names]


def _require_parameters(pairs: list[Pair], fixed: Mapping[str, object]) -> None:
    names = {one.arg for pair in pairs for one in pair.original.function.parameters}
    if unknown := [name for name in fixed if name not in names]:
        raise InputError(f"--set {unknown[0]}: no kernel has a parameter of that name")
