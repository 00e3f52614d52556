"""Runs the workloads on all cores, and records every launch that they make."""

import multiprocessing
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch
import triton
from triton.runtime.autotuner import Autotuner
from triton.runtime.interpreter import InterpretedFunction

from benchmarks.corpus import fetch
from benchmarks.ports import fla_calls, liger_calls, vllm_calls, vllm_stand_ins
from benchmarks.ports.cases import Case, Inputs, Mode, Origin
from tileport.harness.recorder import Recorder
from tileport.harness.recording import RecordedLaunch, Recording
from tileport.runtime.autotuning import run_first_config
from tileport.runtime.model.launch import install
from tileport.runtime.model.memory import Everything
from tileport.runtime.no_gpu import stand_in_for_gpu
from tileport.runtime.patching import patch, wrap

# Those that take longest to compile come first.
CASES = [*fla_calls.LIBRARY.cases, *vllm_calls.LIBRARY.cases, *liger_calls.LIBRARY.cases]


class _Labelled(Recording):
    """The name of each launch starts with its workload and the origin of its shape."""

    def __init__(self, folder: Path, case: Case) -> None:
        super().__init__(folder)
        self._label = f"{case.workload}+{case.origin}+"

    def add_launch(self, name: str, launch: RecordedLaunch) -> None:
        super().add_launch(self._label + name, launch)

    def remove_launch(self, name: str) -> None:
        super().remove_launch(self._label + name)


def chosen_cases(prefixes: list[str], origin: Origin | None) -> list[Case]:
    for prefix in prefixes:
        if not any(case.workload.startswith(prefix) for case in CASES):
            sys.exit(f"no workload starts with {prefix}: {', '.join(dict.fromkeys(case.workload for case in CASES))}")
    cases = [case for case in CASES if case.workload.startswith(tuple(prefixes or [""]))]
    return [case for case in cases if origin in (None, case.origin)]


def record(cases: list[Case], recording: Recording, mode: Mode, jobs: int) -> list[str]:
    """Returns what went wrong in the wrappers."""
    sys.path[:0] = {str(fetch(case.package)) for case in cases}
    recording.create()
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), prepare_process, (mode,)) as pool:
        return list(filter(None, pool.map(partial(_record_case, folder=recording.folder, mode=mode), cases)))


def prepare_process(mode: Mode) -> None:
    for_good = ExitStack()
    torch.set_num_threads(1)
    vllm_stand_ins.install()
    patch(for_good, Autotuner, "run", run_first_config)
    if mode == "model":
        install(for_good, checked=False)
    elif mode == "dry":
        stand_in_for_gpu(for_good)
        patch(for_good, triton.JITFunction, "run", lambda *_args, **_kwargs: None)


def _record_case(case: Case, folder: Path, mode: Mode) -> str:
    with ExitStack() as undo:
        scratch = Path(undo.enter_context(tempfile.TemporaryDirectory()))
        recorder = Recorder(_Labelled(folder, case), Everything(), 1, scratch)
        wrap(undo, triton.JITFunction, "run", recorder.launch)
        wrap(undo, InterpretedFunction, "run", recorder.launch)
        wrap(undo, Autotuner, "run", recorder.autotune)
        try:
            case.run(Inputs(mode, case.shape[0]))
        except Exception:
            return f"{case.workload} fails at {case.shape}:\n{traceback.format_exc(limit=-3)}"
    return ""
