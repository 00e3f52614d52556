"""Making each descriptor once, as far out of loops and as near the top as its parts allow."""

import re
from dataclasses import dataclass, replace

from tileport.codegen.code import Code, call, listed
from tileport.codegen.device_printer import Speller
from tileport.codegen.materialize import pass_down
from tileport.codegen.workspace import Workspace
from tileport.descriptors.emit.hosted import HostParameters
from tileport.descriptors.lower.hoisting import Slide
from tileport.descriptors.plan.coordinates import loaded_atoms
from tileport.descriptors.plan.empty_extents import exit_position
from tileport.descriptors.plan.model import AccessPlan, Dimension, Form, KernelPlan
from tileport.descriptors.plan.pipelining import may_be_pipelined
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import Guards, Width, born, is_const, is_op, on_host
from tileport.ir.base_pointer import origins
from tileport.ir.operators import COMPARISONS, Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.trace import Block, Frame, Point
from tileport.ir.values import BlockPtr, Num, implied


@dataclass(frozen=True)
class _Made:
    name: str
    point: Point
    guards: Guards
    order: float


def base_of(speller: Speller, plan: AccessPlan) -> Code:
    pointer, width = plan.tile.variant.pointer, plan.tile.width
    # A block pointer multiplies its offsets by its strides in 64 bits.
    has_offsets = isinstance(pointer, BlockPtr) and (plan.base - pointer.base.poly).degree > 0
    base = speller.address(plan.base, plan.tile.base, has_offsets or width is Width.WIDE, width is Width.UNKNOWN)
    is_plain = plan.form in (Form.TILE, Form.ROWS, Form.COLUMN)  # the other forms see to it themselves
    return call(speller.workspace.vocabulary.use("_as_bytes"), base) if plan.may_be_bool and is_plain else base


def extent_of(speller: Speller, dimension: Dimension) -> Code:
    if dimension.extent is None:
        return Code(speller.workspace.vocabulary.use("_UNBOUNDED"))
    extent = speller.number(dimension.extent)
    if extent.width is Width.NARROW or len(loaded_atoms(dimension.extent)) != 1:  # two make a length
        return extent
    # An int64 bound from memory may stand for no bound at all, and the descriptor would cut it to 32 bits.
    return call(f"{speller.tl}.minimum", extent, speller.workspace.vocabulary.use("_UNBOUNDED"), width=extent.width)


def strides_of(speller: Speller, plan: AccessPlan) -> str:
    return listed(speller.widened(dimension.stride, False) for dimension in plan.dimensions)


class Descriptors:
    def __init__(self, workspace: Workspace, plan: KernelPlan) -> None:
        self.workspace, self.plan = workspace, plan
        self.hosted = HostParameters(workspace)
        self._on_device = {access.access for access in plan.accesses if not access.is_hosted}
        self._made: dict[object, list[_Made]] = {}
        self._guarded: dict[tuple[Point, Guards], float] = {}
        self._unpipelined: set[_Made] = set()
        self._spaced: set[Point] = set()
        self._slides: dict[Block, Slide] = {}
        top = plan.trace.kernel.body
        floors = [exit_position(plan, gate) or 0 for gate in plan.exits]
        self._exit_clock = top.points[max([*floors, 0])].clock
        waits = [event.point.clock for name, event in plan.trace.effects if name == "gdc_wait"]
        self._wait_clock = min(waits, default=0)

    def name_for(self, plan: AccessPlan) -> str:
        """The name of the access's descriptor, in the function that holds the access."""
        kernel = self.plan.trace.kernel
        if plan.is_hosted:
            name = self.hosted.descriptor(plan, self._wanted_name(plan, kernel.body.points[0]))
            return self._passed_down(plan, kernel, name)
        plan = replace(plan, base=plan.tile.base.poly) if plan.spans_tensor else plan
        key = self._key(plan)
        guards, around = plan.tile.variant.guards, {point.block: point for point in plan.access.point.ancestors()}
        for made in self._made.setdefault(key, []):
            is_before = made.point.block in around and made.point.index <= around[made.point.block].index
            if is_before and set(made.guards) <= set(guards) and self._can_pass(made.point, made.guards, plan):
                break
        else:
            made = self._make(plan)
            self._made[key].append(made)
        if not plan.access.writes and made not in self._unpipelined and may_be_pipelined(self.plan.trace, made.point):
            self._unpipelined.add(made)
            barrier = f"{self.workspace.vocabulary.tl}.debug_barrier()  # Triton cannot pipeline this loop"
            self.workspace.insert(made.point, "\t" * bool(made.guards) + barrier, made.order)
        return self._passed_down(plan, made.point.frame, made.name)

    def tail_flag(self, plan: AccessPlan) -> list[str]:
        """For a hosted store: the argument that lets the compiler drop the code for odd tails."""
        if not plan.is_hosted:
            return []
        kernel = self.plan.trace.kernel
        wanted = (
            self._wanted_name(plan, kernel.body.points[0]).removesuffix("desc").removesuffix("host_").upper()
            + "HAS_TAIL"
        )
        return [self._passed_down(plan, kernel, self.hosted.has_tail(plan, wanted), is_flag=True)]

    def _passed_down(self, plan: AccessPlan, owner: Frame, name: str, is_flag: bool = False) -> str:
        frames, key = list(plan.access.point.frame.callers()), (owner, name)
        for frame in reversed(frames[: frames.index(owner)]):
            wanted = name if is_flag else self._wanted_name(plan, frame.body.points[0])
            name = pass_down(self.workspace, frame, key, wanted, name)
        return name

    def _key(self, plan: AccessPlan) -> object:
        layout = tuple((d.extent, d.stride, d.block) for d in plan.dimensions)
        if plan.form is Form.SCALAR:
            return plan.base, _use_of(plan)
        kind = plan.form is Form.COLUMN, plan.tile.pads_with_nan, plan.blends, plan.stores_bits, plan.may_be_bool
        return plan.base, layout, kind

    def _make(self, plan: AccessPlan) -> _Made:
        problem = Refusal(unsupported.OUT_OF_REACH, "there is no place to build its descriptor")
        for point in self._places(plan):
            guards = _static_guards(plan.tile.variant.guards, point)
            if self.workspace.can_insert(point) and self._can_pass(point, guards, plan):
                try:
                    return self._make_at(plan, point, guards)
                except Refusal as refusal:
                    problem = refusal
        raise problem

    def _can_pass(self, point: Point, guards: Guards, plan: AccessPlan) -> bool:
        """A descriptor that is passed to a helper must exist whenever the helper is called."""
        frames = list(plan.access.point.frame.callers())
        inner = frames[: frames.index(point.frame)]
        return not inner or set(guards) <= set(inner[-1].guards)

    def _places(self, plan: AccessPlan) -> list[Point]:
        """Statements before which it could be built, best first: outside loops and helpers, but inside branches."""
        parts = [plan.base, *(part for d in plan.dimensions for part in (d.extent or ZERO, d.stride, d.block))]
        ready = max(self._wait_clock, *map(born, parts))
        places, spare = [plan.access.point], []
        for point in plan.access.point.ancestors():
            block, outer = point.block, point.block.parent
            if (
                outer is None
                or (outer.clock <= ready and block is not block.frame.body)
                or block.points[0].clock <= ready
            ):
                break
            if block.condition is None:
                places.append(outer)
            elif _can_leave(block.condition):
                spare.append(outer)
            else:
                break
        return [*reversed(places), *spare]

    def _make_at(self, plan: AccessPlan, point: Point, guards: Guards) -> _Made:
        speller = Speller(self.workspace, point, point.guards + guards)
        tester = Speller(self.workspace, point)
        test = tester.static(lambda: tester.guards(guards)) if guards else None
        text = self._constructor(speller, plan)
        speller.used |= tester.used
        point = self._slide_up(point, speller, max(speller.earliest, tester.earliest))
        name = self.workspace.fresh(point.frame, self._wanted_name(plan, point))
        parts = [plan.base, *(part for d in plan.dimensions for part in (d.extent or ZERO, d.stride))]
        order = max(map(born, parts)) + 0.5
        order = max(order, point.clock + 0.5, *(born(guard.condition) + 0.5 for guard in guards))
        if test is not None:
            # Descriptors under one condition share one `if`; each group gets an order of its own.
            is_shared = order == point.clock + 0.5
            if not is_shared or (point, guards) not in self._guarded:
                order += (len(self._guarded) + 1) / 4096
                self._guarded[point, guards if is_shared else (*guards, *guards)] = order
                self.workspace.insert(point, f"if {test}:", order)
            order = self._guarded[point, guards] if is_shared else order
        self.workspace.insert(point, "\t" * bool(guards) + f"{name} = {text}", order)
        if point.block is self.plan.trace.kernel.body and point not in self._spaced and order < point.clock + 1:
            self._spaced.add(point)
            self.workspace.insert(point, "", point.clock + 1)
        return _Made(name, point, guards, order)

    def _slide_up(self, point: Point, speller: Speller, earliest: int) -> Point:
        """Join the other descriptors near the top of the block, while the names in use hold still."""
        if point.block not in self._slides:
            self._slides[point.block] = Slide(point.block)
        floor = max(earliest + 1, self._exit_clock, self._wait_clock + 1)
        return self._slides[point.block].highest(point, speller.used, floor)

    def _constructor(self, speller: Speller, plan: AccessPlan) -> Code:
        vocabulary = self.workspace.vocabulary
        base = base_of(speller, plan)
        if plan.form is Form.SCALAR:
            return call(vocabulary.use("_make_scalar_descriptor"), base, f'"{_use_of(plan)}"')
        shape = [extent_of(speller, dimension) for dimension in plan.dimensions]
        if plan.blends:
            shape[-1] = call(vocabulary.use("_round_up"), shape[-1], speller.pointer_like(plan.tile.base))
        blocks = speller.sizes([dimension.block for dimension in plan.dimensions])
        arguments = [base, f"shape={listed(shape)}", f"strides={strides_of(speller, plan)}", f"block_shape={blocks}"]
        if plan.form is Form.COLUMN:
            return call(vocabulary.use("_make_column_descriptor"), *arguments)
        if plan.stores_bits:
            return call(vocabulary.use("_make_word_descriptor"), *arguments)
        return call(
            f"{speller.tl}.make_tensor_descriptor", *arguments, *['padding_option="nan"'] * plan.tile.pads_with_nan
        )

    def _wanted_name(self, plan: AccessPlan, point: Point) -> str:
        base = plan.tile.base
        tensors = origins(base, self.plan.trace.arithmetic)
        holders = (
            name for name, value in point.names.items() if isinstance(value, Num) and _starts_at(value.poly, base)
        )
        own = f"{tensors[0]}" if len(tensors) == 1 and tensors[0] in point.names else None
        stem = re.sub(r"(?i)_?(ptrs?|pointer|base)$|^(ptr|p)_", "", own or next(holders, ""))
        kinds = ["bits"] * plan.stores_bits + ["host"] * (plan.is_hosted and plan.access in self._on_device)
        return "_".join([*filter(None, [stem]), *kinds, "desc"])


def _use_of(plan: AccessPlan) -> str:
    """`load`, `store` or `atomic`."""
    return plan.access.operation.partition("_")[0]


def _starts_at(address: Poly, base: object) -> bool:
    return any(term.symbol == base for term in address.summands())


def _static_guards(guards: Guards, point: Point) -> Guards:
    """The compile-time conditions that hold at the access but not yet here. Its pointer may be None without them."""
    static = [guard for guard in dict.fromkeys(guards) if is_const(guard.condition) and guard not in point.guards]
    return tuple(guard for guard in static if len(implied(guard)) == 1 and guard.condition.constant is None)


def _can_leave(condition: Poly) -> bool:
    """A compile-time test is repeated. One that differs between programs cannot be what keeps a None unused."""
    atom = condition.symbol
    if is_op(atom, Ops.AND, Ops.NOT):
        return all(map(_can_leave, atom.operands))
    return is_const(condition) or (is_op(atom, *COMPARISONS) and not on_host(condition))
