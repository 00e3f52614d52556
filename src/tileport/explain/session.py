"""One run of explain: find the kernels and their launches, and ask a worker about each on each chip."""

import contextlib
import fnmatch
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tileport.backends.triton_versions import LAUNCH_OPTIONS
from tileport.errors import InputError
from tileport.explain.results import MAKE, Explanation, Rejection
from tileport.explain.uses import uses_of
from tileport.harness.kernels import Kernel, jitted_functions
from tileport.harness.outcomes import Outcome
from tileport.harness.pairing import Pair, pair_files
from tileport.harness.recording import RecordedLaunch
from tileport.harness.session import Session, has_cuda_driver
from tileport.harness.workers import Python, WorkerLost
from tileport.harness.workload import Settings, Workload
from tileport.port.provenance import read_provenance
from tileport.source.modules import Project

_TASK = "tileport.explain.worker:explain_kernel"
_DESCRIPTOR_CALLS = {MAKE, "load_tensor_descriptor", "store_tensor_descriptor", "gather", "scatter"}


@dataclass(frozen=True)
class Question:
    file: Path
    kernels: tuple[str, ...]  # none: all
    chips: tuple[str, ...]
    settings: tuple[tuple[str, str], ...]  # a name or a pattern, and the text of its value
    python: Python
    recording: Path | None
    command: tuple[str, ...]  # whose launches to record


@dataclass
class Answer:
    triton: str = ""
    explanations: list[tuple[Kernel, Explanation]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def explain(question: Question) -> Answer:
    kernels = _choose_kernels(question)
    _require_parameters(question, kernels)
    provenance = read_provenance(kernels[0].function.module.source.text)
    fixed = [(name, repr(value)) for name, value in provenance.options.fixed] if provenance else []
    question, answer = replace(question, settings=(*fixed, *question.settings)), Answer()
    commands = [question.command] if question.command else []
    workload = Workload([Pair(kernel, None) for kernel in kernels], commands=commands, folder=question.recording)
    with Session(workload, Settings(question.python, question.python)) as session:
        compiler = session.pool(question.python, "compile").grow(1)
        launches = None
        if question.recording or question.command:
            session.open_recording()
            session.collect_launches(on_gpu=has_cuda_driver())
            answer.notes += [f"{problem}." for problem in session.problems]
            launches = session.recording.launches()
        answer.triton = compiler.greeting()["triton"]
        for kernel in kernels:
            details = {"settings": question.settings, "uses": uses_of(kernel.function), "shown": str(question.file)}
            names = _launches_of(kernel, launches or {})
            if launches is not None and not names:
                answer.notes.append(f"No launch of {kernel.name} was recorded, so its arguments are assumed.")
            for launch, chip in itertools.product(names or [""], question.chips):
                job = session.job(_TASK, kernel.form, [kernel], "original", launch, arch=chip, **details)
                try:
                    explanation = compiler.ask(job, session.settings.timeout)
                except WorkerLost as lost:
                    explanation = Outcome("inconclusive", f"Triton stopped while compiling it: {lost}")
                if isinstance(explanation, Outcome):
                    explanation = Explanation(chip, refusal=Rejection(explanation.reason))
                if isinstance(explanation, InputError):
                    raise explanation
                if explanation is None:
                    answer.notes.append(f"{kernel.name} is left out: importing {question.file} does not define it.")
                    break
                if not any(_alike((kernel, explanation), earlier) for earlier in answer.explanations):
                    answer.explanations.append((kernel, explanation))
    if not answer.explanations:
        raise InputError(answer.notes[-1].removesuffix("."))
    return answer


def _choose_kernels(question: Question) -> list[Kernel]:
    functions = jitted_functions(question.file, Project())
    by_name = {function.name: function for function in functions}
    if missing := [name for name in question.kernels if name not in by_name]:
        raise InputError(f"{question.file} has no kernel {missing[0]}; it has {', '.join(by_name) or 'none'}")
    called = {name for function in functions for name in function.callees}
    kernels = [by_name[name] for name in dict.fromkeys(question.kernels)] or [
        function
        for function in functions
        if function.is_kernel or (function.name not in called and function.callees & _DESCRIPTOR_CALLS)
    ]
    if not kernels:
        raise InputError(f"{question.file} has no Triton kernel")
    return kernels


def _require_parameters(question: Question, kernels: Sequence[Kernel]) -> None:
    names = dict.fromkeys(parameter.arg for kernel in kernels for parameter in kernel.function.parameters)
    for pattern, _ in question.settings:
        if pattern not in LAUNCH_OPTIONS and not fnmatch.filter(names, pattern):
            raise InputError(f"--set {pattern}: no such parameter; there are {', '.join([*names, *LAUNCH_OPTIONS])}")


def _launches_of(kernel: Kernel, launches: dict[str, RecordedLaunch]) -> list[str]:
    """Its own launches, or else those of the kernel that it is a port of. One for each set of arguments."""
    usable = {name: launch for name, launch in launches.items() if not launch.problem}
    own = {
        n: item for n, item in usable.items() if (item.kernel, Path(item.file).name) == (kernel.name, kernel.file.name)
    }
    if not own:
        originals = set(_originals(kernel, {launch.file for launch in usable.values()}))
        own = {name: launch for name, launch in usable.items() if (launch.file, launch.kernel) in originals}
    return list({json.dumps([launch.args, launch.kwargs]): name for name, launch in own.items()}.values())


def _originals(port: Kernel, files: set[str]) -> Iterator[tuple[str, str]]:
    for file in files:
        # The recording may come from another checkout.
        here = Path(file) if Path(file).is_file() else port.file.with_name(Path(file).name)
        with contextlib.suppress(InputError):
            yield from ((file, pair.original.name) for pair in pair_files(here, port.file) if pair.port == port)


def _alike(first: tuple[Kernel, Explanation], second: tuple[Kernel, Explanation]) -> bool:
    """Launches that differ only in their sizes compile to the same code."""

    def essence(kernel: Kernel, explanation: Explanation) -> object:
        types = [item.value for item in explanation.arguments if not item.value.lstrip("-").isdigit()]
        return kernel, types, {**vars(explanation), "arguments": None}

    return essence(*first) == essence(*second)
