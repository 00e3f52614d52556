"""The kernel's new parameters, and what the host gives them: descriptors, flags for alignment, and offsets."""

from dataclasses import dataclass, field

from tileport.codegen.host_terms import HOST
from tileport.codegen.workspace import Workspace
from tileport.descriptors.plan.model import AccessPlan, Form
from tileport.descriptors.plan.pruning import pruning_guards
from tileport.ir.atoms import Guard, Guards, Op, is_const, on_host
from tileport.ir.operators import Ops
from tileport.ir.terms import UNBOUNDED, Literal, Term, joined, listed, number, select, support


@dataclass(frozen=True)
class HostParameter:
    name: str
    value: Term
    default: Term
    is_constexpr: bool = False
    plan: AccessPlan | None = None  # of an access through this descriptor
    test: Term | None = None  # whether that is compiled

    @property
    def is_descriptor(self) -> bool:
        return self.default == Literal(None) and not self.is_constexpr


@dataclass
class _Use:
    plan: AccessPlan
    is_flag: bool
    compiled_under: list[Guards] = field(default_factory=list)
    may_be_unused: bool = False  # by a whole launch, though it is compiled


class HostParameters:
    """They follow the original's parameters, and each launch fills them in."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._uses: dict[Term, _Use] = {}

    def descriptor(self, plan: AccessPlan, wanted: str) -> str:
        return self._add(plan, wanted, _descriptor(plan), is_flag=False)

    def has_tail(self, plan: AccessPlan, wanted: str) -> str:
        """A constexpr that is false where the rows end on a 16-byte boundary."""
        assert plan.dimensions[-1].extent is not None
        flag = support("_has_tail", HOST.atom(plan.tile.base), HOST.poly(plan.dimensions[-1].extent))
        return self._add(plan, wanted, flag, is_flag=True)

    def all(self) -> list[HostParameter]:
        return [
            HostParameter(name, _guarded(value, use), Literal(None), use.is_flag, use.plan, _is_compiled(use))
            if (use := self._uses.get(value))
            else HostParameter(name, value, Literal(False), is_constexpr=True)
            if name in self._workspace.host_flags
            else HostParameter(name, value, number(0))
            for value, name in self._workspace.host_values.items()
        ]

    def _add(self, plan: AccessPlan, wanted: str, value: Term, is_flag: bool) -> str:
        use = self._uses.setdefault(value, _Use(plan, is_flag))
        use.compiled_under.append(pruning := pruning_guards(self._workspace.trace, plan.tile.variant))
        others = (guard.condition for guard in plan.tile.variant.guards if guard not in pruning)
        use.may_be_unused |= any(on_host(condition) or is_const(condition) for condition in others)
        return self._workspace.from_host(wanted, value)


def _is_compiled(use: _Use) -> Term | None:
    cases = _simplified(use.compiled_under)
    return None if () in cases else joined(Ops.OR, map(HOST.guards, cases))


def _guarded(value: Term, use: _Use) -> Term:
    """Code that Triton compiles needs a descriptor, even if it never runs and so was not checked."""
    tests = [test] if (test := _is_compiled(use)) else []
    if use.may_be_unused:
        value = value if use.is_flag else _descriptor(use.plan, may_be_unused=True)
        tests.append(HOST.guard(Guard(Op(Ops.IS_NONE, (use.plan.tile.base.poly,)).poly, False)))
    return select(joined(Ops.AND, dict.fromkeys(tests)), value, Literal(None)) if tests else value


def _descriptor(plan: AccessPlan, may_be_unused: bool = False) -> Term:
    tensor, dimensions = HOST.atom(plan.tile.base), plan.dimensions
    base = support("_moved_back", tensor, HOST.poly(plan.before)) if plan.before else tensor
    shape = [UNBOUNDED if d.extent is None else HOST.poly(d.extent) for d in dimensions]
    if plan.blends:
        shape[-1] = support("_whole_rows", shape[-1], tensor)
    layout = [shape, [HOST.poly(d.stride) for d in dimensions], [HOST.poly(d.block) for d in dimensions]]
    arguments = [base, *map(listed, layout if dimensions else [])]
    if plan.form is Form.SCALAR and not plan.access.writes:
        made = support("_scalar_descriptor", *arguments)
    elif plan.form in (Form.SCALAR, Form.COLUMN):
        made = support("_window_descriptor", *arguments)
    else:
        padding = {"padding": Literal("nan")} if plan.tile.pads_with_nan else {}
        made = support("_perhaps_unused" if may_be_unused else "_descriptor", *arguments, **padding)
    return support("_as_words", made) if plan.stores_bits else made


def _simplified(cases: list[Guards]) -> list[Guards]:
    """What is used both with and without a condition is used whatever it is."""
    cases = list(dict.fromkeys(cases))
    for case in cases:
        for guard in case if len(cases) < 64 else ():
            flipped = {other.negated() if other == guard else other for other in case}
            merged = tuple(other for other in case if other != guard)
            if merged not in cases and any(set(other) == flipped for other in cases):
                cases.append(merged)
    return [case for case in cases if not any(set(other) < set(case) for other in cases)]
