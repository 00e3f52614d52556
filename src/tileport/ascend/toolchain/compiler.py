"""Runs a kernel through triton-ascend's lowering and CANN's UB planner. It needs no NPU, and imports no Triton."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tileport.ascend.toolchain.reports import (
    ScalarAccess,
    Transfer,
    UbPlan,
    planned_ir,
    read_plan,
    read_scalar_accesses,
    read_transfers,
)
from tileport.backends.ascend import DEFAULT_CHIP, Chip
from tileport.errors import InputError
from tileport.harness.workers import STARTUP, Pool, Python, WorkerLost

Constant = bool | int | float | str | None

PYTHON_VARIABLE = "TILEPORT_ASCEND_PYTHON"

_WORKER = "tileport.ascend.toolchain.worker"
_TIME_LIMIT_SECONDS = 300
_PLANNER_OPTIONS = (
    "--enable-auto-multi-buffer=True",
    "--enable-auto-bind-sub-block=True",
    "--enable-hfusion-compile=true",
    "--enable-hivm-compile=true",
    "--enable-triton-kernel-compile=true",
    "--mlir-disable-threading",
    "--mlir-print-ir-after=hivm-plan-memory,convert-hivm-to-std",
)


class AscendCompileError(Exception):
    """The compiler rejected the kernel, or crashed on it. An overflow of UB is a result, and not this error."""

    @property
    def summary(self) -> str:
        first, *rest = str(self).splitlines()
        causes = [line.partition(": error: ")[2] for line in rest if ": error: " in line] or rest[-1:]
        return " ".join([first, *(line.strip() for line in causes[:1])])


@dataclass(frozen=True)
class Compilation:
    plan: UbPlan
    scalar_accesses: tuple[ScalarAccess, ...]
    parameters: tuple[str, ...]  # the run-time ones, in order
    linalg: str
    planned_ir: str | None  # None after an overflow

    @property
    def transfers(self) -> tuple[Transfer, ...]:
        return read_transfers(self.linalg, self.scalar_accesses)


@dataclass(frozen=True)
class AscendCompiler:
    python: Path
    planner: Path
    is_asked_for: bool = True  # otherwise only the planner was found, and this Python may lack triton-ascend

    @classmethod
    def installed(cls) -> "AscendCompiler | None":
        """The user's own, if they have one."""
        python = os.environ.get(PYTHON_VARIABLE)
        if not python and not shutil.which("bishengir-compile"):
            return None
        return replace(cls.find(python), is_asked_for=bool(python))

    @classmethod
    def find(cls, python: str | Path | None = None, planner: str | Path | None = None) -> "AscendCompiler":
        """`python` has triton-ascend, and is this one by default. `planner` is `bishengir-compile`, from PATH."""
        found_python, found_planner = (
            shutil.which(python or sys.executable),
            shutil.which(planner or "bishengir-compile"),
        )
        if not found_python:
            raise InputError(f"cannot run the Python {python}")
        if not found_planner:
            raise InputError(
                f"cannot run {planner or 'bishengir-compile'}; it comes with CANN, whose set_env.sh adds it to PATH"
            )
        return cls(Path(found_python).absolute(), Path(found_planner).absolute())

    def compile(
        self,
        file: Path,
        name: str,
        signature: Mapping[str, str],
        constants: Mapping[str, Constant],
        chip: Chip = DEFAULT_CHIP,
        text: str | None = None,
    ) -> Compilation:
        """Each parameter needs a type in `signature` (`"*fp16"`, `"i32"`), a value in `constants`, or a default.

        A launch turns an integer argument of 1 into a constant. Do the same here, or a unit stride will not be seen.
        `text` stands in for the file's own.
        """
        linalg, parameters = self.lower(file, name, signature, constants, chip, text)
        with tempfile.TemporaryDirectory() as scratch:
            log = self._plan(linalg, chip, Path(scratch))
        plan = read_plan(log)
        if plan is None:
            errors = "\n".join(line for line in log.splitlines() if "error" in line.lower() and "hivmc" not in line)
            raise AscendCompileError(f"{self.planner.name} cannot plan {name}:\n{_last_lines(errors or log)}")
        return Compilation(plan, read_scalar_accesses(linalg, parameters), tuple(parameters), linalg, planned_ir(log))

    def lower(
        self,
        file: Path,
        name: str,
        signature: Mapping[str, str],
        constants: Mapping[str, Constant],
        chip: Chip = DEFAULT_CHIP,
        text: str | None = None,
    ) -> tuple[str, list[str]]:
        """The first half of `compile`: the planner's input, and the names of the run-time parameters."""
        request = {"file": str(file.absolute()), "text": text, "name": name, "chip": chip.name}
        with tempfile.TemporaryDirectory() as scratch:
            return self._lower({**request, "signature": dict(signature), "constants": dict(constants)}, Path(scratch))

    @property
    def _path(self) -> str:
        """For the newer chips the planner hands over to a program beside it."""
        return os.pathsep.join([str(self.planner.parent), *os.get_exec_path()])

    def _lower(self, request: Mapping[str, object], folder: Path) -> tuple[str, list[str]]:
        # The user's folder and their search path may hold another Triton.
        variables = {
            "PYTHONPATH": str(STARTUP),
            "PYTHONNOUSERSITE": "1",
            "TRITON_DISABLE_LINE_INFO": "0",
            "PATH": self._path,
        }
        pool = Pool(Python(str(self.python)), "compile", _WORKER, folder=folder, variables=variables)
        try:
            answer = pool.ask(request, _TIME_LIMIT_SECONDS)
        except InputError as error:
            kind = InputError if self.is_asked_for else AscendCompileError
            raise kind(f"{self.python} does not have triton-ascend; set {PYTHON_VARIABLE} to one that has") from error
        except WorkerLost as lost:
            if lost.log is None:
                raise _too_slow(self.python) from None
            answer = {"error": lost.log}
        finally:
            pool.close()
        if "error" in answer:
            raise AscendCompileError(f"triton-ascend cannot lower {request['name']}:\n{_last_lines(answer['error'])}")
        return answer["linalg"], answer["parameters"]

    def _plan(self, linalg: str, chip: Chip, folder: Path) -> str:
        """Without the rest of CANN the planner exits 1 even after a good plan, so only its output tells."""
        (folder / "kernel.mlir").write_text(linalg)
        try:
            return subprocess.run(
                [self.planner, "kernel.mlir", f"--target={chip.name}", *_PLANNER_OPTIONS, "-o", "kernel"],
                cwd=folder,
                env={**os.environ, "PATH": self._path},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                timeout=_TIME_LIMIT_SECONDS,
                check=False,
            ).stdout
        except subprocess.TimeoutExpired:
            raise _too_slow(self.planner) from None


def _too_slow(program: Path) -> AscendCompileError:
    return AscendCompileError(f"{program} did not finish in {_TIME_LIMIT_SECONDS} s")


def _last_lines(text: str) -> str:
    """The end of a log, without the frames of a crash or the warnings that have no place."""
    noise = re.compile(r" *#\d+ 0x|<unknown>:0: (warning|note)")
    return "\n".join([line for line in text.strip().splitlines() if not noise.match(line)][-20:])
