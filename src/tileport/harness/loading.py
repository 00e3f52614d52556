"""Imports a kernel in a worker."""

import contextlib
import contextvars
import functools
import importlib
import importlib.machinery
import importlib.util
import inspect
import json
import os
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import triton
from triton.runtime import interpreter
from triton.runtime.autotuner import Autotuner, Heuristics

from tileport.harness.jobs import FormFile, Job
from tileport.harness.partial_imports import import_in_part

PARTIAL: dict[str, str] = {}  # the packages that are imported only in part, each with a note that says why
_PACKAGES: dict[Path, str] = {}  # those of the kernels, by their folders


@dataclass
class LoadedKernel:
    function: Any  # the jitted function under all its decorators
    decorators: list[Any]  # the autotuners and heuristics around it, outermost first
    takes_descriptors: bool = False

    @property
    def tuner(self) -> Any:
        return next((decorator for decorator in self.decorators if isinstance(decorator, Autotuner)), None)

    @property
    def configs(self) -> list[Any]:
        return list(self.tuner.configs) if self.tuner else []

    @property
    def heuristics(self) -> dict[str, Any]:
        return {k: compute for d in self.decorators if isinstance(d, Heuristics) for k, compute in d.values.items()}


def load_kernel(file: str, name: str) -> LoadedKernel:
    if "<locals>" in name:
        raise LookupError(f"{name} is defined inside a function, where a replay cannot reach it")
    *outer, last = name.split(".")
    owner = functools.reduce(getattr, outer, _import(Path(file)))
    layer = getattr(owner, last)
    if inspect.isfunction(layer):  # `kernel = triton.jit(function)` gives it another name
        holders = [one for one in vars(owner).values() if layer in _layers(one)[1:]]
        layer = max(holders, key=lambda one: len(_layers(one)), default=layer)
    decorators = []
    while not isinstance(layer, (triton.JITFunction, interpreter.InterpretedFunction)):
        if isinstance(layer, (Autotuner, Heuristics)):
            decorators.append(layer)
        layer = getattr(layer, "fn", None) or getattr(layer, "__wrapped__", None)
        if layer is None:
            raise LookupError(f"{name} is not a Triton kernel once {file} is imported")
    return LoadedKernel(layer, decorators)


def _layers(kernel: Any) -> list[Any]:
    wrappers = (Autotuner, Heuristics, triton.JITFunction, interpreter.InterpretedFunction)
    return [kernel, *_layers(kernel.fn)] if isinstance(kernel, wrappers) else [kernel]


def load_apart(form: FormFile) -> LoadedKernel:
    """In a context of its own, so that an allocator set on import is missing here as it is in other threads."""
    kernel = contextvars.Context().run(load_kernel, form.file, form.kernel)
    return replace(kernel, takes_descriptors=form.takes_descriptors)


def prepare_imports(job: Job) -> None:
    sys.path += [folder for folder in job.search_path if folder not in sys.path]
    for file in job.related_files:
        _make_importable(Path(file))


def _make_importable(file: Path) -> None:
    """Let a kernel's file import its package, ahead of any installed copy. A port may use its original's."""
    root, pinned = _package_root(file), _pinned_name(file)
    if pinned or root != file.parent:
        package = pinned.partition(".")[0] if pinned else file.relative_to(root).parts[0]
        _PACKAGES[Path(json.loads(os.environ["TILEPORT_MODULES"]).get(package, root / package))] = package
    if pinned is None and str(root) not in sys.path:
        sys.path.insert(len(sys.path) if root == file.parent else 0, str(root))


def preload(file: Path) -> None:
    """A library takes seconds to import. A failure can wait until a replay needs the file, and reports it."""
    if _pinned_name(file) or _package_root(file) != file.parent:
        _make_importable(file)
        with contextlib.suppress(Exception, SystemExit):
            _import(file)


@functools.cache
def _import(file: Path) -> ModuleType:
    """A module that another file of its package lacks does not stop it. Its own faults do."""
    try:
        return _import_file(file)
    except ModuleNotFoundError as error:
        places = [Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__)]
        others = (name for folder, name in _PACKAGES.items() for p in places if p != file and p.is_relative_to(folder))
        package = next((name for name in others if name not in (*PARTIAL, "tileport", "torch", "triton")), None)
        if package is None or (error.name or package).partition(".")[0] == "triton":
            raise
        PARTIAL[package] = f"`{package}` cannot be imported ({error}), so only the statements that the kernel needs ran"
    import_in_part(package)
    return _import_file(file)


def _import_file(file: Path) -> ModuleType:
    if pinned := _pinned_name(file):
        return importlib.import_module(pinned)
    with _neighbours_first(file.parent) if _package_root(file) == file.parent else contextlib.nullcontext():
        # Under its own name if it has one, so that relative imports work and nothing is registered twice.
        roots = [folder for folder in reversed(file.parents) if str(folder) in sys.path]
        for root in [_package_root(file), *roots]:
            name = _dotted(file.relative_to(root))
            if "." in name and _origin(name) == file:
                return importlib.import_module(name)
        spec = importlib.util.spec_from_file_location(f"tileport_kernels_{len(sys.modules)}", file)
        if spec is None or spec.loader is None:
            raise ImportError(f"{file} is not a Python file")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


@contextlib.contextmanager
def _neighbours_first(folder: Path) -> Iterator[None]:
    """As for a script. Many folders have an `original.py`, so what is imported from this one is then forgotten."""
    known = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in set(sys.modules) - known:
            if getattr(sys.modules[name], "__dict__", {}).get("__file__") == str(folder / f"{name}.py"):
                del sys.modules[name]


def _origin(name: str) -> Path | None:
    """The file that importing this name would run, found without running any."""
    places: Any = None
    spec = None
    for part in name.split("."):
        spec = importlib.machinery.PathFinder.find_spec(part, places) if part.isidentifier() else None
        if spec is None:
            return None
        places = list(getattr(spec.submodule_search_locations, "_path", spec.submodule_search_locations) or ())
    return Path(spec.origin).resolve() if spec and spec.origin else None


def _pinned_name(file: Path) -> str | None:
    for name, place in json.loads(os.environ["TILEPORT_MODULES"]).items():
        if file.is_relative_to(place):
            return _dotted(name / file.relative_to(place))
    return None


def _package_root(file: Path) -> Path:
    """The folder above the outermost package around the file. Folders in between may lack `__init__.py`."""
    root = file.parent
    for folder in file.parents:
        if not folder.name.isidentifier():
            break
        if (folder / "__init__.py").exists():
            root = folder.parent
    return root


def _dotted(relative: Path) -> str:
    return ".".join(relative.with_suffix("").parts).removesuffix(".__init__")
