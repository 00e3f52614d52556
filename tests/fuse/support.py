"""Fusing files, and running or compiling what comes out."""

import contextlib
import functools
import importlib.util
import inspect
import tempfile
from pathlib import Path

from click.testing import CliRunner

from benchmarks.corpus import fetch
from tileport.cli import main

DATA = Path(__file__).parent / "data"
OWN_KERNELS = ("channels_first", "summed", "by_column", "gated", "whole_line")
SGLANG_KERNEL = "_causal_conv1d_update_kernel"


def tileport(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def sglang_file():
    return fetch("sglang") / "sglang/kernels/ops/mamba/causal_conv1d_triton.py"


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory()


@functools.cache
def fused(source, kernel=None):
    out = Path(tempfile.mkdtemp(dir=_scratch().name), source.name)
    done = tileport("fuse", source, "--out", out, *["--kernel", kernel] * bool(kernel))
    assert done.exit_code == 0, done.output
    return out


def imported(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def sglang_function(path, name):
    """One host function, without the rest of sglang."""
    from tileport.ascend.toolchain.definitions import load_definition

    return load_definition(path, name, {"is_arch_support_pdl": lambda: False})


@contextlib.contextmanager
def npu(chip="Ascend910B4", order="shuffled"):
    """The interpreter as an Ascend chip. Yields the launches so far, each as its kernel, grid and arguments."""
    from triton.runtime.interpreter import InterpretedFunction

    from tileport.ascend.toolchain.simulation import simulated_npu
    from tileport.backends.ascend import CHIPS, Chip
    from tileport.runtime.model import hardware_model
    from tileport.runtime.patching import patch

    launches = []
    with contextlib.ExitStack() as undo:
        undo.enter_context(hardware_model())  # which faults on any access outside a tensor
        undo.enter_context(simulated_npu(CHIPS.get(chip) or Chip("Ascend910B1", chip, 192 * 1024), order))
        run = InterpretedFunction.run

        def recorded(kernel, *args, grid, **kwargs):
            parameters = inspect.signature(kernel.fn).parameters
            given = {name: p.default for name, p in parameters.items()} | dict(zip(parameters, args, strict=False))
            launches.append((kernel, grid, given | {name: kwargs[name] for name in parameters if name in kwargs}))
            return run(kernel, *args, grid=grid, **kwargs)

        patch(undo, InterpretedFunction, "run", recorded)
        yield launches
