"""Runs in a worker: replays one launch with the original or with the port, or compiles it."""

from dataclasses import replace
from pathlib import Path

from tileport.harness import calling, failures, offline, on_card, on_model
from tileport.harness.call_sites import makes_descriptors
from tileport.harness.expectation import Expectation
from tileport.harness.jobs import FormFile, Job
from tileport.harness.loading import LoadedKernel, load_apart
from tileport.harness.outcomes import Caller, Outcome, Reference, Stop
from tileport.harness.staging import Stage
from tileport.runtime.allocator import has_allocator, supply_allocator
from tileport.runtime.autotuning import SKIPS_A_CONFIG

_ALLOCATOR_NOTE = "the port sets no allocator at launch, so its caller must, in each thread that launches it"
# Compiling takes longer than all the rest, so a worker remembers what it has done.
_compiled_types: set[tuple[FormFile, str, frozenset[object]]] = set()
_config_failures: dict[tuple[FormFile, str, int], dict[str, Outcome]] = {}


def read_caller(job: Job) -> Caller:
    """Of the kernel that was launched."""
    kernel = load_apart(job.form)
    call = Stage(job.recorded(), kernel, "cpu", is_called=False).recorded
    return calling.read_caller(kernel, job.form, call, is_port=job.role == "port")


def try_switch(job: Job, caller: Caller) -> None:
    """Stops if the launch does not fit the descriptor arm."""
    kernel = load_apart(job.form)
    stage = Stage(job.recorded(), kernel, "cpu", is_called=False)
    stage.called(_calls(job, kernel, stage, caller)[0])


def compile_form(job: Job, caller: Caller, arch: str) -> None:
    """Of the generated launches that have the same types, only the first goes through LLVM and ptxas."""
    kernel = load_apart(job.form)
    stage = Stage(job.recorded(), kernel, "cpu", is_called=False)
    types = job.form, arch, frozenset(buffer.dtype for buffer in stage.buffers)
    is_quick = stage.launch.is_generated and types in _compiled_types
    offline.compile_for(stage.called(_calls(job, kernel, stage, caller)[0]), arch, is_quick=is_quick)
    _compiled_types.add(types)


def compile_configs(job: Job, caller: Caller, arch: str) -> dict[str, Outcome]:
    """What stops each config of its autotuner, if anything does. That is asked once for each narrowest type."""
    kernel = load_apart(job.form)
    stage = Stage(job.recorded(), kernel, "cpu", is_called=False)
    key = job.form, arch, min((buffer.dtype.itemsize for buffer in stage.buffers), default=0)
    if key not in _config_failures and len(kernel.configs) > 1:
        failed = {}
        for config, call in calling.calls_by_config(kernel, job.form, stage.recorded, caller):
            try:
                stage.called(call).check_launch(job.role)
                offline.compile_for(stage.called(call), arch, is_quick=True)
            except SKIPS_A_CONFIG:
                continue
            except Stop as stop:
                failed[config] = stop.outcome
            except Exception as error:
                failed[config] = failures.explain(error, job.role, job.form.file)
        _config_failures[key] = failed
    return _config_failures.get(key, {})


def run_original(job: Job, caller: Caller, device: str, unfused: bool, expectation: str, radii: str) -> Reference:
    kernel = load_apart(job.form)
    stage = Stage(job.recorded(), kernel, device, is_called=False)
    stage = stage.called(_calls(job, kernel, stage, caller)[0]).with_options(unfused)
    stage.load_recorded(job.recording)
    stage.check_launch(job.role)
    if not has_allocator():
        supply_allocator(device)
    expected, reference = on_card.run_original(stage) if device == "cuda" else on_model.run_original(stage, radii)
    expected.save(expectation)
    return reference


def run_port(
    job: Job, caller: Caller, device: str, unfused: bool, expectation: str, radii: str, reference: Reference
) -> Outcome:
    """With the launch's config, and with each that only the port has."""
    kernel, expected = load_apart(job.form), Expectation.load(expectation, device)
    memory = Stage(job.recorded(), kernel, device, is_called=False)
    memory.restore(expected.before)
    calls, outcomes = _calls(job, kernel, memory, caller), list[Outcome]()
    replay = on_card.run_port if device == "cuda" else on_model.run_port
    for call in calls:
        stage = memory.called(call).with_options(unfused)
        try:
            stage.check_launch(job.role)
            notes = _settle_allocator(job, stage, caller.is_port)
            outcome = replay(stage, expected, reference, radii=radii)
        except SKIPS_A_CONFIG:
            if outcomes or call is not calls[-1]:
                continue
            raise
        if (
            outcome.verdict == "equal"
            and (kept := _kept_from_trials(kernel, caller, stage.launch.parameters)) is not None
        ):
            pairs = zip(stage.buffers, expected.before, strict=True)
            left = [image if kept & buffer.views.keys() else buffer.whole.clone() for buffer, image in pairs]
            outcome = replay(stage, replace(expected, before=left), reference, radii=radii)
            outcome.reason = outcome.reason and f"after a trial by the port's autotuner, {outcome.reason}"
        outcome.notes += [*notes, *call.notes]
        outcomes.append(outcome)
    return max(outcomes, key=lambda one: (one.verdict != "equal", one.largest_difference))


def _calls(job: Job, kernel: LoadedKernel, stage: Stage, caller: Caller) -> list[calling.Call]:
    if caller.is_port == (job.role == "port"):
        return [calling.by_name(kernel, stage.recorded)]
    return list(calling.calls_of(kernel, job.form, stage.recorded, caller))


def _kept_from_trials(port: LoadedKernel, caller: Caller, parameters: list[str]) -> set[str] | None:
    """The arguments that the port's autotuner resets, if its trials can leave more behind than the original's."""
    own = calling.protected(port)
    is_as_careful = own is None or (caller.protected is not None and set(own) >= set(caller.protected))
    names = dict(zip(port.function.arg_names, parameters, strict=False))  # the port may have renamed them
    return None if is_as_careful or caller.is_port else {names.get(name, name) for name in own or ()}


def _settle_allocator(job: Job, stage: Stage, was_launched: bool) -> list[str]:
    """Give the port an allocator only if it would have one in the user's program."""
    if has_allocator() or hasattr(stage.kernel, "switch"):
        return []
    # A port that the command did not launch may set one on import, or in a wrapper of its own.
    source = Path(job.form.file).read_bytes()
    is_bare = b"# The caller sets an allocator" in source
    if stage.launch.has_allocator or is_bare or (not was_launched and b"set_allocator" in source):
        supply_allocator(stage.device)
    return [_ALLOCATOR_NOTE] if has_allocator() and makes_descriptors(job.form) else []
