"""Whether a kernel's programs take each tile once, whatever the block: tried out on every program of some grids."""

import itertools
import math
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from tileport.analysis.operators import apply
from tileport.ir.atoms import Op, Param, deep_atoms, is_op, lone, on_host
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly, Symbol
from tileport.tune.in_place.blocks import Block
from tileport.tune.in_place.grids import Doubt, Factor, Grid

_TILES = (1, 3, 10, 37)  # along the block's axis. Programs often go in groups of 8 or 32 tiles
_OTHERS = (1, 3, 2, 2)  # along each of the rest


def check_tiling(block: Block, grid: Grid, constants: Mapping[str, Any], arguments: Mapping[str, Any]) -> None:
    """`constants` are the same in every launch. `arguments` are those of one. Raises Doubt."""
    assert block.tile is not None
    own = [(axis, factor) for axis, factors in enumerate(grid.axes) for factor in factors if factor.block == block.name]
    if len(own) != 1 or _axes(block.tile) != {own[0][0]}:
        raise Doubt("the launch does not derive its grid from it")
    ((axis, factor),) = own
    sharing = [one.poly for one in block.coordinates if axis in _axes(one.poly)]
    if any(_axes(one) != {axis} for one in sharing) or (sharing and len(grid.axes[axis]) == 1):
        raise Doubt("the tile's number is used apart from the whole index")
    varied = {block.name, *constants, *Grid((grid.axes[axis],)).names}
    for atom in (atom for one in (block.tile, *sharing) for atom in deep_atoms(one) if isinstance(atom, Param)):
        if atom.name not in varied:
            raise Doubt(f"the tile's number depends on `{atom.name}`, which may count in blocks")
    if len(grid.axes[axis]) > 1 and any(one.size is None for one in grid.axes[axis]):
        raise Doubt("its axis of the grid has a factor that only the host knows, so no launch could be tested")
    if factor.size is None:  # the longest of the lengths that the kernel loads
        is_covered = len(grid.axes[axis]) == 1 and not any(map(on_host, block.limits))
    else:
        is_covered = any(_is_size(limit, factor.size, constants) for limit in block.limits)
    if not is_covered:
        raise Doubt("the grid is not made for the size at which the kernel's masks end")

    shuffler, size = random.Random(0), arguments[block.name]
    for tiles, others in zip(_TILES, _OTHERS, strict=True):
        values = {name: value for name, value in arguments.items() if isinstance(value, int)}
        for one in grid.axes[axis]:
            if isinstance(one.size, str) and one.size not in constants:
                step = values.get(one.block, 1) if isinstance(one.block, str) else one.block
                values[one.size] = step * (tiles if one == factor else others) - shuffler.randrange(step)
        rests = [
            _rest_of_each_tile(block.tile, sharing, grid.axes[axis], factor, {**values, block.name: other}, others)
            for other in (size, 2 * size)
        ]
        if rests[0] != rests[1]:
            raise Doubt("the tile's number is used apart from the whole index")


def grid_of_tiles(blocks: Sequence[Block], recorded: Sequence[int], arguments: Mapping[str, Any]) -> Grid:
    """The grid that a kernel's tiles call for, where no launch site says. Each launch is then checked against it."""
    axes = []
    for axis, size in enumerate(recorded):
        own = [block for block in blocks if block.tile is not None and _axes(block.tile) == {axis}]
        ends = (
            (block.limits[0].constant or getattr(lone(block.limits[0], Param), "name", None), block) for block in own
        )
        factors = [Factor(end, block.name) for end, block in ends if end]
        is_whole = size == math.prod(factor.count(arguments) for factor in factors)
        axes.append(tuple(factors) if is_whole else (Factor(None),))
    while axes and not axes[-1]:
        axes.pop()
    return Grid(tuple(axes))


def _rest_of_each_tile(
    tile: Poly, sharing: list[Poly], axis: tuple[Factor, ...], own: Factor, values: dict[str, int], unknown: int
) -> Counter[tuple[int, ...]]:
    """What else the programs of one tile are given, which must be the same for all tiles."""
    counts = {factor: unknown if factor.size is None else factor.count(values) for factor in axis}
    programs = range(math.prod(counts[factor] for factor in axis))
    taken = Counter((_value(tile, values, at), tuple(_value(one, values, at) for one in sharing)) for at in programs)
    rest = Counter({others: times for (number, others), times in taken.items() if number == 0})
    if taken != {(number, others): rest[others] for number, others in itertools.product(range(counts[own]), rest)}:
        raise Doubt("with another size, its programs would not take each tile once")
    return rest


def _value(poly: Poly, values: Mapping[str, int], program: int) -> int:
    def of(atom: Symbol) -> int:
        if is_op(atom, Ops.PROGRAM_ID):
            return program
        if isinstance(atom, Op):
            a, b = (Poly.of(_value(one, values, program)) for one in atom.operands)
            value = apply(atom.name, a, b).constant
        else:
            value = values.get(atom.name) if isinstance(atom, Param) else None
        if value is None:
            raise Doubt("the number of a program's tile cannot be worked out")
        return value

    return sum(factor * math.prod(map(of, term)) for term, factor in poly.terms.items())


def _axes(poly: Poly) -> set[int | None]:
    return {atom.operands[0].constant for atom in deep_atoms(poly) if is_op(atom, Ops.PROGRAM_ID)}


def _is_size(limit: Poly, size: str | int, constants: Mapping[str, Any]) -> bool:
    value = constants.get(size) if isinstance(size, str) else size
    return limit.symbol == size or (value is not None and limit.constant == value)
