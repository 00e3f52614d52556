"""Runs in a worker: drafts launches until the original runs one cleanly in each style, and records those."""

import contextlib
import itertools
import math
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from triton.runtime.errors import OutOfResources

from tileport.analysis.integers import depends_on_memory
from tileport.analysis.roles import Holds
from tileport.analysis.statements import trace_kernel
from tileport.descriptors.plan.model import Options
from tileport.descriptors.plan.planning import plan_kernel
from tileport.diagnostics.messages import Refusal
from tileport.harness.calling import Call, by_name
from tileport.harness.failures import summary
from tileport.harness.generate.contents import arguments_of
from tileport.harness.generate.cost import transfers
from tileport.harness.generate.drafting import SCALES, Draft
from tileport.harness.generate.spreading import Gaps, at_full_size, spread
from tileport.harness.generate.styles import HARSH, PLAIN, STYLES, Style
from tileport.harness.generate.subject import study
from tileport.harness.jobs import FormFile, Job
from tileport.harness.kernels import function_of
from tileport.harness.loading import LoadedKernel, load_kernel
from tileport.harness.recording import RecordedLaunch
from tileport.harness.time_limit import TooSlow, time_limit
from tileport.harness.values import Encoder
from tileport.ir.base_pointer import origins
from tileport.port.provenance import read_provenance
from tileport.runtime.calls import run_hooks
from tileport.runtime.model import HardwareFault
from tileport.runtime.model.launch import Launch, Run
from tileport.runtime.model.storage import NOBODY
from tileport.runtime.tensors import storage_bytes
from tileport.source.files import read_source
from tileport.source.kernels import jit_functions
from tileport.source.modules import Project

_DRAFTS, _HUNTING_DRAFTS, _STEPPED_DRAFTS = 16, 4, 3  # for each launch
_MOST_TRANSFERS, _LONG = 160, 4  # a launch that goes to landmarks may make so many times as many
_CPU_SECONDS = 2  # for one run: a bad guess can make a loop endless
_MOST_TIMEOUTS = 2


class _Unfit(Exception):
    """Why a draft does not count."""


class _Refused(_Unfit):
    """By the port."""


def generate(job: Job, port: FormFile, line: int, name: str, count: int) -> str:
    """Adds launches to the recording. If there are none, answers with the commonest setback."""
    try:
        search = Search(job, port, line)
    except Refusal as refusal:
        return f"the original cannot be analysed: {refusal}"
    has_found = False
    for number, (style, launch) in enumerate(search.launches(count)):
        job.recording.add_launch(f"{name}-{number:03}" + HARSH * (style.values != "normal"), launch)
        has_found = True
    return "" if has_found else max(search.setbacks, key=search.setbacks.__getitem__, default="")


def guess(job: Job, port: FormFile, line: int) -> list[dict[str, Any]]:
    """The arguments of some drafts, which nothing has run. Their dtypes and constexprs may be of use all the same."""
    return [{name: Encoder().encode(value) for name, value in one.items()} for one in Search(job, port, line).guesses()]


class Search:
    def __init__(self, job: Job, port: FormFile, line: int) -> None:
        self._job, self._kernel = job, load_kernel(job.form.file, job.form.kernel)
        self._port: LoadedKernel | None = None
        with contextlib.suppress(Exception):  # it may need another Python, and the replay reports any other failure
            self._port = load_kernel(port.file, port.kernel)
        function = next(f for f in jit_functions(Project().open(job.form.file)) if f.node.lineno == line)
        provenance = read_provenance(read_source(port.file).text)
        options = provenance.options if provenance else Options()
        self._plan = plan_kernel(trace_kernel(function, fixed=options.fixed), options)
        self._subject = study(self._plan, self._kernel, self._port, None if provenance else function_of(port))
        # A bare port leaves its requirements to its caller, and one that is not loaded cannot be asked for them.
        self._may_step = self._port is not None and not options.bare
        self._configs = itertools.cycle(self._subject.configs or [{}])
        self._sound: list[tuple[Style, int, str]] = []  # what the plain launches were drafted from
        self.setbacks: Counter[str] = Counter()
        self._timeouts = 0

    def launches(self, count: int) -> Iterator[tuple[Style, RecordedLaunch]]:
        """At most so many. Their storages are in the job's recording."""
        for number in range(count):
            if self._timeouts >= _MOST_TIMEOUTS or (number >= 2 and not self._sound):
                break  # the other styles will fare no better
            if found := self._find(STYLES[number % len(STYLES)], f"{self._job.form.kernel} {number}"):
                draft, arguments = found
                arguments, gaps = self._spread(*found) if draft.style.is_spread else (arguments, {})
                yield draft.style, self._recorded(draft, arguments, gaps)

    def guesses(self) -> Iterator[dict[str, Any]]:
        holds, indices = self._subject.roles.holds, self._subject.steering
        tables = [tensor for tensor in indices if holds.get(tensor) in (Holds.DATA, Holds.INTEGERS)]  # of addresses
        for setbacks in range(_DRAFTS):
            draft = self._draft(STYLES[setbacks % 2], random.Random(setbacks), setbacks, {})
            draft.dtypes |= dict.fromkeys(tables, "int64")
            yield arguments_of(draft, room=1, is_positive=False)

    def _find(self, style: Style, seed: str) -> tuple[Draft, dict[str, Any]] | None:
        if style.landmark and not self._subject.landmarks:
            return None
        config = next(self._configs) if style.blocks == "declared" else {}
        count = _DRAFTS if style in PLAIN else _HUNTING_DRAFTS
        attempts = [(style.eased(setbacks), setbacks, f"{seed} {setbacks}") for setbacks in range(count)]
        if style not in PLAIN:  # at the least, other values in a launch that is known to be sound
            attempts += [(replace(plain, values=style.values), *rest) for plain, *rest in self._sound[:1]]  # type: ignore[misc]
        for attempt in attempts:
            if self._timeouts >= _MOST_TIMEOUTS:
                break
            try:
                found = self._try(*attempt, config if attempt[0].blocks == "declared" else {})
            except _Unfit as unfit:
                self.setbacks[str(unfit)] += 1
                continue
            self._sound += [attempt] * (style in PLAIN)
            return found
        return None

    def _try(self, style: Style, setbacks: int, seed: str, config: dict[str, Any]) -> tuple[Draft, dict[str, Any]]:
        """What a port refuses is asked of it a few times, with other strides, and then left out."""
        plainer = replace(style, is_stepped=False, outputs="", inputs="")
        styles = [style] * _STEPPED_DRAFTS * self._may_step if style.is_stepped else [style] * (style != plainer)
        for number, one in enumerate(styles):
            with contextlib.suppress(_Refused):
                draft = self._draft(one, random.Random(f"{seed} {number}"), setbacks, config)
                return draft, self._qualify(draft, is_positive=setbacks % 2 == 1)
        draft = self._draft(plainer, random.Random(seed), setbacks, config)
        return draft, self._qualify(draft, is_positive=setbacks % 2 == 1)

    def _draft(self, style: Style, rng: random.Random, setbacks: int, config: dict[str, Any]) -> Draft:
        """At the largest scale that the interpreter will get through in a second or so."""
        for scale in (scale for scale in SCALES if scale.tiles <= style.tiles):
            draft = Draft(self._subject, style, scale, rng, setbacks, config)
            cost = transfers(self._plan, draft.ranges(), math.prod(draft.grid))
            if cost <= _MOST_TRANSFERS and not (draft.cuts_tiles_off and scale.tiles > 2):
                break
        if style.landmark and cost > _MOST_TRANSFERS * _LONG:
            raise _Unfit("the original takes too long")
        if self._kernel.heuristics and setbacks % 4 < 3:
            # A flag that a heuristic takes from a tensor is false only if that tensor is None.
            reached = {tensor for reach in draft.open_reaches() for tensor in reach.tensors}
            unreached = (tensor for reach in draft.roles.reaches for tensor in reach.tensors if tensor not in reached)
            draft.values |= dict.fromkeys(
                tensor for tensor in unreached if tensor in draft.roles.holds and not setbacks
            )
            draft.settle(self._computed(draft))
        return draft

    def _computed(self, draft: Draft) -> dict[str, Any]:
        """The flags that the original's heuristics give, and in some styles the sizes too."""
        arguments, computed = arguments_of(draft, room=1, is_positive=False), dict[str, Any]()
        for name, compute in self._kernel.heuristics.items():
            with contextlib.suppress(Exception):  # it may ask for an axis, which a flat tensor lacks
                value = compute({**arguments, **computed})
                if isinstance(value, bool) or (draft.style.blocks == "declared" and isinstance(value, int)):
                    computed[name] = value
        return computed

    def _qualify(self, draft: Draft, *, is_positive: bool, room: int = 2) -> dict[str, Any]:
        arguments = arguments_of(draft, room=room, is_positive=is_positive)
        self._ask_port(arguments)
        copies = _copied(arguments)
        try:
            with time_limit(_CPU_SECONDS):
                run = Launch(self._kernel.function, draft.grid, (), copies).run()
        except HardwareFault as fault:
            if fault.kind == "out-of-bounds" and room == 2:
                return self._qualify(draft, is_positive=is_positive, room=32)
            raise _Unfit(f"the original meets the fault `{fault.kind}` at line {fault.line}") from fault
        except TooSlow:
            self._timeouts += 1
            raise _Unfit("the original takes too long") from None
        except Exception as error:
            raise _Unfit(f"the original fails: {summary(error)}") from error
        if draft.style.sizes != "empty":
            _require_evidence(run, copies)
        if run.has_floats and draft.style.values == "extreme" and "int32" in _data_types(draft):
            raise _Unfit("the original computes with floats")
        if draft.style.may_be_refused:
            self._ask_port(_copied(arguments), draft.grid)
        return {**arguments, **_trimmed(run, arguments, self._whole_boxes(draft))}

    def _spread(self, draft: Draft, arguments: dict[str, Any]) -> tuple[dict[str, Any], Gaps]:
        def is_sound(moved: dict[str, Any], gaps: Gaps) -> bool:
            copies = _copied(moved)
            places = {copies[name].data_ptr(): gap for name, gap in gaps.items()}
            with contextlib.suppress(Exception, TooSlow), time_limit(_CPU_SECONDS):
                Launch(self._kernel.function, draft.grid, (), copies, gaps=places).run()
                return True
            return False

        # A port that computes arguments of its own would compute them from the small tensors.
        if not self._may_step or not self._port or len(self._port.function.arg_names) > len(draft.roles.of):
            return arguments, {}
        moved, gaps = spread(draft.roles, arguments, is_sound)
        try:
            self._ask_port(at_full_size(moved, gaps))
        except _Refused:
            return arguments, {}
        return moved, gaps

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

    def _ask_port(self, arguments: dict[str, Any], grid: list[int] | None = None) -> None:
        """Its launch check. Given a grid, whether it runs at all."""
        if self._port is None:
            return
        try:
            call = by_name(self._port, Call(self._kernel.function.arg_names, [], arguments))
        except (ValueError, AssertionError) as error:
            raise _Refused(f"the port rejects it: {error}") from error
        except Exception:  # the replay says why
            return
        try:
            run_hooks(self._port.function, (), call.kwargs)
        except (ValueError, AssertionError, TypeError, AttributeError, ZeroDivisionError, OutOfResources) as error:
            raise _Refused(f"the port rejects it: {error}") from error
        try:
            with contextlib.suppress(TooSlow), time_limit(_CPU_SECONDS):
                if grid:
                    Launch(self._port.function, grid, (), call.kwargs, checked=False).run()
        except Exception as error:
            raise _Refused(f"the port rejects it: {summary(error)}") from error

    def _recorded(self, draft: Draft, arguments: dict[str, Any], gaps: Gaps) -> RecordedLaunch:
        """As a caller would write it: tensors and sizes by position, and constants by position or by name."""
        form, encoder, defaults = self._job.form, Encoder(), self._subject.defaults
        launch = RecordedLaunch(form.file, form.kernel, list(self._kernel.function.arg_names), draft.grid)
        launch.has_allocator = launch.is_generated = True
        added = {*self._kernel.heuristics, *(name for config in self._subject.configs for name in config)}
        left_out = [name for name in defaults if name not in added and arguments[name] is defaults[name]]
        given = {
            name: value
            for name, value in arguments.items()
            if name not in left_out or draft.style.defaults != "left out"
        }
        for parameter in self._plan.trace.parameters:
            if parameter in added or parameter not in given or (parameter.const and draft.style in PLAIN):
                break
            launch.args.append(encoder.encode(given.pop(parameter)))
        launch.kwargs = {name: encoder.encode(value) for name, value in given.items()}
        storages = (storage_bytes(tensor).numpy().data for tensor in encoder.tensors.values())
        launch.storages = list(map(self._job.recording.add_storage, storages))
        for name, gap in gaps.items():
            launch.storages[launch.arguments[name]["storage"]]["gap"] = gap
        return launch


def _copied(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value.clone() if torch.is_tensor(value) else value for name, value in arguments.items()}


def _data_types(draft: Draft) -> list[str]:
    return [draft.dtypes[tensor] for tensor, holds in draft.roles.holds.items() if holds is Holds.DATA]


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
