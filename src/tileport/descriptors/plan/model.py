"""The plan for a kernel: a form for each access, and the requirements that make those forms right."""

import enum
from dataclasses import dataclass, field

from tileport.analysis.operators import is_truth
from tileport.analysis.tiles import Tile
from tileport.backends.chips import ANY_ARCHITECTURE, Architecture
from tileport.diagnostics.messages import Diagnostic
from tileport.ir.atoms import Atom, Guards, deep_atoms, is_op
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.requirements import Requirement
from tileport.ir.terms import Evidence
from tileport.ir.trace import Access, Evaluated, Fixed, Trace
from tileport.ir.values import leaves


@dataclass(frozen=True)
class Options:
    architecture: Architecture = ANY_ARCHITECTURE
    assume_aligned: bool = False
    host: bool = False  # build descriptors before the launch, where the arguments say enough
    bare: bool = False  # no host code: the kernel asserts what it can, and the rest is left to the caller
    device_tensors: frozenset[str] = frozenset()  # arguments that keep device descriptors all the same
    unaligned: bool = False  # rows may start anywhere
    switched: bool = False  # a launch that misses a requirement takes pointers, so the plainest form is always best
    fixed: Fixed = ()
    contiguous: tuple[tuple[str, str], ...] = ()  # tensors, each with the stride that the user says is 1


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


@dataclass
class Dimension:
    block: Poly
    stride: Poly
    origin: Poly = ZERO
    extent: Poly | None = None  # None is as large as a descriptor allows
    clips: bool = False  # whether the extent comes from the mask, and is not just large enough
    axis: int | None = None  # of the tile; None for a dimension that was split off the base
    may_be_empty: bool = False  # then the access has a gate
    # Why each fits int32. Without evidence, the port saturates it.
    origin_fits: Evidence | None = None
    extent_fits: Evidence | None = None


@dataclass
class AccessPlan:
    tile: Tile
    form: Form
    base: Poly = ZERO  # the pointer, with what the dimensions leave of the offset
    dimensions: list[Dimension] = field(default_factory=list)
    gates: list[Poly] = field(default_factory=list)  # scalar conditions; where one fails, memory is not touched
    keeps_mask: bool = False  # the extents and gates say less than the mask
    drops_fill: bool = False  # it is not zero, and nothing sees it
    tail: Tail = Tail.ALIGNED
    rows: Poly = ZERO  # for ROWS: the index of each row, and which rows are live
    live_rows: list[Poly] = field(default_factory=list)
    rows_may_be_negative: bool = False
    # Where one of these fails no lane is live, and the base may be outside the tensor.
    base_gates: list[Poly] = field(default_factory=list)  # among the gates
    base_valid_if: list[Poly] = field(default_factory=list)  # known before the loop, so they choose the base instead
    may_be_bool: bool = False
    is_staggered: bool = False  # for WINDOW: the stride between its rows need not be aligned either
    in_runs: bool = False  # for ELEMENTS: most lie beside their neighbours, and move together with those
    is_fallback: bool = False  # constexprs choose it only where a plainer form would reject the launch
    chosen_if: Guards = ()  # between two such forms
    waits_for_stores: bool = False
    waits_if_same: list[Atom] = field(default_factory=list)  # as its own tensor: the others that were just written
    # One descriptor serves all programs. A tile's base is then the argument; scalars and columns keep theirs.
    spans_tensor: bool = False
    is_hosted: bool = False  # that descriptor is built before the launch
    before: Poly = ZERO  # it starts this many elements before its tensor, where an index may be negative
    requirements: list[Requirement] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)  # what no check can test

    @property
    def access(self) -> Access:
        return self.tile.access

    @property
    def form_name(self) -> str:
        return "staggered" if self.is_staggered else "runs" if self.in_runs else self.form.value

    @property
    def layout(self) -> list[Poly]:
        return [part for d in self.dimensions for part in (d.extent or ZERO, d.stride, d.block)]

    @property
    def keeps_address(self) -> bool:
        """Whether the original's own pointers and mask go to a support function."""
        return self.form is Form.ELEMENTS or (self.form is Form.SCALAR and not self.tile.shape)

    @property
    def is_never_bool(self) -> bool:
        """By a requirement. The other forms take bools as they come, but a block pointer reads them as int8."""
        is_plain = self.form in (Form.TILE, Form.ROWS, Form.COLUMN) or self.tile.is_block_pointer
        return (is_plain or self.stores_numbers) and not self.may_be_bool

    @property
    def stores_numbers(self) -> bool:
        """Perhaps other than 0 and 1, of which each version of Triton makes another bool."""
        values = leaves(self.access.arguments.get("value"))
        is_raw_store = self.access.operation == "store" and not self.tile.is_block_pointer
        return is_raw_store and not all(is_truth(value) or value.poly.constant in (0, 1) for value in values)

    @property
    def has_parameters(self) -> bool:
        """Whether each launch must give the kernel something more for it."""
        tested = (atom for guard in self.chosen_if for atom in deep_atoms(guard.condition))
        return self.is_hosted or self.starts_in_storage or any(is_op(atom, Ops.AT_LAUNCH) for atom in tested)

    @property
    def starts_in_storage(self) -> bool:
        return any(is_op(atom, Ops.STEPS_BEFORE) for atom in deep_atoms(self.base + self.before))

    @property
    def stores_bits(self) -> bool:
        """Whether every block is stored with bitwise atomics, through a descriptor of words."""
        return self.access.operation == "store" and (self.keeps_mask or self.form not in (Form.TILE, Form.ROWS))

    @property
    def blends(self) -> bool:
        return self.tail is Tail.BLEND and self.access.operation == "store" and not self.keeps_mask


@dataclass(frozen=True)
class RedundantWhere:
    call: Evaluated
    makes_floats: bool = False  # of integers, by its 0.0, so something else must


@dataclass
class KernelPlan:
    trace: Trace
    options: Options
    accesses: list[AccessPlan] = field(default_factory=list)
    with_pointers: list[Access] = field(default_factory=list)  # those that are left as they are
    unplaced: list[AccessPlan] = field(default_factory=list)  # each with a descriptor of its own, on the device
    refusals: list[tuple[Access, Diagnostic]] = field(default_factory=list)
    exits: list[Poly] = field(default_factory=list)  # conditions without which the kernel writes nothing
    redundant_wheres: list[RedundantWhere] = field(default_factory=list)
    barriers: list[Evaluated] = field(default_factory=list)  # that must also wait for earlier stores
