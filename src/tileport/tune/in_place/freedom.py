"""What may change in the launches that have certain constants: which blocks, and whether the grid may shrink."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tileport.analysis.statements import trace_kernel
from tileport.analysis.usage import ingredients, loaded_from
from tileport.diagnostics.messages import as_refusal
from tileport.harness.recording import RecordedLaunch, is_tensor
from tileport.ir.atoms import Kind, Param, is_defined
from tileport.ir.trace import Trace
from tileport.source.modules import Function
from tileport.tune.in_place.blocks import Block, block_parameters, read_block
from tileport.tune.in_place.decorators import Decorators, Divisibility
from tileport.tune.in_place.grids import Doubt, Grid, UnreadGrid, site_grids
from tileport.tune.in_place.tile_loop import check_programs_are_apart
from tileport.tune.in_place.tiling import check_tiling, grid_of_tiles

Launch = tuple[RecordedLaunch, Mapping[str, tuple[int, ...]]]  # with its grid for half of each block

SMALLEST_BLOCK = 16  # that a dot takes
_SMALLEST_FOR_FP8 = 64  # a smaller dot takes another instruction, which rounds its sums otherwise
_LARGEST_AROUND_A_DOT, _FARTHEST = 256, 8  # the latter in times the recorded size


@dataclass
class Freedom:
    ranges: dict[str, range] = field(default_factory=dict)  # of the blocks that may change
    sizes: dict[str, set[str]] = field(default_factory=dict)  # for each, the arguments that its limits come from
    cutting: set[str] = field(default_factory=set)  # the blocks that a program's number steps by, free or not
    flags: dict[str, Divisibility] = field(default_factory=dict)
    grid: Grid | None = None
    is_read: bool = False  # the grid is that of the launch sites, and not worked out from the kernel
    kept: dict[str, str] = field(default_factory=dict)  # why each other block stays
    loop_doubt: str = ""  # why the programs cannot share out the tiles

    def flags_for(self, arguments: Mapping[str, Any]) -> dict[str, bool]:
        return {flag: arguments[test.size] % arguments[test.block] == 0 for flag, test in self.flags.items()}


def find_freedom(kernel: Function, constants: Mapping[str, Any], launches: Sequence[Launch]) -> Freedom:
    """`constants` are the constexprs that all launches with one setting have."""
    freedom, arguments = Freedom(), launches[0][0].arguments
    try:
        freedom.flags, tied = Decorators(kernel).reading_blocks()
        switches = {name: value for name, value in constants.items() if not _may_be_a_block(value)}
        names = [
            one.name
            for one in block_parameters(trace_with(kernel, switches))
            if _may_be_a_block(constants.get(one.name))
        ]
        constants = {name: value for name, value in constants.items() if name not in names}
        trace = trace_with(kernel, constants)
    except Doubt as doubt:
        return Freedom(kept={"its blocks": str(doubt)}, loop_doubt=str(doubt))
    constants |= {name: arguments[name] for name in names}

    has_fp8 = any(is_tensor(value) and "float8" in value["dtype"] for value in arguments.values())
    smallest = _SMALLEST_FOR_FP8 if has_fp8 and trace.dots else SMALLEST_BLOCK
    blocks = []
    for parameter in (one for one in trace.parameters if one.name in names):
        try:
            if parameter.name in tied:
                raise Doubt("a heuristic sets it, or reads it")
            block, own_trace = _read_with_its_flags(kernel, trace, parameter, freedom.flags)
            freedom.sizes[block.name] = _sizes_behind(own_trace, block)
            blocks.append(block)
        except Doubt as doubt:
            freedom.kept[parameter.name] = str(doubt)
    freedom.cutting = {block.name for block in blocks if block.tile is not None}
    sites, grid_doubt = [], ""
    try:
        with contextlib.suppress(UnreadGrid):
            sites = site_grids(kernel, freedom.cutting)
        grid = sites[0].grid if sites else grid_of_tiles(blocks, launches[0][0].grid, arguments)
        for launch, _ in launches:
            grid.resized(launch.grid, launch.arguments, launch.arguments)
        freedom.grid, freedom.is_read = grid, bool(sites)
        check_programs_are_apart(trace)
    except Doubt as doubt:
        freedom.loop_doubt, grid_doubt = str(doubt), "" if freedom.grid else str(doubt)

    for block in blocks:
        try:
            if block.tile is None and any(block.name in site.read for site in sites):
                raise Doubt("the grid depends on it, though only a loop steps by it")
            if block.tile is not None:
                if freedom.grid is None or not all(site.can_follow(block.name) for site in sites):
                    raise Doubt(grid_doubt or "a launch site's grid would not follow it")
                check_tiling(block, freedom.grid, constants, arguments)
                if not sites and not all(_follows(freedom.grid, block.name, *launch) for launch in launches):
                    raise Doubt("the launch's grid is no function of it")
            freedom.ranges[block.name] = _range(block, arguments[block.name], smallest, bool(trace.dots), freedom.grid)
        except Doubt as doubt:
            freedom.kept[block.name] = str(doubt)
    return freedom


def _read_with_its_flags(
    kernel: Function, trace: Trace, parameter: Param, flags: Mapping[str, Divisibility]
) -> tuple[Block, Trace]:
    """Under a flag such as EVEN_K, only the block that it is about may go without masks."""
    own = {flag: test for flag, test in flags.items() if test.block == parameter.name}
    if not own:
        return read_block(trace, parameter), trace
    uneven, even = (trace_with(kernel, dict(trace.fixed) | dict.fromkeys(own, value)) for value in (False, True))
    block = read_block(uneven, parameter)
    if len(own) > 1 or {repr(limit) for limit in block.limits} != {test.size for test in own.values()}:
        raise Doubt("a heuristic tests whether it divides another size than the one at which its masks end")
    return read_block(even, parameter, block), uneven


def _follows(grid: Grid, block: str, launch: RecordedLaunch, halved: Mapping[str, tuple[int, ...]]) -> bool:
    old = launch.arguments
    return halved.get(block) == grid.resized(launch.grid, old, old | {block: old[block] // 2})


def _may_be_a_block(value: Any) -> bool:
    return type(value) is int and value >= SMALLEST_BLOCK and value.bit_count() == 1


def trace_with(kernel: Function, constants: Mapping[str, Any]) -> Trace:
    try:
        return trace_kernel(kernel, fixed=tuple(constants.items()))
    except Exception as error:
        raise Doubt(f"it cannot be analysed: {as_refusal(error)}") from error


def _sizes_behind(trace: Trace, block: Block) -> set[str]:
    parts = ingredients(block.limits)
    tables = [loaded_from(trace, atom) for atom in parts if is_defined(atom, Kind.LOAD)]
    if not all(tables):
        raise Doubt("its limit is loaded from an unknown place")
    arguments = (one for one in (*parts, *(one for table in tables for one in table)) if isinstance(one, Param))
    return {one.name for one in arguments if not one.const}


def _range(block: Block, own: int, smallest: int, has_dot: bool, grid: Grid | None) -> range:
    largest = _LARGEST_AROUND_A_DOT if has_dot else own * _FARTHEST
    for limit in filter(None, (limit.constant for limit in block.limits)):
        largest = min(largest, 2 * limit - 1)
    # A grid's later axes end at 65,535, which a smaller block would reach sooner.
    is_on_a_short_axis = any(one.block == block.name for axis in (grid.axes[1:] if grid else ()) for one in axis)
    return range(own if is_on_a_short_axis else max(min(smallest, own), own // _FARTHEST), max(largest, own) + 1)
