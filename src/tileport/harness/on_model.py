"""Replays a launch on the CPU, under the hardware model."""

from collections.abc import Container

import numpy as np
import torch

from tileport.harness.comparison import compare, is_evidence
from tileport.harness.expectation import Expectation, noise
from tileport.harness.outcomes import GATHER_NOTE, Outcome, Reference, Stop
from tileport.harness.staging import Buffer, Stage
from tileport.harness.tolerances import by_terms, is_reordered
from tileport.runtime.model import HardwareFault
from tileport.runtime.model.launch import Launch, Run
from tileport.runtime.model.memory import Everything
from tileport.runtime.model.storage import CHUNK, NOBODY, Storage


def run_original(stage: Stage, radii: str = "") -> tuple[Expectation, Reference]:
    """Given the name of a file, it saves there how far another order of the sums could move each element."""
    before = stage.images()
    try:
        run, storages = _run(stage, Everything(), bool(radii))
    except HardwareFault as fault:
        reason = f"the original itself is not sound here: {fault.reason}"
        raise Stop(Outcome("inconclusive", reason, fault.kind, fault.file, fault.line)) from fault
    expected = Expectation(before, stage.images(), _written(stage, storages))
    # Zeros or an earlier result in the bytes that the original never reads would hide a spilled or a missing store.
    for number, storage in storages.items():
        unread = ~_in_buffer(stage.buffers[number], storage, torch.from_numpy(storage.read))
        pattern = noise(len(unread), number, with_nan=True, device="cpu")
        expected.before[number] = pattern.where(unread, before[number])
        expected.after[number] = expected.after[number].where(expected.written[number], expected.before[number])
    reference = Reference(is_evidence(stage.buffers, expected), sorted(run.reorderable), sums=run.sums)
    reference.signals = _renumbered(run.signals, run, storages)
    if radii:
        written = {number: storage for number, storage in storages.items() if storage.is_written}
        steps = {number: stage.buffers[number].dtype.itemsize for number in written}
        arrays = {str(number): one.radius[one.start : one.end : steps[number]] for number, one in written.items()}
        np.savez(radii, **arrays)  # type: ignore[arg-type]
    numbers = {id(storage): number for number, storage in storages.items()}
    for (slot, chunk), place in run.memory.strays.items():
        storage = run.memory.storages[slot]
        reference.strays.append([numbers.get(id(storage), -1), chunk])
        reference.notes.append(f"the original reads beyond the storage of `{storage.name}` at {place}")
    reference.notes = sorted(set(reference.notes))
    return expected, reference


def run_port(stage: Stage, expected: Expectation, reference: Reference, radii: str = "") -> Outcome:
    stage.restore(expected.before)
    try:
        run, storages = _run(stage, {(number, chunk) for number, chunk in reference.strays}, bool(radii))
    except HardwareFault as fault:
        return Outcome("different", fault.reason, fault.kind, fault.file, fault.line)
    tolerances = [by_terms(stage.buffers, radii)] if radii and is_reordered(reference.sums, run.sums) else []
    outcome = compare(stage.buffers, expected, reference, _written(stage, storages), tolerances)
    lost = sorted(set(reference.signals) - set(_renumbered(run.orders, run, storages)))
    if lost and outcome.verdict == "equal":
        number, order = lost[0]
        reason = f"the original orders its programs by `{order}` on `{storages[number].name}`; the port does not"
        return Outcome("different", reason, "race")
    if outcome.differences and outcome.differences[0]["kind"] == "changed":
        _blame_spill(outcome, stage, storages)
    if run.gathers:
        outcome.notes.append(GATHER_NOTE)
    if run.synchronises:
        outcome.notes.append("its programs communicate through atomics, so races between them were not checked")
    return outcome


def _renumbered(orders: set[tuple[int, str]], run: Run, storages: dict[int, Storage]) -> list[tuple[int, str]]:
    slots = {slot: n for slot, one in enumerate(run.memory.storages) for n in storages if storages[n] is one}
    return [(slots[slot], order) for slot, order in orders if slot in slots]


class _Renumbered:
    """Chunks by the model's storage numbers, given those by the recording's."""

    def __init__(self, chunks: Container[tuple[int, int]]) -> None:
        self._chunks = chunks
        self.numbers: list[int | None] = []

    def __contains__(self, item: object) -> bool:
        return isinstance(item, tuple) and (self.numbers[item[0]], item[1]) in self._chunks


def _run(
    stage: Stage, allowed_strays: Container[tuple[int, int]], follows_sums: bool
) -> tuple[Run, dict[int, Storage]]:
    strays, storages = _Renumbered(allowed_strays), zip(stage.buffers, stage.launch.storages, strict=True)
    gaps = {buffer.contents.data_ptr(): int(storage.get("gap", 0)) for buffer, storage in storages}
    launch = Launch(
        stage.kernel,
        stage.grid,
        stage.args,
        stage.kwargs,
        allowed_strays=strays,
        tf32=True,
        follows_sums=follows_sums,
        gaps=gaps,
    )
    strays.numbers = [stage.number_of(address) for address in launch.addresses]
    run = launch.run()
    numbered = zip(strays.numbers, run.memory.storages, strict=True)
    return run, {number: storage for number, storage in numbered if number is not None}


def _in_buffer(buffer: Buffer, storage: Storage, per_byte: torch.Tensor) -> torch.Tensor:
    mask = torch.zeros_like(buffer.whole, dtype=torch.bool)
    mask[buffer.start : buffer.start + buffer.size] = per_byte[storage.start : storage.end]
    return mask


def _written(stage: Stage, storages: dict[int, Storage]) -> list[torch.Tensor]:
    return [
        _in_buffer(buffer, storage, torch.from_numpy(storage.writer != NOBODY))
        if (storage := storages.get(number)) and storage.is_written
        else torch.zeros_like(buffer.whole, dtype=torch.bool)
        for number, buffer in enumerate(stage.buffers)
    ]


def _blame_spill(outcome: Outcome, stage: Stage, storages: dict[int, Storage]) -> None:
    first = outcome.differences[0]
    for number, storage in storages.items():
        place = storage.spills.get((storage.start + first["first_byte"]) // CHUNK)
        if place and first["argument"] in stage.buffers[number].views:
            outcome.fault, (outcome.file, outcome.line) = "spilled-tail", place
            outcome.reason += "; a descriptor write goes on to the next 16-byte boundary"
