"""Runs in a worker: drafts launches until the original runs one cleanly in each style, and records those."""

import contextlib
import math
import random
import signal
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from tileport.analysis.integers import depends_on_memory
from tileport.analysis.roles import find_roles
from tileport.analysis.statements import trace_kernel
from tileport.descriptors.plan.model import KernelPlan, Options
from tileport.descriptors.plan.planning import plan_kernel
from tileport.descriptors.plan.requirements import requirements_of
from tileport.diagnostics.messages import Refusal
from tileport.harness.failures import summary
from tileport.harness.generate.contents import arguments_of
from tileport.harness.generate.cost import transfers
from tileport.harness.generate.drafting import SCALES, STYLES, Draft, Style
from tileport.harness.jobs import FormFile, Job
from tileport.harness.loading import load_kernel
from tileport.harness.recording import RecordedLaunch
from tileport.harness.values import Encoder
from tileport.ir.base_pointer import origins
from tileport.port.provenance import read_provenance
from tileport.runtime.calls import entry_of, run_hooks
from tileport.runtime.model import HardwareFault
from tileport.runtime.model.launch import Launch, Run
from tileport.runtime.model.storage import NOBODY
from tileport.runtime.tensors import storage_bytes
from tileport.source.files import read_source
from tileport.source.kernels import jit_functions
from tileport.source.modules import Project

_DRAFTS = 16  # for each launch
_MOST_TRANSFERS = 160
_CPU_SECONDS = 2  # for one run: a bad guess can make a loop endless
_MOST_TIMEOUTS = 2


class _Unfit(Exception):
    """Why a draft does not count."""


class _TooSlow(BaseException):
    """Not an Exception, which the interpreter would wrap."""


def generate(job: Job, port: FormFile, line: int, name: str, count: int) -> str:
    """Adds launches to the recording. If there are none, answers with the commonest setback."""
    kernel, ported = load_kernel(job.form.file, job.form.kernel).function, None
    with contextlib.suppress(Exception):  # it may need another Python, and the replay reports any other failure
        ported = load_kernel(port.file, port.kernel).function
    function = next(f for f in jit_functions(Project().open(job.form.file)) if f.node.lineno == line)
    provenance = read_provenance(read_source(port.file).text)
    options = provenance.options if provenance else Options()
    try:
        trace = trace_kernel(function, fixed=options.fixed)
    except Refusal as refusal:
        return f"the original cannot be analysed: {refusal}"
    search = _Search(kernel, ported, plan_kernel(trace, options))
    has_found = False
    for number in range(count):
        if number >= 2 and not has_found:
            break  # the other styles will fare no better
        if launch := search.find(STYLES[number % len(STYLES)], random.Random(f"{job.form.kernel} {number}")):
            job.recording.add_launch(f"{name}-{number:03}", _recorded(job, kernel, *launch))
            has_found = True
    return "" if has_found else max(search.setbacks, key=search.setbacks.__getitem__, default="")


class _Search:
    def __init__(self, kernel: Any, port: Any, plan: KernelPlan) -> None:
        self._kernel, self._port, self._plan = kernel, port, plan
        self._roles, self._requirements = find_roles(plan.trace), requirements_of(plan)
        self.setbacks: Counter[str] = Counter()
        self._timeouts = 0

    def find(self, style: Style, rng: random.Random) -> tuple[list[int], dict[str, Any]] | None:
        for setbacks in range(_DRAFTS):
            if self._timeouts >= _MOST_TIMEOUTS:
                break
            draft = self._draft(style, rng, setbacks)
            try:
                return draft.grid, self._qualify(draft, is_positive=setbacks % 2 == 1)
            except _Unfit as unfit:
                self.setbacks[str(unfit)] += 1
        return None

    def _draft(self, style: Style, rng: random.Random, setbacks: int) -> Draft:
        """At the largest scale that the interpreter will get through in a second or so."""
        for scale in SCALES:
            draft = Draft(self._roles, self._requirements, style, scale, rng, setbacks)
            if transfers(self._plan, draft.ranges(), math.prod(draft.grid)) <= _MOST_TRANSFERS:
                break
        return draft

    def _qualify(self, draft: Draft, *, is_positive: bool, room: int = 2) -> dict[str, Any]:
        arguments = arguments_of(draft, room=room, is_positive=is_positive)
        self._ask_port(arguments)
        copies = {name: value.clone() if torch.is_tensor(value) else value for name, value in arguments.items()}
        try:
            with _time_limit():
                run = Launch(self._kernel, draft.grid, (), copies).run()
        except HardwareFault as fault:
            if fault.kind == "out-of-bounds" and room == 2:
                return self._qualify(draft, is_positive=is_positive, room=32)
            raise _Unfit(f"the original meets the fault `{fault.kind}` at line {fault.line}") from fault
        except _TooSlow:
            self._timeouts += 1
            raise _Unfit("the original takes too long") from None
        except Exception as error:
            raise _Unfit(f"the original fails: {summary(error)}") from error
        _require_evidence(run, copies)
        return {**arguments, **_trimmed(run, arguments, self._whole_boxes(draft))}

    def _whole_boxes(self, draft: Draft) -> dict[str, int]:
        """Under a triangular or a loaded mask the original skips the end of a box, which is there all the same."""
        ragged = (
            access
            for access in self._plan.accesses
            if access.keeps_mask and access.dimensions
            if len(access.dimensions) > 1 or any(map(depends_on_memory, access.tile.mask.residual))
        )
        tensors = (tensor for access in ragged for tensor in origins(access.tile.base, self._plan.trace.arithmetic))
        return {tensor: draft.elements(tensor) for tensor in tensors}

    def _ask_port(self, arguments: dict[str, Any]) -> None:
        names = self._kernel.arg_names  # a port with host descriptors has more
        if (
            self._port is not None
            and self._port.arg_names[: len(names) if entry_of(self._port) is not self._port else None] == names
        ):
            try:
                run_hooks(self._port, (), arguments)
            except (ValueError, AssertionError, TypeError, AttributeError, ZeroDivisionError) as error:
                raise _Unfit(f"the port rejects it: {error}") from error


def _require_evidence(run: Run, after: dict[str, Any]) -> None:
    """NaN is equal to NaN however it came about, so most of what is written must be something else."""
    written = numbers = 0
    for storage in (storage for storage in run.memory.storages if storage.is_written):
        tensor = after[storage.name]
        mask = (storage.writer[storage.start : storage.end] != NOBODY).reshape(len(tensor), -1).any(axis=1)
        values = tensor[torch.from_numpy(mask)].double()
        written, numbers = written + len(values), numbers + int((~values.isnan()).sum())
    if numbers * 2 <= written:
        raise _Unfit("the original writes mostly NaN" if written else "the original writes nothing")


def _trimmed(run: Run, arguments: dict[str, Any], least: dict[str, int]) -> dict[str, torch.Tensor]:
    """Each tensor ends with the last element that the original touches, so a port that goes further faults."""
    tensors = {}
    for storage in run.memory.storages:
        tensor = arguments[storage.name]
        touched = np.flatnonzero(storage.read | (storage.writer != NOBODY) if storage.is_written else storage.read)
        count = (int(touched[-1]) - storage.start) // tensor.element_size() + 1 if len(touched) else len(tensor)
        tensors[storage.name] = tensor[: max(count, least.get(storage.name, 0))].clone()
    return tensors


def _recorded(job: Job, kernel: Any, grid: list[int], arguments: dict[str, Any]) -> RecordedLaunch:
    encoder = Encoder()
    launch = RecordedLaunch(job.form.file, job.form.kernel, list(kernel.arg_names), grid)
    launch.has_allocator = launch.is_generated = True
    launch.kwargs = {name: encoder.encode(value) for name, value in arguments.items()}
    launch.storages = [job.recording.add_storage(storage_bytes(each).numpy().data) for each in encoder.tensors.values()]
    return launch


@contextlib.contextmanager
def _time_limit() -> Iterator[None]:
    """In CPU time, so that a busy machine finds the same launches."""

    def expire(*_: object) -> None:
        raise _TooSlow

    signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
