"""Making each descriptor once, as far out of loops and as near the top as its parts allow."""

import ast
from dataclasses import dataclass, replace

from tileport.codegen.device_terms import DeviceTerms
from tileport.codegen.workspace import Workspace, stem_of
from tileport.descriptors.lower.hoisting import Slide, exit_point
from tileport.descriptors.lower.host_layouts import HostParameters
from tileport.descriptors.lower.views import View, through
from tileport.descriptors.plan.dependent_launch import gdc_calls
from tileport.descriptors.plan.model import AccessPlan, Form, KernelPlan
from tileport.descriptors.plan.pipelining import may_be_pipelined
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import migration, unsupported
from tileport.ir.atoms import Guards, born, is_const, is_op, on_host
from tileport.ir.base_pointer import origins
from tileport.ir.intervals import INT32_RANGE
from tileport.ir.lowered import Assign, Comment, Evaluate, If, Order, Stage, Statement
from tileport.ir.operators import COMPARISONS, Ops
from tileport.ir.poly import Poly
from tileport.ir.terms import Builtin, Literal, Name, Source, Support, Term, listed, support, tl
from tileport.ir.trace import Block, Frame, Point
from tileport.ir.values import Num, implied


@dataclass(eq=False)
class _Made:
    name: str
    point: Point
    order: Order
    guards: Guards
    body: list[Statement] | None  # of the `if` that holds it
    stops_pipelining: bool = False


class Descriptors:
    def __init__(self, workspace: Workspace, plan: KernelPlan) -> None:
        self.workspace, self.plan = workspace, plan
        self.hosted = HostParameters(workspace)
        self._on_device = {access.access for access in plan.accesses if not access.is_hosted}
        self._made: dict[object, list[_Made]] = {}
        self._branches: dict[tuple[Point, Order, Guards], list[Statement]] = {}
        self._spaced: set[Point] = set()
        self._slides: dict[Block, Slide] = {}
        self._exit_clock = max((exit_point(plan, gate).clock for gate in plan.exits), default=0)
        self._gdc_clocks = [point.clock for point in gdc_calls(plan.trace) if not point.loops()]

    def of(self, plan: AccessPlan) -> Name:
        """The access's descriptor, in the function that holds the access."""
        kernel = self.plan.trace.kernel
        if plan.is_hosted:
            return self._passed_down(
                plan, kernel, self.hosted.descriptor(plan, self._wanted_name(plan, kernel.body.points[0]))
            )
        plan = replace(plan, base=plan.tile.base.poly - plan.before) if plan.spans_tensor else plan
        known = self._made.setdefault(_key(plan), [])
        made = next((made for made in known if self._serves(made, plan)), None)
        if made is None:
            known.append(made := self._make(plan))
        if not plan.access.writes and not made.stops_pipelining and may_be_pipelined(self.plan.trace, made.point):
            if self.plan.options.switched:
                raise Refusal(migration.BUILT_IN_A_LOOP, "its base or its extent changes in each pass of its loop")
            made.stops_pipelining = True
            self._add(made, Evaluate(tl("debug_barrier"), comment="Triton cannot pipeline this loop"))
        return self._passed_down(plan, made.point.frame, made.name)

    def tail_flag(self, plan: AccessPlan) -> Name | None:
        """For a hosted store: the argument that lets the compiler drop the code for odd tails."""
        if not plan.is_hosted:
            return None
        kernel = self.plan.trace.kernel
        stem = self._wanted_name(plan, kernel.body.points[0]).removesuffix("desc").removesuffix("host_")
        return self._passed_down(plan, kernel, self.hosted.has_tail(plan, f"{stem.upper()}HAS_TAIL"), is_flag=True)

    def _passed_down(self, plan: AccessPlan, owner: Frame, name: str, is_flag: bool = False) -> Name:
        frames, key = list(plan.access.point.frame.callers()), (owner, name)
        for frame in reversed(frames[: frames.index(owner)]):
            wanted = name if is_flag else self._wanted_name(plan, frame.body.points[0])
            name = self.workspace.pass_down(frame, key, wanted, Name(name, set_at=0))
        return Name(name, set_at=0)

    def _serves(self, made: _Made, plan: AccessPlan) -> bool:
        is_before = any(
            p.block is made.point.block and made.point.index <= p.index for p in plan.access.point.ancestors()
        )
        return (
            is_before and set(made.guards) <= set(plan.tile.variant.guards) and _can_pass(made.point, made.guards, plan)
        )

    def _make(self, plan: AccessPlan) -> _Made:
        problem = Refusal(unsupported.OUT_OF_REACH, "there is no place to build its descriptor")
        for point in self._places(plan):
            guards = _static_guards(plan.tile.variant.guards, point)
            if self.workspace.can_insert(point) and _can_pass(point, guards, plan):
                try:
                    return self._make_at(plan, point, guards)
                except Refusal as refusal:
                    problem = refusal
        raise problem

    def _places(self, plan: AccessPlan) -> list[Point]:
        """Statements before which it could be built, best first: outside loops and helpers, but inside branches."""
        ready = max(self._last_gdc_call(plan), _ready(plan))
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
        tests = [DeviceTerms(self.workspace, point).test(*guards)] if guards else []
        constructor = _constructor(DeviceTerms(self.workspace, point, point.guards + guards, plan.access.point), plan)
        point = self._slide_up(plan, point, [inner for term in (constructor, *tests) for inner in term.walk()])
        order = max(point.clock, _ready(plan), *(born(guard.condition) for guard in guards)), Stage.DESCRIPTOR
        if guards and (point, order, guards) not in self._branches:  # descriptors under one condition share one `if`
            self.workspace.insert(point, order, If(tests[0], self._branches.setdefault((point, order, guards), [])))
        name = self.workspace.fresh(point.frame, self._wanted_name(plan, point))
        made = _Made(name, point, order, guards, self._branches.get((point, order, guards)))
        self._add(made, Assign(name, constructor))
        if point.block is self.plan.trace.kernel.body and point not in self._spaced and order[0] == point.clock:
            self._spaced.add(point)
            self.workspace.insert(point, (point.clock, Stage.COMMENT), Comment())
        return made

    def _add(self, made: _Made, statement: Statement) -> None:
        if made.body is None:
            self.workspace.insert(made.point, made.order, statement)
        else:
            made.body.append(statement)

    def _last_gdc_call(self, plan: AccessPlan) -> int:
        return max((clock for clock in self._gdc_clocks if clock < plan.access.point.clock), default=0)

    def _slide_up(self, plan: AccessPlan, point: Point, parts: list[Term]) -> Point:
        """Join the other descriptors near the top of the block, while the names in use hold still."""
        if point.block not in self._slides:
            self._slides[point.block] = Slide(point.block)
        names = [part for part in parts if isinstance(part, Name)]
        repeated = (node for part in parts if isinstance(part, Source) for node in ast.walk(part.node))
        used = {name.id for name in names} | {node.id for node in repeated if isinstance(node, ast.Name)}
        ready = ((name.set_at or 0) + name.is_running for name in names)
        floor = max(self._exit_clock, self._last_gdc_call(plan) + 1, *ready)
        return self._slides[point.block].highest(point, used, floor)

    def _wanted_name(self, plan: AccessPlan, point: Point) -> str:
        base = plan.tile.base
        tensors = origins(base, self.plan.trace.arithmetic)
        holders = (
            name for name, value in point.names.items() if isinstance(value, Num) and value.poly.terms.get((base,)) == 1
        )
        own = f"{tensors[0]}" if len(tensors) == 1 and tensors[0] in point.names else None
        is_second = plan.is_hosted and plan.access in self._on_device
        words = [
            stem_of(own or next(holders, "")),
            "bits" if plan.stores_bits else "",
            "host" if is_second else "",
            "desc",
        ]
        return "_".join(filter(None, words))


def _constructor(terms: DeviceTerms, plan: AccessPlan) -> Term:
    view = View(terms, plan)
    if plan.form is Form.SCALAR:
        return through(Support("_make_scalar_descriptor"), ptr=view.base(), USE=Literal(_use_of(plan)))
    base, shape = view.base(), view.shape()
    if plan.blends:
        rounded = support("_round_up", shape.operands[-1], terms.pointer_like(plan.tile.base))
        shape = listed([*shape.operands[:-1], replace(rounded, range=INT32_RANGE)])
    layout = {"shape": shape, "strides": view.strides(), "block_shape": view.block()}
    if plan.form is Form.COLUMN:
        return through(Support("_make_column_descriptor"), ptr=base, **layout)
    if plan.stores_bits:
        return through(Support("_make_word_descriptor"), base=base, **layout)
    padding = Literal("nan") if plan.tile.pads_with_nan else None
    return through(Builtin("make_tensor_descriptor"), ("padding_option",), base=base, **layout, padding_option=padding)


def _key(plan: AccessPlan) -> object:
    """The same for accesses that can share a descriptor."""
    if plan.form is Form.SCALAR:
        return plan.base, _use_of(plan)
    kind = plan.form is Form.COLUMN, plan.tile.pads_with_nan, plan.blends, plan.stores_bits, plan.may_be_bool
    return plan.base, *plan.layout, *(d.extent_fits is None for d in plan.dimensions), *plan.base_valid_if, kind


def _ready(plan: AccessPlan) -> int:
    """The clock of the latest value that its descriptor needs."""
    return max(map(born, [plan.base, *plan.layout, *plan.base_valid_if]))


def _can_pass(point: Point, guards: Guards, plan: AccessPlan) -> bool:
    """A descriptor that is passed to a helper must exist whenever the helper is called."""
    frames = list(plan.access.point.frame.callers())
    inner = frames[: frames.index(point.frame)]
    return not inner or set(guards) <= set(inner[-1].guards)


def _use_of(plan: AccessPlan) -> str:
    """`load`, `store` or `atomic`."""
    return plan.access.operation.partition("_")[0]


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
