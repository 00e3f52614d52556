"""Runs inside the user's command, and saves each launch of a watched kernel just before it happens."""

import functools
import json
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
import triton
from triton.runtime import interpreter
from triton.runtime.autotuner import Autotuner

from tileport.harness.pacing import BUDGET, PACE
from tileport.harness.recording import ALIGNMENT, CommandRun, RecordedLaunch, Recording
from tileport.harness.values import Encoder
from tileport.runtime import as_cuda
from tileport.runtime.allocator import has_allocator
from tileport.runtime.autotuning import SKIPS_A_CONFIG, run_first_config
from tileport.runtime.calls import bind, host_arguments, launcher_of, resolve_grid
from tileport.runtime.patching import patch, wrap
from tileport.runtime.tensors import storage_bytes, tensors_in

_real_path = functools.cache(os.path.realpath)
_LARGEST_WITHIN_A_BUDGET = 1 << 29  # bytes. A replay holds several copies, and a note on each byte
_SECONDS_TO_JUDGE = 0.5  # before the pace of a launch's first programs is taken for that of the rest


class _Tuning(threading.local):
    """Where the current thread is in an autotuner's work."""

    in_trial = False
    # Trials leave the right answer in the outputs, which would hide a port that writes nothing.
    before_trials: dict[int, torch.Tensor] | None = None  # None outside an autotuner
    skipped: list[str] | None = None  # launches whose config the autotuner went on to skip


class _Meter:
    """Follows the interpreter through a launch: the branches that it takes, and whether it will end in time."""

    def __init__(self) -> None:
        self.begin()

    def begin(self) -> None:
        self._branches = set[tuple[Any, int, bool]]()
        self._start, self._started, self._programs = time.time(), 0, 1

    def end(self) -> CommandRun:
        seconds = (time.time() - self._start) * self._programs / max(self._started, 1)
        return CommandRun(seconds, sorted(f"{code.co_name[:-1]}:{line}:{way}" for code, line, way in self._branches))

    def program(self, set_grid_idx: Callable[..., None], builder: Any, *index: int) -> None:
        self._programs, taken = math.prod(builder.grid_dim), time.time() - self._start
        if taken > _SECONDS_TO_JUDGE and self._started > 1:
            PACE.require(taken * (self._programs / self._started - 1))
        self._started += 1
        set_grid_idx(builder, *index)

    def install(self, undo: ExitStack) -> None:
        from tileport.runtime.model import builder, faults, language

        def truth(value: Any, decide: Callable[[Any], bool] = language.truth) -> bool:
            way, caller = decide(value), sys._getframe(1)
            if caller.f_code in faults.USER_CODE:
                self._branches.add((caller.f_code, caller.f_lineno, way))
            return way

        patch(undo, language, "truth", truth)
        wrap(undo, builder.Builder, "set_grid_idx", self.program)


class Recorder:
    def __init__(self, recording: Recording, watched: set[tuple[str, str]], repeats: int, scratch: Path) -> None:
        self._recording, self._watched, self._repeats, self._scratch = recording, watched, repeats, scratch
        self._kept: dict[str, list[str]] = {}  # the names of the launches kept, by their form
        self._tuning = _Tuning()
        self._has_budget = BUDGET in os.environ
        self.meter: _Meter | None = None
        self.tries_grids = False

    def launch(
        self, run: Callable[..., Any], kernel: Any, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any
    ) -> Any:
        name = None
        PACE.require(0)
        if launcher_of(kernel) and not kernel.pre_run_hooks and self._is_watched(kernel.fn):
            kernel.add_pre_run_hook(lambda *_args, **_kwargs: None)  # with a hook, no launch of a port bypasses `run`
        if not warmup and not self._tuning.in_trial and self._is_watched(kernel.fn):
            name = self._record(kernel, grid, args, kwargs)
        if self.meter:
            self.meter.begin()
        try:
            return run(kernel, *args, grid=grid, warmup=warmup, **kwargs)
        except SKIPS_A_CONFIG:
            if name and self._tuning.skipped is not None:
                self._tuning.skipped.append(name)
            raise
        finally:
            if self.meter and name:
                self._recording.add_run(name, measured := self.meter.end())
                PACE.cover(_place_of(kernel.fn), measured.branches)

    def autotune(self, run: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        skipped: list[str] = []
        self._tuning.before_trials, self._tuning.skipped = {}, skipped
        try:
            result = run(tuner, *args, **kwargs)
        finally:
            self._tuning.before_trials = self._tuning.skipped = None
        for name in skipped:  # had every config failed, the user would need to hear why
            self._recording.remove_launch(name)
        return result

    def trial(self, bench: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not self._tuning.before_trials and self._is_watched(tuner.base_fn):
            tensors = {t.untyped_storage().data_ptr(): t for t in tensors_in((*args, *kwargs.values()))}
            self._tuning.before_trials = {at: storage_bytes(t).to("cpu", copy=True) for at, t in tensors.items()}
        self._tuning.in_trial = True
        try:
            return bench(tuner, *args, **kwargs)
        finally:
            self._tuning.in_trial = False

    def _is_watched(self, function: Any) -> bool:
        return _place_of(function) in self._watched

    def _record(self, kernel: Any, grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():  # type: ignore[no-untyped-call]
            return None  # a graph's memory cannot be read while it is captured
        launch = RecordedLaunch(*_place_of(kernel.fn), problem=as_cuda.launch_obstacle())
        name, encoder = f"{time.time_ns()}-{os.getpid()}-{threading.get_native_id()}", Encoder()
        try:
            arguments = bind(kernel, args, kwargs)
            added = host_arguments(kernel, arguments)  # a replay makes them again
            launch.parameters = [parameter for parameter in kernel.arg_names if parameter not in added]
            launch.has_allocator, launch.grid = has_allocator(), list(resolve_grid(grid, arguments))
            launch.args = [encoder.encode(value) for value in args]
            launch.kwargs = {key: encoder.encode(value) for key, value in kwargs.items() if key not in added}
            if self._has_budget:
                if sum(t.untyped_storage().nbytes() for t in encoder.tensors.values()) > _LARGEST_WITHIN_A_BUDGET:
                    PACE.require(math.inf)
                PACE.cover(_place_of(kernel.fn), launch.traits)
            kept = self._kept.setdefault(json.dumps(asdict(launch)), [])
            if len(kept) >= self._repeats:
                self._recording.count_repeat(kept[0])
                return None
            kept.append(name)
            if self.tries_grids and callable(grid):
                self._recording.add_grids(name, _grids_for_halves(grid, arguments))
            launch.storages = [self._save(address, tensor) for address, tensor in encoder.tensors.items()]
        except Exception as error:  # the user's command goes on, and the verdict gives the reason
            launch.problem = str(error) or type(error).__name__
        self._recording.add_launch(name, launch)
        self._save_search_path()
        return name

    def _save_search_path(self) -> None:
        """The folders that the command added for itself. Those of its Python may not suit the port's Python."""
        folders = [os.path.abspath(entry) for entry in sys.path]
        own = [path for path in folders if not path.startswith(sys.base_prefix + "/lib") and "-packages" not in path]
        staged = self._scratch / f"{os.getpid()}-{threading.get_native_id()}.tmp"
        staged.write_text(json.dumps(own))
        staged.replace(self._scratch / f"path-{os.getpid()}.json")

    def _save(self, address: int, tensor: torch.Tensor) -> dict[str, Any]:
        contents = (self._tuning.before_trials or {}).get(address)
        contents = storage_bytes(tensor).cpu() if contents is None else contents
        return self._recording.add_storage(contents.numpy().data, address % ALIGNMENT)


def _grids_for_halves(grid: Any, arguments: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    grids = {}
    for name, value in arguments.items():
        if type(value) is int and value > 1 and value.bit_count() == 1:
            with suppress(Exception):  # the function may insist on its own sizes
                grids[name] = resolve_grid(grid, {**arguments, name: value // 2})
    return grids


def _place_of(function: Any) -> tuple[str, str]:
    return _real_path(function.__code__.co_filename), function.__qualname__


def start(settings_file: str) -> None:
    settings = json.loads(Path(settings_file).read_text())
    watched = {(file, name) for file, name in settings["watched"]}
    recorder = Recorder(
        Recording(Path(settings["recording"])), watched, settings["repeats"], Path(settings_file).parent
    )
    recorder.tries_grids = settings.get("tries_grids", False)
    for_good = ExitStack()  # never undone
    os.environ["TILEPORT_DESCRIPTORS"] = "0"  # so that a launch has the caller's arguments; a replay takes both arms
    if triton.knobs.runtime.interpret:
        from tileport.runtime.model.launch import install

        install(for_good, checked=False)
        if BUDGET in os.environ:
            recorder.meter = _Meter()
            recorder.meter.install(for_good)
    elif not settings["autotune"]:
        Autotuner.run = run_first_config
    wrap(for_good, triton.JITFunction, "run", recorder.launch)
    wrap(for_good, interpreter.InterpretedFunction, "run", recorder.launch)
    wrap(for_good, Autotuner, "run", recorder.autotune)
    wrap(for_good, Autotuner, "_bench", recorder.trial)
