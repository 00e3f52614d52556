"""Grids and loop steps against the number of vector cores."""

import ast
import copy
import math
from collections.abc import Iterator, Sequence

from tileport.analysis.host.launches import tuned_values
from tileport.analysis.host.scope import Scope
from tileport.ascend.analysis.blocks import grid_expression
from tileport.ascend.analysis.configurations import Configuration
from tileport.backends.ascend import CHIPS, MAX_PROGRAMS, Chip
from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import ascend
from tileport.ir.atoms import Kind, atoms, is_defined, is_op
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, Poly
from tileport.ir.trace import Trace
from tileport.source.kernels import calls
from tileport.source.launches import LaunchSite, find_launches
from tileport.source.modules import TL, Function

_CORE_COUNTS = frozenset(chip.vector_cores for chip in CHIPS.values())
_TELLING_COUNTS = (40, 48)  # a grid of 64 is more often just a size
_MANY_ROUNDS = 8


def launched_grids(kernel: Function, chip: Chip) -> Iterator[Diagnostic]:
    if any(_asks_for_cores(kernel, decorator) for decorator in kernel.decorators):
        return
    strides_by_grid = any(kernel.module.external_name(call.func) == TL + "num_programs" for call in calls(kernel.node))
    for launch in find_launches(kernel):
        if (sizes := _sizes(launch)) is None:
            continue
        location, programs = kernel.module.source.locate(launch.grid), math.prod(sizes, start=ONE)
        limits = [atom for atom in atoms(programs) if is_op(atom, Ops.MIN)]
        count = Configuration().number(programs)
        numbers = [*(operand.constant for atom in limits for operand in atom.operands), count]
        caps = [number for number in numbers if number in (_CORE_COUNTS if strides_by_grid else _TELLING_COUNTS)]
        if caps:
            yield Diagnostic(ascend.FIXED_CORE_COUNT, location, f"this grid is fixed at {caps[0]} programs")
        elif count is not None and count > _MANY_ROUNDS * chip.vector_cores:
            message = f"it has {count:,} programs for the {chip.vector_cores} vector cores of {chip.name}"
            message += f", and more than the {MAX_PROGRAMS:,} that a launch allows" * (count > MAX_PROGRAMS)
            yield Diagnostic(ascend.LARGE_GRID, location, message)
        elif count is None and not limits and not strides_by_grid and "core" not in repr(programs).lower():
            yield Diagnostic(ascend.GROWING_GRID, location, f"`{kernel.name}` gets one program for each tile")


def fixed_steps(trace: Trace, launches: Sequence[Configuration]) -> Iterator[Diagnostic]:
    """A loop that starts at the program's id, and steps by a number where it should step by the grid."""
    for loop in dict.fromkeys(loop for access in trace.accesses for loop in access.point.loops()):
        if is_defined(loop.iteration, Kind.ITERATION) and loop.parent and loop.parent.statement:
            start, _, step = loop.iteration.definition.operands
            if is_op(start.symbol, Ops.PROGRAM_ID) and all(atom.on_host for atom in atoms(step)):
                for count in sorted({launch.number(step) or 0 for launch in launches} & _CORE_COUNTS):
                    message = f"this loop shares its tiles among exactly {count} programs"
                    yield Diagnostic(ascend.FIXED_CORE_COUNT, loop.frame.locate(loop.parent.statement), message)


def _asks_for_cores(kernel: Function, decorator: ast.expr) -> bool:
    """Whether a decorator of the same file replaces the grid with one from the device."""
    definitions = kernel.module.bindings.get(getattr(decorator, "id", ""), [])
    return any("num_vectorcore" in ast.dump(definition) for definition in definitions)


def _sizes(launch: LaunchSite) -> list[Poly] | None:
    if (found := grid_expression(launch)) is None:
        return None
    grid = found[0] if found[1] is None else _Arguments(launch, found[1]).visit(copy.deepcopy(found[0]))
    scope = Scope(launch.kernel.module, {})
    scope.run(launch.scopes[max(len(launch.scopes) - 2, 0)].body, until=launch.call)
    sizes = scope.value(grid).symbol
    return list(sizes.operands) if is_op(sizes, Ops.TUPLE) else None


class _Arguments(ast.NodeTransformer):
    """Puts the launch's own arguments in place of `meta["NAME"]`."""

    def __init__(self, launch: LaunchSite, table: str) -> None:
        self.launch, self.table = launch, table

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        name = getattr(node.slice, "value", None)
        if getattr(node.value, "id", None) != self.table or not isinstance(name, str):
            return self.generic_visit(node)
        tuned = [value for value in tuned_values(self.launch.kernel, name) if value is not None]
        return ast.Constant(max(tuned)) if tuned else self.launch.arguments.get(name, node)
