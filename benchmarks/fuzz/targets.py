"""Every rewrite that tileport makes of a kernel, each by a name."""

import functools
import itertools
import random
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import tileport
from benchmarks.fuzz.inputs import INPUTS, OUTPUTS
from benchmarks.fuzz.kernels import concatenates
from tileport.ascend.rewrite.fusion import fuse
from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import unsupported
from tileport.port.driver import Port, port_kernel
from tileport.port.policy import Placement, Policy, options_from
from tileport.source.files import SourceFile
from tileport.source.kernels import jit_functions
from tileport.source.modules import Function, Module

_NUMBERS = itertools.count()


@dataclass(frozen=True)
class Rewritten:
    """The new module, or why there is none."""

    text: str = ""
    refusal: str = ""
    is_internal: bool = False
    is_for_npu: bool = False
    may_read_box: bool = False  # under a mask that is no box, ports read lanes that the original left alone


def _refused(diagnostics: Sequence[Diagnostic]) -> Rewritten:
    return Rewritten(refusal=diagnostics[0].message, is_internal=diagnostics[0].rule is unsupported.INTERNAL)


def _from_attempt(attempt: Port) -> Rewritten:
    if attempt.refusals or attempt.plan is None:
        return _refused(attempt.refusals)
    accesses = attempt.plan.accesses
    if any("multiples of 16" in assumption for access in accesses for assumption in access.assumptions):
        return Rewritten(refusal="it trusts an alignment that no launch check can test")
    return Rewritten(attempt.text, may_read_box=any(access.tile.mask.residual for access in accesses))


def _convert(text: str, _seed: int, arch: str | None, host: bool = False, aligned: bool = False) -> Rewritten:
    return _from_attempt(port_kernel(_kernel(text), Policy(options_from(arch, aligned, host))))


def _mix(text: str, seed: int) -> Rewritten:
    rng = random.Random(seed)
    placements = {name: rng.choice(list(Placement)) for name in (*INPUTS, *OUTPUTS)}
    return _from_attempt(port_kernel(_kernel(text), Policy(options_from("sm_90", False, False), placements)))


def _migrate(text: str, _seed: int, to: str, host: bool = False) -> Rewritten:
    try:
        migration = tileport.migrate(saved(text), to=to, host=host)
    except tileport.InputError as error:
        return Rewritten(refusal=str(error).partition(": ")[2], is_internal=True)
    if migration.diagnostics:
        first = migration.diagnostics[0]
        return Rewritten(refusal=first.message, is_internal=first.code == unsupported.INTERNAL.code)
    new = b"".join(migration.files.values()).decode()
    if "make_block_ptr" in new or "advance" in new:
        return Rewritten(refusal="a block pointer is left, with no diagnostic", is_internal=True)
    return Rewritten(new, "" if new else "it has no block pointer")


def _fuse(text: str, _seed: int) -> Rewritten:
    kernel = _kernel(text)
    fusion = fuse(kernel.module, [kernel], are_named=True)
    return _refused(fusion.refusals) if fusion.refusals else Rewritten(fusion.text, is_for_npu=True, may_read_box=True)


TARGETS: dict[str, Callable[[str, int], Rewritten]] = {
    "device": functools.partial(_convert, arch="sm_90"),
    "device-any": functools.partial(_convert, arch=None),
    "host": functools.partial(_convert, arch="sm_90", host=True),
    "host-any": functools.partial(_convert, arch=None, host=True),
    "aligned": functools.partial(_convert, arch="sm_90", aligned=True),
    "mixture": _mix,
    "migrate-pointers": functools.partial(_migrate, to="pointers"),
    "migrate-descriptors": functools.partial(_migrate, to="descriptors"),
    "migrate-host": functools.partial(_migrate, to="descriptors", host=True),
    "fuse": _fuse,
}


def runs_on_sm_90(target: str) -> bool:
    return target != "fuse" and not target.endswith("-any")


def targets_of(seed: int, text: str) -> list[str]:
    """Few for each kernel, so that a run covers many kernels: a strict port, and often one of the others."""
    rng = random.Random(f"targets {seed}")
    if concatenates(seed):
        return ["fuse"]
    strict = rng.choice(["device", "device-any", "host", "host-any"])
    migrations = [target for target in TARGETS if target.startswith("migrate")] * 2 * ("make_block_ptr" in text)
    other = rng.choice(["mixture", "mixture", "aligned", *migrations])
    return [strict, other] if rng.random() < (0.6 if migrations else 0.3) else [strict]


def saved(text: str) -> Path:
    """Triton reads a kernel's source from its file, and so does `migrate`."""
    path = Path(_folder().name, f"fuzz_{next(_NUMBERS)}.py")
    path.write_text(text, encoding="utf-8")
    return path


@functools.cache
def _folder() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="tileport-fuzz-")


def _kernel(text: str) -> Function:
    return jit_functions(Module(SourceFile("fuzz.py", text)))[-1]
