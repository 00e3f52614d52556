"""Python imports this on start-up in every process of the user's command, and in every worker.

It pins some top-level modules to given places, tileport among them, so the Python need not have tileport installed. In
the user's command it also starts the recorder, but only once Triton is imported. `--as-cuda` waits
likewise for torch.
"""

import contextlib
import gc
import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Finder:
    def __init__(self, pinned: dict[str, str], after_import: dict[str, Callable[[], None]]) -> None:
        self._pinned, self._after_import = pinned, after_import

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in self._pinned:
            return _spec_at(name, self._pinned[name])
        if (then := self._after_import.pop(name, None)) is None:
            return None
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._after_import[name] = then
        if spec and spec.loader:
            run_module = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                with _without_collecting():
                    run_module(module)
                    if module.__name__ == name:  # one loader may serve many modules
                        then()

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """What torch makes on import all stays, and searching it for garbage would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.freeze()
            gc.unfreeze()  # all is now in the oldest generation, without a search of the two younger ones
            gc.enable()


def _record(settings: str) -> None:
    importlib.import_module("tileport.harness.recorder").start(settings)
    if os.environ.get("TILEPORT_AS_NPU"):
        importlib.import_module("tileport.ascend.toolchain.simulation").simulate_for_good()


def _after_import() -> dict[str, Callable[[], None]]:
    hooks: dict[str, Callable[[], None]] = dict.fromkeys(("torch", "triton"), lambda: None)
    if settings := os.environ.get("TILEPORT_RECORDER"):
        hooks["triton"] = lambda: _record(settings)
    if os.environ.get("TILEPORT_AS_CUDA"):
        hooks["torch"] = lambda: importlib.import_module("tileport.runtime.as_cuda").install()
    return hooks


def _spec_at(name: str, place: str) -> ModuleSpec | None:
    file = os.path.join(place, "__init__.py") if os.path.isdir(place) else place
    if os.path.exists(file):
        return importlib.util.spec_from_file_location(name, file)
    namespace = ModuleSpec(name, None, is_package=True)
    namespace.submodule_search_locations = [place]
    return namespace


def _run_the_hidden_sitecustomize() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    elsewhere = [entry for entry in sys.path if os.path.abspath(entry) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if spec and spec.loader:
        with contextlib.suppress(ImportError):
            spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize" and "TILEPORT_MODULES" in os.environ:
    sys.meta_path.insert(0, _Finder(json.loads(os.environ["TILEPORT_MODULES"]), _after_import()))
    _run_the_hidden_sitecustomize()
