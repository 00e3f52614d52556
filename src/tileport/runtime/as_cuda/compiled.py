"""An interpreted kernel passes for a compiled one, with launchers that look inside it or keep what it returns."""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

import triton
from triton.runtime.autotuner import Autotuner
from triton.runtime.interpreter import InterpretedFunction

from tileport.runtime.as_cuda.tensors import computing
from tileport.runtime.patching import patch


class _Compiled:
    """It takes every argument by position. Its figures are those of a small kernel."""

    n_regs, n_spills = 32, 0

    def __init__(self, kernel: Any, options: dict[str, Any]) -> None:
        self._kernel, self.name = kernel, kernel.fn.__name__
        self._options = {name: value for name, value in options.items() if name not in kernel.arg_names}
        self.metadata = SimpleNamespace(**{"name": self.name, "shared": 1024, "num_warps": 4, **self._options})

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        return lambda *args, stream=None: self._kernel.run(*args, grid=grid, warmup=False, **self._options)

    def _init_handles(self) -> None:
        pass


class _Interpreted(InterpretedFunction):  # type: ignore[misc]
    def run(self, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> _Compiled:
        with computing(on_gpu=False):
            super().run(*args, grid=grid, warmup=warmup, **kwargs)
        return _Compiled(self, kwargs)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """What `isinstance` falls back on. Triton, torch and tileport must still know the truth."""
        asker = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
        return type(self) if asker in ("triton", "torch", "tileport", "abc") else triton.JITFunction

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.fn)

    @functools.cached_property
    def params(self) -> Any:
        return triton.JITFunction(self.fn, **self.kwargs).params

    @functools.cached_property
    def cache_key(self) -> str:
        return hashlib.sha256(inspect.getsource(self.fn).encode()).hexdigest()


def install(undo: ExitStack) -> None:
    def new(wanted: type, *_args: Any, **_kwargs: Any) -> Any:
        return object.__new__(_Interpreted if wanted is InterpretedFunction else wanted)

    patch(undo, InterpretedFunction, "__new__", staticmethod(new))
    # For a library's own autotuner: with equal times, it takes its first config.
    patch(undo, Autotuner, "_bench", lambda *_args, **_kwargs: [1.0, 1.0, 1.0])
