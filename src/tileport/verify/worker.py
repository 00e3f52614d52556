"""Runs in a worker: replays one launch with the original or with the port, or compiles it."""

import inspect
from pathlib import Path

from tileport.harness import offline, on_card, on_model
from tileport.harness.expectation import Expectation
from tileport.harness.jobs import Job
from tileport.harness.loading import load_apart
from tileport.harness.outcomes import Outcome, Reference
from tileport.harness.staging import Stage
from tileport.runtime.allocator import has_allocator, supply_allocator

_ALLOCATOR_NOTE = "the port sets no allocator at launch, so its caller must, in each thread that launches it"


def compile_form(job: Job, arch: str) -> None:
    offline.compile_for(Stage(job.recorded(), load_apart(job.form), "cpu"), arch)


def run_original(job: Job, device: str, unfused: bool, expectation: str) -> Reference:
    stage = _staged(job, device, unfused)
    if not has_allocator():
        supply_allocator(device)
    expected, reference = on_card.run_original(stage) if device == "cuda" else on_model.run_original(stage)
    expected.save(expectation)
    return reference


def run_port(
    job: Job, device: str, unfused: bool, expectation: str, reference: Reference, was_launched: bool
) -> Outcome:
    stage = _staged(job, device, unfused)
    notes = _settle_allocator(job, stage, was_launched)
    replay = on_card.run_port if device == "cuda" else on_model.run_port
    outcome = replay(stage, Expectation.load(expectation, device), reference)
    outcome.notes += notes
    return outcome


def _staged(job: Job, device: str, unfused: bool) -> Stage:
    stage = Stage(job.recorded(), load_apart(job.form), device).with_options(unfused)
    stage.load_recorded(job.recording)
    stage.check_launch(job.role)
    return stage


def _settle_allocator(job: Job, stage: Stage, was_launched: bool) -> list[str]:
    """Give the port an allocator only if it would have one in the user's program."""
    if has_allocator():
        return []
    # A port that the command did not launch may set one on import, or in a wrapper of its own.
    source = Path(job.form.file).read_bytes()
    is_bare = b"# The caller sets an allocator" in source
    if stage.launch.has_allocator or is_bare or (not was_launched and b"set_allocator" in source):
        supply_allocator(stage.device)
    # In a migrated file the kernels that make descriptors have a hook, and the others need none.
    is_migrated = any(mark in source for mark in (b"add_pre_run_hook", b"port_launcher", b"_checked("))
    searched = inspect.getsource(stage.kernel.fn).encode() if is_migrated else source
    return [_ALLOCATOR_NOTE] if has_allocator() and b"make_tensor_descriptor" in searched else []
