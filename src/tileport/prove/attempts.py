"""Takes one kernel and its port through the compiler, the prover and, where a proof fails, the hardware model."""

import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tileport.backends.chips import DEFAULT_ARCHITECTURE, FIRST_WITH_GATHER
from tileport.harness.outcomes import Outcome
from tileport.harness.pairing import Pair
from tileport.harness.session import Session, Task, why_unlaunched
from tileport.harness.workers import Mode, Pool, WorkerLost
from tileport.prove import choosing
from tileport.prove.choosing import Specialisation
from tileport.prove.findings import (
    ASSUMED_AWAY,
    LONG_STRIDE,
    NO_COMPILE,
    NO_LAUNCH,
    NO_ORIGINAL,
    Finding,
    Place,
    Verdict,
    Witness,
)
from tileport.prove.signatures import Parameter
from tileport.prove.surveys import Lowered, Survey

Replay = Callable[[Session, Task], Outcome]  # under the hardware model

_LOWERING, _STAGING = "tileport.prove.lowering:", "tileport.prove.staging:"
_GUESS = "tileport.harness.generate.search:guess"
_PATIENCE, _GRACE = 8, 10  # on the clock, for a prover that shares its core, or that is slow to notice its time is up
_RULE_OUT_INT64 = (NO_LAUNCH, NO_COMPILE, LONG_STRIDE, ASSUMED_AWAY)  # a proof for int32 stands, and lists only that
_MOST_CONTENTS = 8
_MOST_REPLAYED = 4  # of a kernel's own launches


@dataclass
class KernelProof:
    pair: Pair
    finding: Finding
    covered: list[list[Parameter]] = field(default_factory=list)  # the dtypes and constexprs that are proved
    failing: list[Parameter] = field(default_factory=list)  # and those that are not
    notes: list[str] = field(default_factory=list)
    seconds: float = 0

    @property
    def verdict(self) -> Verdict:
        return self.finding.verdict


class _Stopped(Exception):
    def __init__(self, reason: str, place: Place | None = None) -> None:
        super().__init__(reason)
        self.finding = Finding("unknown", reason, port=place)


@dataclass
class Attempt:
    session: Session
    prover: Pool
    replay: Replay
    pair: Pair
    number: int
    tasks: Sequence[Task]
    settings: Mapping[str, object]
    arch: str | None  # to compile the port for: None for the default, "none" for nothing
    seconds: float  # for one proof

    def __post_init__(self) -> None:
        self._result = KernelProof(self.pair, Finding("proved"))
        self._witnesses = itertools.count()
        self._compiled: set[Task | None] = set()

    def run(self) -> KernelProof:
        result, start = self._result, time.monotonic()
        try:
            self._prove_all()
        except _Stopped as stopped:
            result.finding = stopped.finding
        for task in self.tasks[:_MOST_REPLAYED] if self.pair.port else ():
            if result.verdict == "unknown" and not self.settings:
                self._confirm(task)
        result.seconds = time.monotonic() - start
        return result

    def _prove_all(self) -> None:
        result = self._result
        if self.pair.port is None:
            raise _Stopped("the migrated tree has no kernel of this name in this file")
        original: Survey = self._ask("original", "compile", _LOWERING + "survey")
        port: Survey = self._ask("port", "compile", _LOWERING + "survey")
        self.settings = {name: value for name, value in self.settings.items() if name in original.names}
        names, unfit = choosing.port_names(original, port), list[str]()
        is_all_set = self.settings and not choosing.missing(original, self.settings)
        launches: list[tuple[dict[str, Any], Task | None]] = [
            (choosing.arguments_of(t, original), t) for t in self.tasks
        ]
        if launches or is_all_set:
            unfit = self._prove_each(choosing.specialisations(original, launches or [({}, None)], self.settings), names)
        is_generated = any(task.launch.is_generated for task in self.tasks) or (
            self.pair in self.session.setbacks and self.session.settings.launches
        )
        for guess in self._guesses() if is_generated and not result.covered and result.verdict == "proved" else ():
            if not result.covered and result.verdict == "proved":
                unfit += self._prove_each(choosing.specialisations(original, [(guess, None)], self.settings), names)
        if result.covered and is_generated:
            task = next(iter(self.tasks), None)
            self._compiled.add(task)  # larger blocks need not fit the chip
            for varied in choosing.variations(original, result.covered):
                self._prove_each(choosing.specialisations(original, [(varied, task)], self.settings), names)
        if result.verdict != "proved":
            return
        if not result.covered:
            wanted = [
                *(f"--set {name}=VALUE" for name in choosing.missing(original, self.settings)),
                "--set TENSOR=DTYPE",
            ]
            why = unfit[0] if unfit else why_unlaunched(self.session.setbacks.get(self.pair))
            advice = f"pass {' '.join(wanted)}, or a command"
            advice = "pass other dtypes and constexprs with --set" if self.tasks and not is_generated else advice
            raise _Stopped(f"{why}; {advice}" + ", or another Triton with --python" * why.startswith(NO_ORIGINAL))
        if not is_generated or original.configs:
            result.notes += [f"some dtypes or constexprs are left out: {reason}" for reason in unfit]
        if reason := choosing.other_callers(original, port):
            raise _Stopped(reason)

    def _guesses(self) -> list[dict[str, Any]]:
        """A proof needs no launch that runs, as the generator does. It needs only one that compiles."""
        assert self.pair.port
        guesses = self._answer("original", "model", _GUESS, port=self.pair.port.form, line=self.pair.original.line)
        return [] if isinstance(guesses, Outcome) else guesses

    def _prove_each(self, choices: Sequence[Specialisation], names: Sequence[str]) -> list[str]:
        """Until one fails. Returns why some have no launch that runs."""
        unfit = (self._prove_both_widths(one, names) for one in choices if self._result.verdict == "proved")
        return list(filter(None, unfit))

    def _prove_both_widths(self, chosen: Specialisation, names: Sequence[str]) -> str:
        """Returns why no such launch runs, if none does."""
        original, port = self._lowered(chosen, names, is_wide=False)
        if not original.failure and (port.is_unfit or not port.compiles):
            chosen = self._with_ones(chosen, names, original.parameters)
            original, port = self._lowered(chosen, names, is_wide=False)
        if unfit := next((one.failure for one in (original, port) if one.is_unfit), ""):
            return unfit
        if not self._prove(chosen, original, port):
            return ""
        self._compile(chosen, original.parameters, names, port)
        # Triton compiles another kernel where an integer does not fit int32.
        free = [name for name in port.unbounded if name not in chosen.types]
        for wide in (free, *([name] for name in free if len(free) > 1)):
            wider = replace(chosen, types=chosen.types | dict.fromkeys(wide, "i64"))
            if not wide and not port.adds_integers:
                break
            both = self._lowered(wider, names, is_wide=True)
            if both[0].is_unfit or (wide is free and len(free) > 1 and not both[1].compiles):
                continue  # some of them must be int32, so each is tried alone
            if not self._prove(wider, *both, is_wide=True) or wide is free:
                break
        return ""

    def _with_ones(self, chosen: Specialisation, names: Sequence[str], parameters: list[Parameter]) -> Specialisation:
        """Triton makes a constexpr of an argument that is 1. A port may compile only then, as for its last stride."""

        def fixing(ones: Sequence[str]) -> Specialisation | None:
            fixed = replace(chosen, types=chosen.types | dict.fromkeys(ones, "constexpr"))
            port = self._lowered(fixed, names, is_wide=False)[1]
            return fixed if ones and not port.failure and port.compiles else None

        ones = [one.name for one in parameters if one.kind == "integer" and one.sample == 1]
        if not ones or (best := fixing(ones)) is None:
            return chosen
        for name in list(ones):
            if fewer := fixing([other for other in ones if other != name]):
                best = fewer
                ones.remove(name)
        return best

    def _lowered(self, chosen: Specialisation, names: Sequence[str], *, is_wide: bool) -> tuple[Lowered, Lowered]:
        arch = DEFAULT_ARCHITECTURE.name if self.arch in (None, "none") else self.arch
        details: dict[str, Any] = {"arguments": chosen.arguments, "types": chosen.types, "arch": arch}
        original: Lowered = self._ask("original", "compile", _LOWERING + "lower_original", **details)
        if original.failure:
            return original, original
        details = {"parameters": original.parameters, "names": names, "is_wide": is_wide, "arch": arch}
        return original, self._ask("port", "compile", _LOWERING + "lower_port", **details)

    def _prove(self, chosen: Specialisation, original: Lowered, port: Lowered, is_wide: bool = False) -> bool:
        result, seconds = self._result, self.seconds
        result.failing = original.parameters
        if port.failure:
            raise _Stopped(port.failure)
        try:
            request = original.parameters, original.pickled, port.pickled, seconds, chosen.seen
            finding = self.prover.ask(request, seconds * _PATIENCE + _GRACE)
        except WorkerLost as lost:
            raise _Stopped(f"the prover ended: {lost}") from lost
        if finding.verdict == "proved":
            result.covered.append(original.parameters)
            result.failing = []
            result.finding.assumptions = list(dict.fromkeys([*result.finding.assumptions, *finding.assumptions]))
            return True
        if is_wide and finding.reason.startswith(_RULE_OUT_INT64):
            result.notes += [f"with an integer beyond int32, {finding.reason}"] * (finding.reason != NO_LAUNCH)
            result.failing = []
            return True
        result.finding = finding
        if finding.reason.startswith(NO_COMPILE):
            finding.reason += "; pass other dtypes and constexprs with --set, or another Triton with --port-python"
        for witness in finding.witnesses:
            if self._try(chosen, original.parameters, witness):
                finding.reason, finding.original, finding.port = witness.cause
                break
        return False

    def _compile(
        self, chosen: Specialisation, parameters: list[Parameter], names: Sequence[str], port: Lowered
    ) -> None:
        """The front end accepts much that the rest of the compiler does not. One config of each launch is tried."""
        if self.arch == "none" or chosen.task in self._compiled:
            return
        arch = self.arch or (FIRST_WITH_GATHER if port.gathers else DEFAULT_ARCHITECTURE).name
        given = chosen.task.launch.kwargs if chosen.task and not chosen.is_tuned else {}
        options = {name: given[name] for name in ("num_warps", "num_stages") if name in given and name not in names}
        details = {"parameters": parameters, "options": options, "arch": arch}
        failure = self._answer("port", "compile", _LOWERING + "compile_form", names=names, **details)
        if failure and chosen.is_tuned and failure.fault == "resources":
            return
        self._compiled.add(chosen.task)
        own_names = [one.name for one in parameters]
        if failure and not self._answer("original", "compile", _LOWERING + "compile_form", names=own_names, **details):
            self._result.failing = self._result.covered.pop()
            raise _Stopped(f"for {arch}, {failure.reason}")

    def _try(self, chosen: Specialisation, parameters: list[Parameter], witness: Witness) -> bool:
        name, recording = f"witness-{self.number:05}-{next(self._witnesses):03}", self.session.recording
        details = {"parameters": parameters, "witness": witness, "name": name}
        try:
            is_sound = self._ask("original", "model", _STAGING + "add_witness", chosen.task, **details)
        except _Stopped:
            return False
        if is_sound and self._confirm(Task(self.pair, name, recording.launch(name), launched_port=False)):
            self._result.finding.launch += _contents(witness, parameters)
            return True
        recording.remove_launch(name)
        return False

    def _confirm(self, task: Task) -> bool:
        outcome, finding = self.replay(self.session, task), self._result.finding
        if outcome.verdict != "different":
            return False
        finding.verdict, finding.launch = "different", task.launch.describe()
        finding.effect = f"{outcome.fault}: {outcome.reason}" if outcome.fault else outcome.reason
        if finding.port is None and outcome.file and outcome.line:
            finding.port = Place(outcome.file, outcome.line)
        return True

    def _ask(self, role: str, mode: Mode, task: str, sample: Task | None = None, /, **details: Any) -> Any:
        if isinstance(answer := self._answer(role, mode, task, sample, **details), Outcome):
            raise _Stopped(answer.reason, Place(answer.file, answer.line) if answer.file and answer.line else None)
        return answer

    def _answer(self, role: str, mode: Mode, task: str, sample: Task | None = None, /, **details: Any) -> Any:
        session, pair, settings = self.session, self.pair, self.session.settings
        kernel = pair.port if role == "port" else pair.original
        assert kernel
        job = session.job(task, kernel.form, [pair.original, kernel], role, sample.name if sample else "", **details)
        python = settings.port_python if role == "port" else settings.original_python
        try:
            return session.pool(python, mode).ask(job, settings.timeout)
        except WorkerLost as lost:
            raise _Stopped(f"the worker for the {role} ended: {lost}") from lost


def _contents(witness: Witness, parameters: Sequence[Parameter]) -> str:
    """The cause may lie in an index that is loaded."""
    sizes = {one.name: one.size for one in parameters if "int" in one.words}
    held = (f"{name}[{at // size}]={value}" for name, at, size, value in witness.contents if sizes.get(name) == size)
    shown = sorted(set(held))[:_MOST_CONTENTS]
    return f"; {', '.join(shown)}" if shown else ""
