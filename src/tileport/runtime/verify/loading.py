"""Imports a kernel in a worker."""

import functools
import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import triton
from triton.runtime import interpreter
from triton.runtime.autotuner import Heuristics


@dataclass
class LoadedKernel:
    function: Any  # the jitted function under all its decorators
    heuristics: dict[str, Any]


def load_kernel(file: str, name: str) -> LoadedKernel:
    if "<locals>" in name:
        raise LookupError(f"{name} is defined inside a function, where a replay cannot reach it")
    layer = functools.reduce(getattr, name.split("."), _import(Path(file)))
    heuristics: dict[str, Any] = {}
    while not isinstance(layer, (triton.JITFunction, interpreter.InterpretedFunction)):
        if isinstance(layer, Heuristics):
            heuristics.update(layer.values)
        layer = getattr(layer, "fn", None) or getattr(layer, "__wrapped__", None)  # type: ignore[assignment]
        if layer is None:
            raise LookupError(f"{name} is not a Triton kernel once {file} is imported")
    return LoadedKernel(layer, heuristics)


def make_importable(file: Path) -> None:
    """Let a kernel's file import its package and its neighbours. A port may use those of its original."""
    if _pinned_name(file) is None:
        sys.path += [folder for folder in [str(_package_root(file))] if folder not in sys.path]


@functools.cache
def _import(file: Path) -> ModuleType:
    if pinned := _pinned_name(file):
        return importlib.import_module(pinned)
    # Under its own name if it has one, so that its package's relative imports and registrations work.
    roots = sorted({Path(entry).resolve() for entry in sys.path} & set(file.parents), key=lambda root: len(root.parts))
    for root in [_package_root(file), *roots]:
        name = _dotted(file.relative_to(root))
        if "." in name and _origin(name) == file:
            return importlib.import_module(name)
    # Many folders have an `original.py`, so a bare file gets a name of its own.
    spec = importlib.util.spec_from_file_location(f"{file.stem}_{len(sys.modules)}".replace(".", "_"), file)
    if spec is None or spec.loader is None:
        raise ImportError(f"{file} is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    neighbours = {path.stem for path in file.parent.glob("*.py")}
    for name in neighbours & set(sys.modules):  # namesakes that an earlier bare file imported from its own folder
        if Path(getattr(sys.modules[name], "__file__", None) or "").parent in _bare_folders - {file.parent}:
            del sys.modules[name]
    _bare_folders.add(file.parent)
    sys.path.insert(0, str(file.parent))
    try:
        spec.loader.exec_module(module)
    finally:
        sys.path.remove(str(file.parent))
    return module


_bare_folders: set[Path] = set()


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
