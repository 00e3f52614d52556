"""Fusing one kernel: its buffers, its loop over tiles, and how its launches reach the vector cores."""

import ast
from dataclasses import dataclass, field

from tileport.ascend.analysis.aliases import same_tensors
from tileport.ascend.analysis.buffers import Buffer
from tileport.ascend.analysis.directives import stated_policy
from tileport.ascend.analysis.planning import plan_buffers
from tileport.ascend.rewrite.assembly import write_buffer
from tileport.ascend.rewrite.dialect import turn_operands, unchain_conditions
from tileport.ascend.rewrite.returns import Tests
from tileport.ascend.rewrite.stores import rewrite_stores
from tileport.ascend.rewrite.tile_loop import POLICY_LINES, loop_over_tiles
from tileport.codegen.dead_code import remove_assignments, remove_dead_code
from tileport.codegen.vocabulary import Vocabulary
from tileport.codegen.workspace import Workspace
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import ascend
from tileport.ir.atoms import Kind, Op, is_defined
from tileport.ir.lowered import Comment, Stage
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly
from tileport.ir.trace import Point, Trace
from tileport.source.kernels import jit_functions
from tileport.source.launches import LaunchSite, find_launches
from tileport.source.modules import TL, Function, Module
from tileport.source.nodes import called_name, global_statements

_WRAPPERS = ("triton.autotune", "triton.heuristics")


@dataclass(frozen=True)
class FusedKernel:
    kernel: Function
    text: str  # from the line of its first decorator
    buffers: list[Buffer]
    launches: list[LaunchSite]  # to be wrapped; none if the kernel itself is
    policy: str | None  # the one that the user had stated
    grid: tuple[str, ...]  # its new parameters; none if it shared its tiles among its programs already
    numbers: dict[ast.Constant, int] = field(default_factory=dict)  # literals of its launches, with their new values


class _Workspace(Workspace):
    def can_insert(self, point: Point) -> bool:
        """Not above the docstring, which stays outside the loop over tiles."""
        is_first = point.block is point.frame.body and point.index == 0
        return super().can_insert(point) and not (is_first and ast.get_docstring(point.frame.function.node))


def fuse_kernel(trace: Trace, vocabulary: Vocabulary, borrows: bool = False) -> FusedKernel:
    """Raises Refusal."""
    kernel = trace.kernel.function
    launches = find_launches(kernel)
    buffers = plan_buffers(trace, same_tensors(trace))
    policy, needs_loop = stated_policy(kernel), not _shares_its_tiles(trace)
    _check_can_rewrite(kernel)
    if needs_loop:
        _check_can_loop(trace)
    workspace = _Workspace(trace, vocabulary)
    turn_operands(trace, workspace.editor(trace.kernel))
    if policy is None and not needs_loop:
        workspace.insert(trace.kernel.start, (0, Stage.VALUE), *map(Comment, POLICY_LINES))
    for buffer in buffers:
        write_buffer(workspace, buffer, borrows)
    rewrite_stores(workspace, {buffer.block for buffer in buffers}, borrows)
    editor = workspace.printed(trace.kernel)
    if not needs_loop:
        launches = []
    elif not _are_all_launches(kernel, launches):
        launcher = vocabulary.use("_OnVectorCores")
        # Under an autotuner the grid depends on the configuration, so it is only known below that.
        assert kernel.jit_decorator is not None
        source = kernel.module.source
        line = source.lines[kernel.jit_decorator.lineno - 1]
        start = source.line_starts[kernel.jit_decorator.lineno - 1] + line.index("@")
        editor.replace_span(start, start + 1, f"@{launcher}\n{line[: line.index('@')]}@")
        launches = []
    acting = {called_name(frame.call) for frame in workspace.frames_with_effects if frame.call}
    acting |= {name for name, _ in trace.effects}
    text = _without_replaced_loads(editor.render(), buffers)
    text = unchain_conditions(remove_dead_code(text, kernel.node, acting).text)
    if not needs_loop:
        return FusedKernel(kernel, text, buffers, launches, policy, ())
    text, grid = loop_over_tiles(text, kernel.module, vocabulary, _tests(trace), add_policy=policy is None)
    return FusedKernel(kernel, text, buffers, launches, policy, grid)


def _without_replaced_loads(text: str, buffers: list[Buffer]) -> str:
    """Dead code stays if the original had a dead statement like it. A negative offset must go all the same."""
    loads = [load for buffer in buffers for part in buffer.slices for load in part.window.loads]
    whole = [load.point.statement for load in loads if getattr(load.point.statement, "value", None) is load.node]
    replaced = {ast.dump(statement) for statement in whole if statement is not None}
    return remove_assignments(text, lambda statement: ast.dump(statement) in replaced).text


def _shares_its_tiles(trace: Trace) -> bool:
    """Whether every store is in a loop from `program_id(0)` in steps of `num_programs(0)`."""
    shared = Op(Ops.PROGRAM_ID, (ZERO,)).poly, Op(Ops.NUM_PROGRAMS, (ZERO,)).poly
    counters = ([loop.iteration for loop in access.point.loops()] for access in trace.accesses if access.writes)
    return all(
        any(is_defined(c, Kind.ITERATION) and c.definition.operands[::2] == shared for c in own) for own in counters
    )


def _are_all_launches(kernel: Function, launches: list[LaunchSite]) -> bool:
    names = (node for node in ast.walk(kernel.module.source.tree) if isinstance(node, ast.Name))
    uses = sum(node.id == kernel.name for node in names)
    return len(kernel.node.decorator_list) == 1 and 0 < len(launches) == uses


def _tests(trace: Trace) -> Tests:
    tests: dict[str, list[Poly]] = {}
    for point in trace.kernel.body.points:
        if isinstance(point.statement, ast.If) and point.arms and (value := point.arms[0].condition) is not None:
            tests.setdefault(ast.dump(point.statement.test), []).append(value)
    return tests


def _is_tritons_wrapper(module: Module, decorator: ast.expr) -> bool:
    """An autotuner or heuristics, or a call of a project's own function that only ever returns one."""
    if not isinstance(decorator, ast.Call) or module.external_name(decorator.func) in _WRAPPERS:
        return isinstance(decorator, ast.Call)
    returned = [
        (meaning.module, statement.value)
        for meaning in module.functions_named(decorator.func)
        for statement in global_statements(meaning.node.body)
        if isinstance(statement, ast.Return)
    ]
    names = [home.external_name(value.func) if isinstance(value, ast.Call) else None for home, value in returned]
    return bool(names) and all(name in _WRAPPERS for name in names)


def _check_can_rewrite(kernel: Function) -> None:
    if kernel.module.bindings.get(kernel.name) != [kernel.node] or kernel.wrapping:
        reason = "it is not the one definition of a global name of its module"
        raise Refusal(ascend.NO_TILE_LOOP, reason, kernel.module.source.locate(kernel.node))


def _check_can_loop(trace: Trace) -> None:
    kernel = trace.kernel.function
    module, arguments = kernel.module, kernel.node.args

    def refuse(reason: str, node: ast.expr | ast.stmt, function: Function = kernel) -> Refusal:
        return Refusal(ascend.NO_TILE_LOOP, reason, function.module.source.locate(node))

    if arguments.kwonlyargs or arguments.posonlyargs:
        raise refuse("its parameters are not all plain ones", kernel.node)
    for decorator in kernel.node.decorator_list:
        if decorator is not kernel.jit_decorator and not _is_tritons_wrapper(module, decorator):
            raise refuse("this decorator may launch the kernel in a way of its own", decorator)
    for function in {frame.function for frame in (trace.kernel, *trace.helpers)}:
        for call in function.calls:
            if function.module.external_name(call.func) in (TL + "program_id", TL + "num_programs"):
                given = [*call.args, *(keyword.value for keyword in call.keywords)]
                if function is not kernel:
                    raise refuse("a helper asks for its place in the grid", call, function)
                if len(given) != 1 or getattr(given[0], "value", None) not in (0, 1, 2):
                    raise refuse("the axis is not a literal 0, 1 or 2", call)
    for access in trace.accesses:
        in_while = any(not is_defined(loop.iteration, Kind.ITERATION) for loop in access.point.loops())
        if "volatile" in access.arguments or (access.operation.startswith("atomic") and in_while):
            raise Refusal(ascend.NO_TILE_LOOP, "it may wait for a tile that has not started", access.location)
    for function in jit_functions(module):
        for call in function.calls:
            if kernel in module.resolve_node(call.func):
                raise refuse("another kernel calls it", call)
