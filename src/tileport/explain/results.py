"""What a worker is told about a kernel, and what it finds out about it on one chip."""

from dataclasses import dataclass, field
from typing import Literal

from tileport.source.files import Location

Lowering = Literal["tma", "setup", "pointers", "removed", "refused"]
MAKE = "make_tensor_descriptor"


@dataclass
class Operation:
    site: Location
    kind: str  # the descriptor's method, or MAKE
    block: str = ""  # such as "fp16[64, 32]"
    lowering: Lowering = "removed"
    instructions: dict[str, int] = field(default_factory=dict)  # how often each stands in the code
    reason: str = ""  # of a refusal
    callers: list[Location] = field(default_factory=list)  # of the helper that it is in


@dataclass
class Rejection:
    reason: str
    site: Location | None = None
    compiler_said: str = ""


@dataclass
class Use:
    """What a kernel does with a parameter."""

    pointer: bool = False
    points_to_indices: bool = False  # what is loaded through it ends up in an address
    index: bool = False
    unit_stride: bool = False
    condition: bool = False
    dtype: bool = False
    text: str = ""  # a string that it is compared with
    descriptor_rank: int = 0
    gathers: bool = False


@dataclass
class Argument:
    name: str
    value: str  # as `--set` takes it
    source: str  # set, recording, autotune, heuristics, signature or assumed
    is_host_descriptor: bool = False


@dataclass
class Explanation:
    arch: str
    arguments: list[Argument] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)
    untraced: dict[str, int] = field(default_factory=dict)  # TMA instructions that belong to no operation
    shared_bytes: int | None = None
    shared_limit: int | None = None
    scratch_bytes: int | None = None
    builds_in_a_loop: bool = False
    refusal: Rejection | None = None
