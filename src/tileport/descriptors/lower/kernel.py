"""From a plan to the validated, lowered form of a kernel and of the helpers that touch memory."""

import ast
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from tileport.codegen.device_terms import DeviceTerms
from tileport.codegen.validator import validate
from tileport.codegen.vocabulary import Vocabulary
from tileport.codegen.workspace import Workspace
from tileport.descriptors.lower.accesses import lower_access
from tileport.descriptors.lower.assertions import assert_statically
from tileport.descriptors.lower.constexprs import assume_fixed_values
from tileport.descriptors.lower.descriptors import Descriptors
from tileport.descriptors.lower.effects import hoist_effects, wait_for_stores, wait_for_the_kernel_before
from tileport.descriptors.lower.hoisting import exit_point
from tileport.descriptors.lower.host_layouts import HostParameter
from tileport.descriptors.plan.model import AccessPlan, KernelPlan, RedundantWhere
from tileport.descriptors.plan.requirements import simplified
from tileport.descriptors.plan.rounding import rounding_requirements
from tileport.diagnostics.messages import Refusal
from tileport.ir.atoms import Guard
from tileport.ir.base_pointer import find_base
from tileport.ir.lowered import If, Pass, Return, Stage
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.requirements import Requirement
from tileport.ir.terms import Apply, Evidence, Literal, Reason, Source, Term, attribute, joined, support
from tileport.ir.trace import Access, Evaluated, Frame, Point
from tileport.ir.values import BlockPtr, Choice, Num, implied, is_block_pointer, leaves
from tileport.source.kernels import call_touches_memory, calls


@dataclass(frozen=True)
class LoweredKernel:
    workspace: Workspace  # which has the functions
    parameters: list[HostParameter]
    requirements: list[Requirement]  # that the kernel does not test itself


def lower_kernel(plan: KernelPlan, vocabulary: Vocabulary) -> LoweredKernel:
    """Raises Refusal."""
    workspace = Workspace(plan.trace, vocabulary, keeps_pointers=bool(plan.with_pointers))
    descriptors = Descriptors(workspace, plan)
    assume_fixed_values(workspace)
    wait_for_the_kernel_before(workspace, plan)
    variants: dict[Access, list[AccessPlan]] = {}
    for access_plan in plan.accesses:
        variants.setdefault(access_plan.access, []).append(access_plan)
    for access in variants:
        with _blaming(access):
            hoist_effects(workspace, access)
    _add_exits(workspace, plan)
    for access, plans in variants.items():
        with _blaming(access):
            lower_access(workspace, plan.options, descriptors, plans)
            wait_for_stores(workspace, plans)
    for query in plan.trace.type_queries:
        _redirect_type_query(workspace, plan, query)
    for test in [] if plan.with_pointers else plan.trace.none_tests:
        _redirect_none_test(workspace, test)
    for where in plan.redundant_wheres:
        _drop_where(workspace, where)
    for barrier in plan.barriers:
        workspace.replace(barrier.point, barrier.node, support("_finish_stores"))
    _blank_unreachable_accesses(workspace)
    requirements = dict.fromkeys(
        [*(r for access in plan.accesses for r in access.requirements), *workspace.requirements]
    )
    left = simplified(plan.trace, [*requirements, *rounding_requirements(plan, requirements)])
    if plan.options.bare:
        left = assert_statically(workspace, plan.trace.kernel.start, left)
    validate(workspace, requirements)
    return LoweredKernel(workspace, descriptors.hosted.all(), left)


@contextlib.contextmanager
def _blaming(access: Access) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        refusal.location = refusal.location or access.location
        raise


def _add_exits(workspace: Workspace, plan: KernelPlan) -> None:
    by_point: dict[Point, list[Poly]] = {}
    for gate in plan.exits:
        by_point.setdefault(exit_point(plan, gate), []).append(gate)
    for point, gates in by_point.items():
        terms = DeviceTerms(workspace, point)
        test = joined(Ops.OR, (terms.guard(Guard(gate, False)) for gate in gates))
        leave = Return(comment="nothing to write, and a descriptor cannot be empty")
        workspace.insert(terms.point, (terms.point.clock, Stage.EXIT), If(test, [leave]))


def _redirect_type_query(workspace: Workspace, plan: KernelPlan, query: Evaluated) -> None:
    """Ask the base for its element type, so that the block pointer or the tile of pointers can go."""
    is_scalar = isinstance(query.value, Num) and query.value.shape == ()
    bases = {find_base(pointer.poly, workspace.trace.arithmetic) for pointer in leaves(query.value)}
    base = bases.pop() if len(bases) == 1 else None
    if is_scalar or base is None or base.axes or not isinstance(query.value, Num | BlockPtr | Choice):
        return
    with contextlib.suppress(Refusal):  # a block pointer that stays in use is reported later
        pointer = DeviceTerms(workspace, query.point).pointer_like(base)
        is_never_bool = any(one.is_never_bool for one in plan.accesses if one.tile.base == base)
        if is_block_pointer(query.value) and not is_never_bool:
            pointer = support("_as_bytes", pointer)
        workspace.replace(query.point, query.node, attribute(pointer, "dtype", "element_ty"))


def _redirect_none_test(workspace: Workspace, test: Evaluated) -> None:
    """Ask what made the block pointer None, so that it can go."""
    assert isinstance(test.value, Num)
    if test.node in workspace.function(test.point.frame).expressions:  # a fixed constexpr has decided it
        return
    terms, condition = DeviceTerms(workspace, test.point), test.value.poly
    with contextlib.suppress(Refusal):  # a block pointer that stays in use is reported later
        if condition.constant is not None:
            answer: Term = Literal(bool(condition.constant))
        elif getattr(test.point.statement, "test", None) is test.node:  # only its truth counts
            answer = terms.test(implied(Guard(condition, True))[0])
        else:
            answer = terms.size(condition)
        workspace.replace(test.point, test.node, answer)


def _drop_where(workspace: Workspace, redundant: RedundantWhere) -> None:
    where = redundant.call
    assert isinstance(where.node, ast.Call)
    point, kept = where.point, where.node.args[1]
    statement = point.statement
    targets = statement.targets if isinstance(statement, ast.Assign) and statement.value is where.node else []
    if workspace.effects_in(point, where.node):
        return
    if redundant.makes_floats:
        workspace.replace(point, where.node, Apply((Source(kept), Literal(1.0)), Ops.MUL, Evidence(Reason.AS_WRITTEN)))
    elif [*map(ast.unparse, targets)] != [ast.unparse(kept)]:
        workspace.replace(point, where.node, Source(kept))
    elif len(set(point.block.statements) - _removed(workspace, point)) > 1:
        workspace.replace_statement(point, [])


def _removed(workspace: Workspace, point: Point) -> set[ast.stmt]:
    return {statement for statement, (_, new) in workspace.function(point.frame).statements.items() if not new}


def _blank_unreachable_accesses(workspace: Workspace) -> None:
    """Code that this call can never run was not analysed, and must not keep its accesses."""
    blanked: set[Frame] = set()
    for frame, node in workspace.trace.unreachable:
        may_need_blanked = frame in blanked and isinstance(node, ast.stmt)
        if may_need_blanked or any(call_touches_memory(frame.function.module, call) for call in calls(node)):
            blanked.add(frame)
            if isinstance(node, ast.expr):
                workspace.replace(frame.body.points[0], node, Literal(None))
            else:
                workspace.function(frame).statements[node] = frame.body.points[0], [Pass()]
    # Triton compiles both arms of a run-time test, and the blank one no longer sets its names.
    for frame, test, taken in workspace.trace.settled:
        if frame in blanked:
            workspace.replace(frame.body.points[0], test, Literal(taken))
    for frame, test, taken in workspace.trace.decided:
        if frame in blanked and workspace.calls_with_accesses.isdisjoint(ast.walk(test)):
            workspace.replace(frame.body.points[0], test, Literal(taken))
    workspace.with_dead_arms |= blanked
