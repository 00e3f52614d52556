"""Applying a plan to the text of a kernel and of the helpers that touch memory."""

import ast
import contextlib
from collections.abc import Iterator

from tileport.codegen.code import Binding, Code, binding_of, infix
from tileport.codegen.device_printer import Speller
from tileport.codegen.workspace import Workspace
from tileport.descriptors.emit.hosted import HostParameters
from tileport.descriptors.lower.accesses import rewrite_access
from tileport.descriptors.lower.descriptors import Descriptors
from tileport.descriptors.plan.empty_extents import exit_position
from tileport.descriptors.plan.model import AccessPlan, KernelPlan
from tileport.diagnostics.messages import Refusal
from tileport.ir.atoms import Guard
from tileport.ir.base_pointer import find_base
from tileport.ir.poly import Poly
from tileport.ir.trace import Access, Evaluated, Frame
from tileport.ir.values import BlockPtr, Choice, Num, leaves
from tileport.source.kernels import call_touches_memory, calls


def apply_plan(workspace: Workspace, plan: KernelPlan) -> HostParameters:
    descriptors = Descriptors(workspace, plan)
    _add_exits(workspace, plan)
    variants: dict[Access, list[AccessPlan]] = {}
    for access_plan in plan.accesses:
        variants.setdefault(access_plan.access, []).append(access_plan)
    for access, plans in variants.items():
        with _blaming(access):
            rewrite_access(workspace, plan, descriptors, plans)
    for query in plan.trace.type_queries:
        _redirect_type_query(workspace, query)
    for where in plan.redundant_wheres:
        _drop_where(workspace, where)
    for barrier in plan.barriers:
        editor = workspace.edits(barrier.point.frame).editor
        editor.replace(barrier.node, f"{workspace.vocabulary.use('_finish_stores')}()")
    _blank_unreachable_accesses(workspace)
    return descriptors.hosted


@contextlib.contextmanager
def _blaming(access: Access) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        refusal.location = refusal.location or access.location
        raise


def _add_exits(workspace: Workspace, plan: KernelPlan) -> None:
    top = plan.trace.kernel.body
    first_statement = int(ast.get_docstring(plan.trace.kernel.function.node) is not None)
    by_position: dict[int, list[Poly]] = {}
    for gate in plan.exits:
        by_position.setdefault(max(exit_position(plan, gate) or 0, first_statement), []).append(gate)
    for position, gates in by_position.items():
        point = top.points[position]
        speller = Speller(workspace, point)
        test: Code | None = None
        for gate in gates:
            failed = speller.guard(Guard(gate, False))
            test = failed if test is None else infix(test, "or", failed)
        workspace.insert(
            point, f"if {test}:\n\treturn  # nothing to write, and a descriptor cannot be empty", point.clock
        )


def _redirect_type_query(workspace: Workspace, query: Evaluated) -> None:
    """Ask the base for its element type, so that the block pointer or the tile of pointers can go."""
    pointers = leaves(query.value)
    is_scalar = isinstance(query.value, Num) and query.value.shape == ()
    bases = {find_base(pointer.poly, workspace.trace.arithmetic) for pointer in pointers}
    base = bases.pop() if len(bases) == 1 else None
    if is_scalar or base is None or base.axes or not isinstance(query.value, Num | BlockPtr | Choice):
        return
    with contextlib.suppress(Refusal):  # a block pointer that stays in use is reported later
        pointer = Speller(workspace, query.point).pointer_like(base)
        workspace.edits(query.point.frame).editor.replace(
            query.node, f"{pointer.within(Binding.ATOM)}.dtype.element_ty"
        )


def _drop_where(workspace: Workspace, where: Evaluated) -> None:
    assert isinstance(where.node, ast.Call)
    editor, statement, kept = workspace.edits(where.point.frame).editor, where.point.statement, where.node.args[1]
    is_whole = isinstance(statement, ast.Assign) and statement.value is where.node
    if (
        isinstance(statement, ast.Assign)
        and is_whole
        and [ast.unparse(t) for t in statement.targets] == [ast.unparse(kept)]
    ):
        if len(where.point.block.statements) > 1:
            editor.remove(statement)
    else:
        editor.replace(where.node, Code(editor.embed(kept), binding_of(kept)).within(Binding.ATOM))


def _blank_unreachable_accesses(workspace: Workspace) -> None:
    """Code that this call can never run was not analysed, and must not keep its accesses."""
    blanked: set[Frame] = set()
    for frame, node in workspace.trace.unreachable:
        may_need_blanked = frame in blanked and isinstance(node, ast.stmt)
        if may_need_blanked or any(call_touches_memory(frame.function.module, call) for call in calls(node)):
            blanked.add(frame)
            editor = workspace.edits(frame).editor
            if isinstance(node, ast.expr):
                editor.replace(node, "None")
            else:
                editor.replace_statement(node, "else:\n\tpass" if editor.is_elif(node) else "pass")
    # Triton compiles both arms of a run-time test, and the blank one no longer sets its names.
    for frame, test, taken in workspace.trace.settled:
        if frame in blanked:
            workspace.edits(frame).editor.replace(test, str(taken))
