"""What a command asks of the driver."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from tileport.backends.chips import ANY_ARCHITECTURE, ARCHITECTURES
from tileport.descriptors.emit.module import Written
from tileport.descriptors.plan.model import KernelPlan, Options
from tileport.errors import InputError
from tileport.port.constexprs import fixed_from
from tileport.port.contiguous import read_contiguous
from tileport.port.new_module import NewModule
from tileport.source.modules import Function


class Placement(enum.Enum):
    HOST = "host"  # as far as the arguments allow; the rest of its accesses build descriptors on the device
    DEVICE = "device"
    POINTER = "pointer"


class Accesses(enum.Enum):
    """Those that get descriptors."""

    ALL = enum.auto()
    PLAIN_BLOCK_POINTERS = enum.auto()  # the kernel's own, where each is one tile that needs no mask and no test
    PLAIN_TILES = enum.auto()  # such ones of any pointers: of the policy's tensors, or else those around a dot


class Output(Protocol):
    """Where a port goes. Both methods raise Refusal."""

    def check(self, kernel: Function) -> None:
        """That it can take this kernel at all."""

    def write(self, name: str, plan: KernelPlan) -> Written:
        """Lowers the plan, and prints it."""


@dataclass(frozen=True)
class Policy:
    options: Options  # the chip, and host or device for a tensor that has no placement
    placements: Mapping[str, Placement] = field(default_factory=dict)
    accesses: Accesses = Accesses.ALL
    falls_back: bool = False  # an access that is refused keeps its pointers, and the kernel is not refused
    tensors: frozenset[str] = frozenset()
    output: Output = field(default_factory=NewModule)


def options_from(
    arch: str | None,
    assume_aligned: bool,
    host: bool,
    constexprs: Mapping[str, object] | None = None,
    contiguous: Sequence[str] = (),
    bare: bool = False,
    unaligned: bool = False,
) -> Options:
    """From the options that a user gives to those of the planner."""
    if arch is not None and arch not in ARCHITECTURES:
        raise InputError(f"there is no architecture {arch}; choose from {', '.join(ARCHITECTURES)}")
    if bare and host:
        raise InputError("--bare and --host exclude each other: a bare port has no host code to build descriptors")
    if assume_aligned and unaligned:
        raise InputError("--assume-aligned and --unaligned exclude each other")
    architecture = ARCHITECTURES[arch] if arch else ANY_ARCHITECTURE
    return Options(
        architecture,
        assume_aligned,
        host,
        bare,
        unaligned=unaligned,
        fixed=fixed_from(constexprs or {}),
        contiguous=read_contiguous(contiguous),
    )
