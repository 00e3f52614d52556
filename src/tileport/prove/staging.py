"""Runs in a worker, under the model: makes a whole launch of a witness, and adds it to the recording."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from tileport.harness.jobs import Job
from tileport.harness.loading import load_apart
from tileport.harness.recording import RecordedLaunch
from tileport.harness.time_limit import TooSlow, time_limit
from tileport.harness.values import Encoder, decode
from tileport.prove.findings import Witness
from tileport.prove.signatures import Parameter
from tileport.prove.trace import CHUNK
from tileport.runtime.model import HardwareFault
from tileport.runtime.model.launch import Launch
from tileport.runtime.model.storage import NOBODY
from tileport.runtime.tensors import storage_bytes

_CPU_SECONDS = 2  # a launch that takes longer is no small one
_ROOMS = (2**14, 2**20)  # elements, beyond those that the witness speaks of


def add_witness(job: Job, parameters: Sequence[Parameter], witness: Witness, name: str) -> bool:
    """If the original runs it soundly. Each tensor ends where the original stops, so a port that goes on faults."""
    kernel = load_apart(job.form).function
    for room, follows_sample in ((_ROOMS[0], True), (_ROOMS[1], True), (_ROOMS[0], False)):
        arguments = {one.name: _value(job, kernel, one, witness, room, follows_sample) for one in parameters}
        copies = {key: _copy(value) if torch.is_tensor(value) else value for key, value in arguments.items()}
        with contextlib.suppress(HardwareFault, TooSlow):
            with time_limit(_CPU_SECONDS):
                run = Launch(kernel, witness.grid, (), copies).run()
            for storage in run.memory.storages:
                is_touched = storage.read | (storage.writer != NOBODY) if storage.is_written else storage.read
                arguments[storage.name] = _cut(arguments[storage.name], np.flatnonzero(is_touched) - storage.start)
            _record(job, kernel, witness, arguments, name)
            return True
    return False


def _value(job: Job, kernel: Any, parameter: Parameter, witness: Witness, room: int, follows_sample: bool) -> Any:
    name = parameter.name
    if parameter.kind == "integer":
        value = witness.numbers.get(name, parameter.sample)
        return bool(value) if parameter.words == "bool" else value
    if parameter.kind != "tensor":
        return decode(parameter.sample, [], kernel.fn.__globals__)
    dtype, size = getattr(torch, parameter.words), parameter.size
    before, skew = witness.before.get(name, 0), witness.misalignments.get(name, 0) // size
    before += (skew - before) % (CHUNK // size)
    count, generator = witness.spans.get(name, 0) + room, torch.Generator().manual_seed(sum(name.encode()))
    if dtype.is_floating_point:
        whole = (torch.rand(before + count, generator=generator) + 0.25).to(dtype)
    else:
        whole = torch.randint(
            1 - (dtype == torch.bool), 2 if dtype == torch.bool else 4, [before + count], generator=generator
        ).to(dtype)
        # They may be indices, which must stay distinct or in order.
        if len(sample := _sampled(job, parameter, dtype)) and follows_sample:
            whole[before:] = sample.repeat(count // len(sample) + 1)[:count]
        elif size >= 4:
            whole[before:] = torch.arange(count).to(dtype)
    as_bytes = whole.view(torch.uint8)
    for _, offset, width, value in (entry for entry in witness.contents if entry[0] == name):
        if 0 <= (start := before * size + offset) <= len(as_bytes) - width:
            as_bytes[start : start + width] = torch.tensor([*(value % 2 ** (8 * width)).to_bytes(width, "little")])
    return whole[before:]


def _sampled(job: Job, parameter: Parameter, dtype: torch.dtype) -> torch.Tensor:
    view = parameter.sample
    if not job.launch or "storage" not in view:
        return torch.empty(0, dtype=dtype)
    file = job.recording.storage(job.recorded().storages[view["storage"]]["sha256"])
    raw = np.fromfile(file, np.uint8)
    return (
        torch.from_numpy(raw[: len(raw) // dtype.itemsize * dtype.itemsize]).view(dtype)[view["offset"] :]
        if len(raw)
        else torch.empty(0, dtype=dtype)
    )


def _whole(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.as_strided([tensor.storage_offset() + len(tensor)], [1], 0)


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    return _whole(tensor).clone()[tensor.storage_offset() :]


def _cut(tensor: torch.Tensor, touched: Any) -> torch.Tensor:
    last = int(touched[-1]) // tensor.element_size() - int(tensor.storage_offset()) if len(touched) else 0
    return _copy(tensor[: max(last, 0) + 1])


def _record(job: Job, kernel: Any, witness: Witness, arguments: dict[str, Any], name: str) -> None:
    encoder = Encoder()
    launch = RecordedLaunch(job.form.file, job.form.kernel, list(kernel.arg_names), witness.grid)
    launch.has_allocator = launch.is_generated = True
    launch.kwargs = {key: encoder.encode(value) for key, value in arguments.items()}
    launch.storages = [job.recording.add_storage(storage_bytes(each).numpy().data) for each in encoder.tensors.values()]
    job.recording.add_launch(name, launch)
