"""The plan for a kernel: a form for each access, and the requirements that make those forms right."""

import enum
from dataclasses import dataclass, field

from tileport.analysis.tiles import Tile
from tileport.backends.chips import ANY_ARCHITECTURE, Architecture
from tileport.diagnostics.messages import Diagnostic
from tileport.ir.atoms import Atom, Guards
from tileport.ir.poly import ZERO, Poly
from tileport.ir.trace import Access, Evaluated, Trace
from tileport.source.files import Location


@dataclass(frozen=True)
class Options:
    architecture: Architecture = ANY_ARCHITECTURE
    assume_aligned: bool = False
    host: bool = False  # build descriptors before the launch, where the arguments say enough
    device_tensors: frozenset[str] = frozenset()  # arguments that keep device descriptors all the same


class Form(enum.Enum):
    TILE = "tile"  # a box whose last axis is contiguous and aligned
    ROWS = "rows"  # such rows, picked by indices
    SCALAR = "scalar"  # one lane of an aligned 16-byte window
    COLUMN = "column"  # no contiguous axis: a window for each element
    WINDOW = "window"  # a last axis that is unaligned, short or interleaved: a wider box, shifted in registers
    ELEMENTS = "elements"  # a window for each of many unrelated addresses


class Tail(enum.Enum):
    """How a store avoids running on to the next 16-byte boundary."""

    ALIGNED = enum.auto()
    BLEND = enum.auto()  # write the old bytes back
    MASKED = enum.auto()  # change only its own bits


class Need(enum.Enum):
    ALIGNED_BASE = enum.auto()
    ALIGNED = enum.auto()  # `value` elements are a multiple of 16 bytes
    BLOCK_BYTES = enum.auto()  # `value` elements are at least `bound` bytes
    EQUALS = enum.auto()
    AT_LEAST = enum.auto()
    INTEGER = enum.auto()
    INT32 = enum.auto()
    FEW_STEPS = enum.auto()  # the tensor spans fewer than 2**31 steps of `value` elements
    DTYPE = enum.auto()  # one of `dtypes`


Element = Atom | int  # the pointer argument whose type counts, or a size in bytes


@dataclass(frozen=True)
class Requirement:
    need: Need
    guards: Guards = ()  # those that the host can evaluate
    element: Element | None = None
    value: Poly = ZERO
    bound: Poly = ZERO
    dtypes: tuple[str, ...] = ()


@dataclass
class Dimension:
    block: Poly
    stride: Poly
    origin: Poly = ZERO
    extent: Poly | None = None  # None is as large as a descriptor allows
    clips: bool = False  # whether the extent comes from the mask, and is not just large enough
    axis: int | None = None  # of the tile; None for a dimension that was split off the base
    may_be_empty: bool = False  # then the access has a gate


@dataclass
class AccessPlan:
    tile: Tile
    form: Form
    base: Poly = ZERO  # the pointer, with what the dimensions leave of the offset
    dimensions: list[Dimension] = field(default_factory=list)
    gates: list[Poly] = field(default_factory=list)  # scalar conditions; where one fails, memory is not touched
    keeps_mask: bool = False  # the extents and gates say less than the mask
    tail: Tail = Tail.ALIGNED
    rows: Poly = ZERO  # for ROWS: the index of each row, and which rows are live
    live_rows: list[Poly] = field(default_factory=list)
    may_be_bool: bool = False
    waits_for_stores: bool = False
    # One descriptor serves all programs. A tile's base is then the argument; scalars and columns keep theirs.
    spans_tensor: bool = False
    is_hosted: bool = False  # that descriptor is built before the launch
    requirements: list[Requirement] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)  # what no check can test

    @property
    def access(self) -> Access:
        return self.tile.access

    @property
    def stores_bits(self) -> bool:
        """Whether every block is stored with bitwise atomics, through a descriptor of words."""
        return self.access.operation == "store" and (self.keeps_mask or self.form not in (Form.TILE, Form.ROWS))

    @property
    def blends(self) -> bool:
        return self.tail is Tail.BLEND and self.access.operation == "store" and not self.keeps_mask


@dataclass
class KernelPlan:
    trace: Trace
    options: Options
    accesses: list[AccessPlan] = field(default_factory=list)
    with_pointers: list[Access] = field(default_factory=list)  # those that are left as they are
    unplaced: list[AccessPlan] = field(default_factory=list)  # each with a descriptor of its own, on the device
    refusals: list[tuple[Access, Diagnostic]] = field(default_factory=list)
    exits: list[Poly] = field(default_factory=list)  # conditions without which the kernel writes nothing
    redundant_wheres: list[Evaluated] = field(default_factory=list)
    barriers: list[Evaluated] = field(default_factory=list)  # that must also wait for earlier stores

    def unplace(self, location: Location | None) -> bool:
        """Go back to the descriptor that the access at this place had at first. False if it still has that."""
        moved = {plan.access for plan in self.accesses if plan.spans_tensor and plan.access.location == location}
        plans = [plan for plan in self.accesses if plan.access not in moved]
        plans += [plan for plan in self.unplaced if plan.access in moved]
        self.accesses = sorted(plans, key=lambda plan: plan.access.clock) if moved else self.accesses
        return bool(moved)
