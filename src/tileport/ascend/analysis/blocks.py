"""Whether the block of channels may change: it must only decide which program gets a channel."""

import ast
from collections.abc import Mapping

from tileport.analysis.masks import read_mask
from tileport.ir.atoms import Defined, Lane, Op, Param, Shape, axes, deep_atoms, is_op, lone, rewrite
from tileport.ir.operators import Ops
from tileport.ir.poly import ZERO, Poly, Symbol
from tileport.ir.trace import Access, Trace
from tileport.ir.values import Flow, Num, shape_of, with_inputs
from tileport.source.launches import LaunchSite
from tileport.source.nodes import called_name

_QUIET_EFFECTS = ("debug_barrier", "gdc_wait", "gdc_launch_dependents")


def split_of(trace: Trace, block: Param) -> tuple[int, Param] | None:
    """The grid's axis and the limit, if all that depends on the block is `program_id * BLOCK + arange < limit`."""
    splits = {_split(access, block) for access in trace.accesses if block.poly in _shape(access)}
    if len(splits) != 1 or (split := splits.pop()) is None:
        return None
    if any(access.operation not in ("load", "store") for access in trace.accesses):
        return None
    if not all(isinstance(p := access.arguments["pointer"], Num) and p.shape is not None for access in trace.accesses):
        return None
    if any(name not in _QUIET_EFFECTS for name, _ in trace.effects):
        return None
    program = Op(Ops.PROGRAM_ID, (Poly.of(split[0]),))

    def is_free(number: Num) -> bool:
        """With the channel in place of the lane, neither the block nor the program is left."""

        def by_channel(atom: Symbol) -> Poly | None:
            is_channel = isinstance(atom, Lane) and atom.size == block.poly
            return Poly.of(atom) - program.poly * block.poly if is_channel else None

        left = list(deep_atoms(rewrite(number.poly, by_channel)))
        sizes = [size for size in number.shape or () if size != block.poly]
        is_sized = not any(block in deep_atoms(size) for size in sizes)
        return is_sized and not any(atom in (block, program) or is_op(atom, Ops.NUM_PROGRAMS) for atom in left)

    # The size of a tile is observed too. Where the block itself steers anything, it is in a guard or a loop's bounds.
    ends = [number for number in trace.observed if number.poly != block.poly]
    for access in trace.accesses:
        bounds = (
            poly for loop in access.point.loops() if loop.iteration for poly in loop.iteration.definition.operands
        )
        ends += [*access.operands, *map(Num, bounds), *(Num(guard.condition) for guard in access.guards)]
    opaque = [number for number in with_inputs(ends) if isinstance(number.poly.symbol, Defined)]
    inputs = [part for number in opaque for part in number.inputs]
    is_lanewise = all(_keeps_channels(number, part, block) for number in opaque for part in number.inputs)
    return split if is_lanewise and all(map(is_free, (*ends, *inputs))) else None


def _shape(access: Access) -> Shape:
    return shape_of(access.arguments["pointer"]) or ()


def _split(access: Access, block: Param) -> tuple[int, Param] | None:
    mask, pointer = access.arguments.get("mask"), access.arguments["pointer"]
    if not isinstance(mask, Num) or not isinstance(pointer, Num) or _shape(access).count(block.poly) != 1:
        return None
    for bound in read_mask(rewrite(mask.poly, _zero_if_filled_so)).bounds:
        for axis in range(3):
            limit = lone(bound.limit + Op(Ops.PROGRAM_ID, (Poly.of(axis),)).poly * block.poly, Param)
            if limit and bound.is_upper and bound.lane.size == block.poly and bound.lane.axis in axes(pointer.poly):
                return axis, limit
    return None


def _zero_if_filled_so(atom: Symbol) -> Poly | None:
    node = atom.definition.node if isinstance(atom, Defined) and atom.definition.operands == (ZERO,) else None
    return ZERO if isinstance(node, ast.Call) and called_name(node) in ("full", "zeros") else None


def _keeps_channels(number: Num, part: Num, block: Param) -> bool:
    if part.shape is None:  # as after a branch in which a name is not set
        made = lone(number.poly, Defined)
        return number.flow is Flow.LANEWISE or (
            made is not None and isinstance(made.definition.point.statement, ast.For)
        )
    channels = [axis for axis, size in enumerate(reversed(part.shape or ())) if size == block.poly]
    return all(
        number.flow is Flow.LANEWISE or (isinstance(number.flow, Mapping) and a in number.flow) for a in channels
    )


def grid_expression(launch: LaunchSite) -> tuple[ast.expr, str | None] | None:
    """What the grid is computed from and, if it is a function, the name of its table of arguments."""
    grid: ast.AST = launch.grid
    if isinstance(grid, ast.Name) and len(found := launch.definitions(grid.id)) == 1:
        grid = found[0] if isinstance(found[0], ast.FunctionDef) else next(iter(launch.values(grid.id)), grid)
    if isinstance(grid, ast.Lambda | ast.FunctionDef):
        result = grid.body if isinstance(grid, ast.Lambda) else getattr(grid.body[-1], "value", None)
        return (result, grid.args.args[0].arg) if result is not None and grid.args.args else None
    return (grid, None) if isinstance(grid, ast.expr) else None


def grid_divisor(launch: LaunchSite, block: Param, axis: int, limit: Param) -> ast.expr | None:
    """The block as the launch's grid reads it, if that is `cdiv(limit, block)` on one axis."""
    given, counted, found = launch.arguments.get(block), launch.arguments.get(limit), grid_expression(launch)
    if given is None or counted is None or found is None:
        return None
    grid, table = found
    size = grid.elts[axis] if isinstance(grid, ast.Tuple) and axis < len(grid.elts) else None
    if not isinstance(size, ast.Call) or called_name(size) != "cdiv" or len(size.args) != 2:
        return None
    if any(f"{block.name!r}" in ast.unparse(other) for other in getattr(grid, "elts", []) if other is not size):
        return None
    is_own = ast.unparse(size.args[1]) in (f"{table}[{block.name!r}]", ast.unparse(given))
    return size.args[1] if is_own and ast.dump(size.args[0]) == ast.dump(counted) else None


def block_literal(launch: LaunchSite, block: Param, axis: int, limit: Param) -> ast.Constant | None:
    """The number to change in a launch, if only the block and its own grid's `cdiv(limit, block)` follow from it."""
    given, divisor = launch.arguments.get(block), grid_divisor(launch, block, axis, limit)
    if divisor is None or isinstance(divisor, ast.Constant) or launch.owner is None:
        return None
    if isinstance(given, ast.Name):
        definitions, values = launch.definitions(given.id), launch.values(given.id)
        is_local = len(definitions) == len(values) == 1 and definitions[0] in ast.walk(launch.owner)
        # A grid that is computed from the variable must not serve another launch either.
        names = {given.id, *[getattr(launch.grid, "id", "")] * isinstance(divisor, ast.Name)}
        reads = (node for node in ast.walk(launch.owner) if isinstance(node, ast.Name) and node.id in names)
        is_private = {node for node in reads if isinstance(node.ctx, ast.Load)} <= {given, divisor, launch.grid}
        given = values[0] if is_local and is_private and len(getattr(definitions[0], "targets", "1")) == 1 else None
    return given if isinstance(given, ast.Constant) and type(given.value) is int else None
