"""`python -m tileport.harness.worker MODE [FILE...]`: generates, replays or compiles the launch of each job."""

import contextvars
import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import torch
import triton
from triton.runtime.autotuner import Autotuner

from tileport.backends.chips import FIRST_TMA_CAPABILITY
from tileport.backends.triton_versions import is_supported
from tileport.harness import failures, offline, on_card, on_model
from tileport.harness.expectation import Expectation
from tileport.harness.loading import LoadedKernel, load_kernel, make_importable, preload
from tileport.harness.outcomes import Reference, Stop
from tileport.harness.recording import RecordedLaunch, Recording
from tileport.harness.staging import Stage
from tileport.harness.workers import Job, connect
from tileport.runtime.allocator import has_allocator, supply_allocator
from tileport.runtime.autotuning import run_first_config
from tileport.runtime.calls import run_hooks
from tileport.runtime.model.launch import install
from tileport.runtime.no_gpu import stand_in_for_gpu

_ALLOCATOR_NOTE = "the port sets no allocator at launch, so its caller must, in each thread that launches it"


def prepare_imports(job: Job) -> None:
    sys.path += [folder for folder in job["search_path"] if folder not in sys.path]
    for file in job["related_files"]:
        make_importable(Path(file))


def load_apart(form: Job) -> LoadedKernel:
    """In a context of its own, so that an allocator set on import is missing here as it is in other threads."""
    return contextvars.Context().run(load_kernel, form["file"], form["kernel"])


def run_launch_checks(stage: Stage, role: str) -> None:
    try:
        run_hooks(stage.kernel, stage.args, stage.kwargs)
    except (ValueError, AssertionError) as error:
        raise Stop(failures.rejected(role, str(error))) from error


def _answer(job: Job, mode: str) -> Job:
    prepare_imports(job)
    if "launches" in job:
        from tileport.harness.generate.search import generate  # the analysis is not needed for a replay

        return generate(job)
    recording = Recording(Path(job["recording"]))
    launch = recording.launch(job["launch"])
    stage = Stage(launch, load_apart(job), "cuda" if mode == "card" else "cpu")
    if job.get("unfused"):
        stage.kwargs["enable_fp_fusion"] = False
    if mode == "compile":
        offline.compile_for(stage, job["arch"])
        return {}
    stage.load_recorded(recording, launch)
    run_launch_checks(stage, job["role"])
    notes = _settle_allocator(job, launch, stage)
    replay = on_card if mode == "card" else on_model
    if job["role"] == "original":
        expected, reference = replay.run_original(stage)
        expected.save(job["expectation"])
        return {"reference": asdict(reference)}
    outcome = replay.run_port(stage, Expectation.load(job["expectation"], stage.device), Reference(**job["reference"]))
    outcome.notes += notes
    return {"outcome": asdict(outcome)}


def _settle_allocator(job: Job, launch: RecordedLaunch, stage: Stage) -> list[str]:
    """Give the port an allocator only if it would have one in the user's program."""
    if has_allocator():
        return []
    # A port that the command did not launch may set one on import, or in a wrapper of its own.
    source = Path(job["file"]).read_bytes()
    sets_its_own = not job["was_launched"] and b"set_allocator" in source
    if job["role"] == "original" or launch.has_allocator or sets_its_own:
        supply_allocator(stage.device)
    # In a migrated file the kernels that make descriptors have a hook, and the others need none.
    is_migrated = b"add_pre_run_hook" in source or b"port_launcher" in source
    searched = inspect.getsource(stage.kernel.fn).encode() if is_migrated else source
    return [_ALLOCATOR_NOTE] if has_allocator() and b"make_tensor_descriptor" in searched else []


def descriptor_gpu() -> str | None:
    """Without TMA descriptors are compiled to pointers, so a run there says nothing about them."""
    is_nvidia = torch.version.cuda and torch.cuda.is_available()
    if is_nvidia and torch.cuda.get_device_capability() >= divmod(FIRST_TMA_CAPABILITY, 10):
        triton.runtime.driver.active.get_current_target()  # slow the first time
        return torch.cuda.get_device_name()
    return None


def serve(mode: str, respond: Callable[[Job, str], Job] = _answer) -> None:
    if not is_supported(triton.__version__):
        sys.exit(f"it has Triton {triton.__version__}")
    jobs, send = connect()
    likely_files, sys.argv[1:] = sys.argv[2:], []
    if mode == "model":
        install(ExitStack(), checked=False)  # for launches that a module makes when it is imported
    elif mode == "compile":
        stand_in_for_gpu(ExitStack())
    Autotuner.run = run_first_config
    send({"triton": triton.__version__, "gpu": mode == "card" and descriptor_gpu()})
    # The user's command is still running, so this time is free.
    for file in likely_files:
        preload(Path(file))
    if mode != "model":
        triton.runtime.cache.triton_key()
    for job in jobs:
        try:
            answer = contextvars.Context().run(respond, job, mode)
        except Stop as stop:
            answer = {"outcome": asdict(stop.outcome)}
        except (Exception, SystemExit) as error:
            outcome = failures.explain(error, job.get("role", "original"), job.get("file", ""))
            answer = {"outcome": asdict(outcome), "retire": failures.is_card_lost(error)}
        send(answer)


if __name__ == "__main__":
    serve(sys.argv[1])
