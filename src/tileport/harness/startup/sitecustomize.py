"""Python imports this on start-up in every process of the user's command, and in every worker.

It pins some top-level modules to given places, tileport among them, so the Python need not have tileport installed. In
the user's command it also starts the recorder, but only once Triton is imported.
"""

import contextlib
import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Finder:
    def __init__(self, pinned: dict[str, str], recorder_settings: str | None) -> None:
        self._pinned, self._recorder_settings = pinned, recorder_settings
        self._is_searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in self._pinned:
            return _spec_at(name, self._pinned[name])
        if name == "triton" and self._recorder_settings and not self._is_searching:
            return self._triton_then_recorder(self._recorder_settings)
        return None

    def _triton_then_recorder(self, settings: str) -> ModuleSpec | None:
        self._is_searching = True
        try:
            spec = importlib.util.find_spec("triton")
        finally:
            self._is_searching = False
        if spec and spec.loader:
            import_triton = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                import_triton(module)
                importlib.import_module("tileport.harness.recorder").start(settings)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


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
    sys.meta_path.insert(0, _Finder(json.loads(os.environ["TILEPORT_MODULES"]), os.environ.get("TILEPORT_RECORDER")))
    _run_the_hidden_sitecustomize()
